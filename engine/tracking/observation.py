"""One frame, cut down to the performer and prepared for fitting, fusing and rendering."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ..camera import Camera
from ..detection.detect import Detection
from ..detection.floor import Floor
from ..detection.keypoints import Keypoints
from ..detection.registration import shifted
from ..geometry.image import reduced
from ..geometry.kernel import kernel
from ..geometry.mesh import unit
from ..recordings.recording import Frame
from .flow import SMALLEST, Pattern, pattern_of
from .outline import edge_distances

# All in metres, at the performer's distance.
MARGIN = 0.06  # kept around the matte
FINEST_PIXEL = 0.0012  # finer frames are reduced, since the surface is not that exact
TRACKING_PIXEL = 0.0035  # of the pictures that tracking compares
DEPTH_BLUR = 0.004  # against the sensor's noise
NORMAL_SPAN = 0.008  # each way from a pixel
DEPTH_EDGE = 0.04  # a step between neighbouring pixels that separates two surfaces
DEPTH_SLACK = 0.45  # beyond the nearest and farthest keypoints, depth in the matte is the room's
STEEPEST = 0.2  # cosine to the ray below which depth is taken for flying pixels
NORMAL_LENGTH = np.float32(127)


class Picture(NamedTuple):
    """An observation, at the size at which the performer's own picture is compared with it."""

    camera: Camera
    pixel: float
    outside: np.ndarray
    pattern: Pattern


