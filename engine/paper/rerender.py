"""Re-rendering the live frame from a new camera (section 3.1)."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...models.paper import MULTIPLE
from ..camera import Camera
from ..geometry.image import nearest_set
from ..geometry.kernel import kernel
from ..geometry.mesh import unit
from ..rendering.view import Framing, frame_points
from ..tracking.observation import NORMAL_LENGTH, Observation
from .pose import completed
from .selector import Posture, posture

# All in metres.
HOLE_REACH = 0.03  # within which a pixel with no depth takes its neighbour's
THICKNESS = 0.015  # behind the nearest point, within which others are on the same surface
MARGIN = 0.15  # around the points and keypoints, for the side that the sensor does not see
PIXEL_RANGE = 0.0015, 0.0035  # other views are drawn within this range and resized
MOST_MAGNIFIED = 2  # times the sensor's pixels; beyond that, 3x3 splats would leave gaps
KERNEL_SPREAD = 0.4  # pixels


@dataclass(frozen=True)
class Cloud:
    """One frame's foreground, in the world."""

    points: np.ndarray  # [M, 3]
    colors: np.ndarray  # [M, 3] uint8
    normals: np.ndarray  # [M, 3]
    keypoints: np.ndarray  # [17, 3]
    sensor: Camera
    pixel: float  # metres between neighbouring points
    up: np.ndarray  # [3]


@dataclass(frozen=True)
class Rerendering:
    """What equation 1 gives."""

    image: np.ndarray  # [H, W, 7] uint8: the cloud's RGBA, then its normals in the camera's axes, with 128 for zero
    confidence: float
    posture: Posture


def cloud_of(seen: Observation) -> Cloud:
    nearest, distance = nearest_set(seen.depth > 0)
    rows, columns = np.nonzero(seen.matte & (distance * seen.pixel < HOLE_REACH))
    measured = nearest[rows, columns]
    points = seen.camera.unproject(columns, rows, seen.depth.ravel()[measured])
    normals = seen.normals.reshape(-1, 3)[measured] / NORMAL_LENGTH
    keypoints = completed(seen.keypoints, seen.camera.position)
    return Cloud(points, seen.color[rows, columns], normals, keypoints, seen.camera, seen.pixel, seen.floor.up)


def frame_cloud(cloud: Cloud, camera: Camera) -> Framing | None:
    """None when the camera does not see the performer."""
    finest = max(PIXEL_RANGE[0], cloud.pixel / MOST_MAGNIFIED)
    points = np.vstack([cloud.points[::16], cloud.keypoints])
    return frame_points(points, camera, MARGIN, (finest, max(finest, PIXEL_RANGE[1])), MULTIPLE)


def view_confidence(sensor: Camera, camera: Camera) -> float:
    """The cosine between the two cameras' axes."""
    return float(unit(sensor.world_from_camera[:3, 2]) @ unit(camera.world_from_camera[:3, 2]))


def rerender(cloud: Cloud, camera: Camera, pixel: float) -> Rerendering:
    """For a camera whose pixels are `pixel` metres wide at the performer."""
    axes = camera.world_from_camera[:3, :3]
    lengths = np.linalg.norm(axes, axis=0)
    values = np.hstack([cloud.colors, 128 + 127 * cloud.normals @ (axes / lengths).astype(np.float32)])
    limits = float(camera.near), float(camera.far), THICKNESS / lengths[2]
    image = splat(camera.project(cloud.points), values, camera.width, camera.height, *limits)
    return Rerendering(image, view_confidence(cloud.sensor, camera), posture(cloud.keypoints, camera, pixel, cloud.up))


def window(image: np.ndarray, corner: np.ndarray, scale: float, size: tuple[int, int]) -> np.ndarray:
    """The image from the pixel `corner` [2] on, resized by `scale`, at `size` (width, height). It is 0 outside."""
    move = np.column_stack([scale * np.eye(2), (0.5 - corner) * scale - 0.5])
    return cv2.warpAffine(image, move, size, flags=cv2.INTER_LINEAR)


def cropped(view: Rerendering, corner: np.ndarray, scale: float, size: tuple[int, int]) -> Rerendering:
    """Each pixel is still either covered or empty."""
    image = window(view.image, corner, scale, size)
    cover = image[..., 3:4]
    image = (image * ((cover > 127) * np.float32(255) / cover.clip(1)) + 0.5).clip(0, 255).astype(np.uint8)
    return replace(view, image=image, posture=view.posture.moved(corner, scale))


@kernel
def splat(
    projected: np.ndarray, values: np.ndarray, width: int, height: int, near: float, far: float, thickness: float
) -> np.ndarray:
    """Each point [M, 3] covers 3x3 pixels. Those of the nearest surface mix their colours and normals [M, 6]."""
    front, sums = np.full((height, width), np.float32(1e30)), np.zeros((height, width, 7), np.float32)
    for mixing in (False, True):
        for p in range(len(projected)):
            u, v, z = projected[p, 0], projected[p, 1], projected[p, 2]
            if near < z < far and -1.5 < u < width + 0.5 and -1.5 < v < height + 0.5:
                column, row = int(u + 2.5) - 2, int(v + 2.5) - 2
                for y in range(max(row - 1, 0), min(row + 2, height)):
                    for x in range(max(column - 1, 0), min(column + 2, width)):
                        if not mixing:
                            front[y, x] = min(front[y, x], z)
                        elif z < front[y, x] + thickness:
                            weight = np.exp(-((x - u) ** 2 + (y - v) ** 2) / (2 * KERNEL_SPREAD**2))
                            sums[y, x, 6] += weight
                            for k in range(6):
                                sums[y, x, k] += weight * values[p, k]
    image = np.zeros((height, width, 7), np.uint8)
    for y in range(height):
        for x in range(width):
            if sums[y, x, 6] > 0:
                image[y, x, 3] = 255
                for k in range(6):
                    image[y, x, k + (k > 2)] = min(max(sums[y, x, k] / sums[y, x, 6] + 0.5, 0), 255)
    return image