@dataclass(frozen=True)
class Observation:
    camera: Camera  # of the images below
    frame_bounds: np.ndarray  # [4], the whole frame's left, top, right and bottom in these images' pixels
    pixel: float  # metres
    color: np.ndarray  # [h, w, 3] uint8
    matte: np.ndarray  # [h, w] bool
    outside: np.ndarray  # [h, w], pixels from the matte's edge, negative inside it
    scene_depth: np.ndarray  # [h, w], as sensed: the room's too
    depth: np.ndarray  # [h, w], the performer's, denoised; 0 where there is none to trust
    normals: np.ndarray  # [h, w, 3] int8, NORMAL_LENGTH long, in the world; 0 with the depth
    keypoints: Keypoints
    floor: Floor

    @cached_property
    def picture(self) -> Picture:
        scale = max(min(self.pixel / TRACKING_PIXEL, 1), SMALLEST / min(self.matte.shape))
        camera, pixel = self.camera.window(0, 0, self.camera.width, self.camera.height, scale), self.pixel / scale
        outside, grey = (
            reduced(self.outside, scale) * scale,
            reduced(cv2.cvtColor(self.color, cv2.COLOR_RGB2GRAY), scale),
        )
        return Picture(camera, pixel, outside, pattern_of(grey, outside < 0, pixel))

    @cached_property
    def _samples(self) -> dict[float, tuple[np.ndarray, np.ndarray]]:
        return {}

    def samples(self, spacing: float) -> tuple[np.ndarray, np.ndarray]:
        """Points with normals [M, 6] in the world, and outline pixels with outward directions [C, 4]."""
        if spacing not in self._samples:
            step = max(round(spacing / self.pixel), 1)
            rows, columns = (step * index for index in np.nonzero(self.depth[::step, ::step]))
            points = self.camera.unproject(columns, rows, self.depth[rows, columns])
            self._samples[spacing] = (
                np.hstack([points, self.normals[rows, columns] / NORMAL_LENGTH]),
                self._outline(step),
            )
        return self._samples[spacing]

    def sharpness(self) -> float:
        """The share of the performer's sideways contrast that is in the finest band. A turn's blur takes it away."""
        grey = cv2.cvtColor(self.color, cv2.COLOR_RGB2GRAY).astype(np.float32)
        fine, coarse = (
            np.abs(cv2.Sobel(cv2.GaussianBlur(grey, (0, 0), size), -1, 2, 0))[self.outside < 2] for size in (1, 3)
        )
        return float(np.percentile(fine, 98) / (np.percentile(coarse, 98) + 0.1))

    def _outline(self, step: int) -> np.ndarray:
        contours = cv2.findContours(self.matte.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        pixels = np.concatenate([np.empty((0, 2), int), *(contour[::step, 0] for contour in contours)])
        reach = round(0.012 / self.pixel) + 1
        x, y = pixels[((pixels >= reach) & (pixels < np.array(self.matte.shape[::-1]) - reach)).all(axis=1)].T
        slope = [
            self.outside[y, x + reach] - self.outside[y, x - reach],
            self.outside[y + reach, x] - self.outside[y - reach, x],
        ]
        outward = unit(np.column_stack(slope))
        return np.hstack([np.column_stack([x, y]) - self.outside[y, x, None] * outward, outward]).astype(np.float32)


Observe = Callable[[int, float], Observation | None]  # by frame and finest pixel; None where nobody was found


def observe(frame: Frame, detection: Detection, finest: float | None = None) -> Observation:
    """With pixels of `finest` metres, if the frame's are smaller. By default it is reduced only by a whole number."""
    distances = frame.camera.project(detection.keypoints.points)[:, 2]
    pixel = float(np.median(distances) / frame.camera.K[0, 0])
    corner, size = detection.matte.corner, np.array(detection.matte.mask.shape[::-1])
    marks = frame.camera.project(detection.keypoints.points[detection.keypoints.confidence > 0.5])[:, :2]
    held = np.vstack([corner, corner + size, marks]).astype(int)  # with a limb that the matte may have lost
    left, top = np.maximum(held.min(axis=0) - round(MARGIN / pixel), 0).tolist()
    right, bottom = np.minimum(held.max(axis=0) + round(MARGIN / pixel), frame.depth.shape[::-1]).tolist()
    shift = detection.matte.depth_shift
    color, scene_depth = frame.color[top:bottom, left:right], shifted(frame.depth[top:bottom, left:right], shift)
    matte: np.ndarray = np.zeros(scene_depth.shape, np.uint8)
    matte[corner[1] - top :, corner[0] - left :][: size[1], : size[0]] = detection.matte.mask

    scale = min(pixel / finest, 1) if finest else 1 / max(int(FINEST_PIXEL / pixel + 0.5), 1)
    camera, pixel = frame.camera.window(left, top, right - left, bottom - top, scale), pixel / scale
    color, matte = reduced(color, scale), reduced(matte * np.uint8(255), scale) > 127
    if scale < 1:  # an average of depths would lie between the performer and the room
        for axis, count in enumerate(matte.shape):
            scene_depth = scene_depth.take(((np.arange(count) + 0.5) / scale).astype(int), axis, mode="clip")
    bounds = (np.array([0, 0, frame.camera.width, frame.camera.height]) - [left, top, left, top]) * scale - 0.5

    ours = matte & (scene_depth > distances.min() - DEPTH_SLACK) & (scene_depth < distances.max() + DEPTH_SLACK)
    depth = _denoise(scene_depth * ours, max(round(DEPTH_BLUR / pixel), 1))
    span, left_over = max(round(NORMAL_SPAN / pixel), 1), (shift - shift.round()) * scale
    depth, normals = _normals(depth, camera.K, camera.world_from_camera, span, left_over)
    outside = edge_distances(matte.view(np.uint8), color)
    return Observation(
        camera,
        bounds,
        pixel,
        color,
        matte,
        outside,
        scene_depth,
        depth,
        normals,
        detection.keypoints,
        detection.floor,
    )


@kernel
def _denoise(depth: np.ndarray, radius: int) -> np.ndarray:
    """Average pairs of opposite neighbours on the same surface, which leaves slopes where they are."""
    height, width = depth.shape
    smoothed, counts, stride = depth.copy(), np.empty(width, np.float32), (radius + 1) // 2
    for y in range(height):
        counts[:] = 1
        for dy in range(0, min(radius, y, height - 1 - y) + 1, stride):
            for dx in range(-(radius // stride) * stride if dy else stride, radius + 1, stride):
                edge = abs(dx)
                centres, totals, number = depth[y, edge:], smoothed[y, edge:], counts[edge:]
                first, second = depth[y + dy, edge + dx :], depth[y - dy, edge - dx :]
                for x in range(width - 2 * edge):
                    pair = first[x] + second[x]
                    near = np.float32(abs(pair - centres[x] - centres[x]) < np.float32(0.6 * DEPTH_EDGE))
                    totals[x] += near * pair
                    number[x] += near + near
        for x in range(width):
            smoothed[y, x] = smoothed[y, x] / counts[x] if depth[y, x] > 0 else 0
    return smoothed


@kernel
def _slope(before: float, centre: float, after: float) -> float:
    """Depth's change per span, from whichever neighbours are on the centre's surface; infinite if neither is."""
    has_before, has_after = abs(before - centre) < DEPTH_EDGE, abs(after - centre) < DEPTH_EDGE
    if has_before and has_after:
        return (after - before) / 2
    return centre - before if has_before else after - centre if has_after else 1e3


@kernel
def _normals(
    depth: np.ndarray, K: np.ndarray, world_from_camera: np.ndarray, span: int, shift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The depth without its flying pixels, moved by `shift` [2] of a pixel, and its normals."""
    height, width = depth.shape
    kept, normals = np.zeros_like(depth), np.zeros((height, width, 3), np.int8)
    for y in range(height):
        for x in range(width):
            z = depth[y, x]
            if z > 0:
                across = _slope(
                    depth[y, x - span] if x >= span else 0, z, depth[y, x + span] if x + span < width else 0
                )
                down = _slope(depth[y - span, x] if y >= span else 0, z, depth[y + span, x] if y + span < height else 0)
                rx, ry = (x - K[0, 2]) / K[0, 0], (y - K[1, 2]) / K[1, 1]
                nx, ny = across * K[0, 0] / span, down * K[1, 1] / span
                nz = -z - nx * rx - ny * ry
                length = np.sqrt(nx * nx + ny * ny + nz * nz)
                if z / length > STEEPEST:
                    kept[y, x] = z - (across * shift[0] + down * shift[1]) / span
                    for r in range(3):
                        turned = (
                            world_from_camera[r, 0] * nx + world_from_camera[r, 1] * ny + world_from_camera[r, 2] * nz
                        )
                        normals[y, x, r] = np.rint(turned / length * NORMAL_LENGTH)
    return kept, normals
