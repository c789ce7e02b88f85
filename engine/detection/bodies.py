"""Which of a frame's depth is the performer's: the surfaces that the pose model's soft mask claims."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import Camera
from ..geometry.image import grow, nearest_set, shrink, square
from ..geometry.kernel import kernel
from ..recordings.recording import Frame
from .blazepose import CROP_SIZE, Sighting
from .floor import Floor

# All in metres, at the performer's distance.
CELL = 0.0045  # surfaces are told apart on a grid this coarse; only their rims are then judged pixel by pixel
BORDER = 0.3  # searched around the soft mask, for the hands and props that it misses
MARGIN = 0.06  # of the room that is kept around all that may be the performer, for its colours
DEPTH_SLACK = 0.35  # beyond the nearest and farthest keypoints
SPECKLE = 0.004  # half the width of the holes in the depth of fingers
FLOOR_SLACK = 0.008, 0.03  # the least and most height that the floor's own depth may reach
DEPTH_EDGE = 0.05  # a jump of this much within a centimetre separates two objects
TOUCHING = 0.04  # how far an object may stick out of the soft mask when it joins something large
RIM = 0.015  # of steep surface, around what is surely the performer
HAND_AREA = 0.015  # square metres
PROP_AREA = 0.04  # square metres; whatever hangs on the performer and is larger than this is furniture


@dataclass(frozen=True)
class Body:
    """Images [h, w] of the part of a frame around the performer."""

    left: int
    top: int
    solid: np.ndarray  # bool: the depth is theirs
    torn: np.ndarray  # bool: the depth jumps
    clearance: np.ndarray  # height over the floor, where 1 is the most that its noise explains; NaN out of their range
    logits: np.ndarray  # the pose model's mask


def find_body(frame: Frame, sighting: Sighting, distances: np.ndarray, floor: Floor) -> Body | None:
    """`distances` are the keypoints'. None when nothing with depth is left of the pose model's mask."""
    pixel = float(np.median(distances) / frame.camera.K[0, 0])
    step = max(round(CELL / pixel), 1)
    left, top, right, bottom = _search_box(sighting, BORDER / pixel, frame.depth.shape)
    if min(right - left, bottom - top) < 8 * step:
        return None
    cell, reach = step * pixel, (float(max(distances.min() - DEPTH_SLACK, 0)), float(distances.max() + DEPTH_SLACK))
    searched = frame.depth[top:bottom, left:right]
    searched = np.pad(searched, [(0, -side % step) for side in searched.shape], mode="edge")
    depth = np.ascontiguousarray(searched[step // 2 :: step, step // 2 :: step])
    np.copyto(depth, searched[::step, ::step], where=depth == 0)  # fingers' depth is full of holes
    grid_from_crop = (sighting.image_from_crop - np.outer(np.add([left, top], (step - 1) / 2), [0, 0, 1])) / step
    logits = cv2.warpAffine(sighting.mask_logits.clip(-8, 8), grid_from_crop, depth.shape[::-1], borderValue=[-8])

    grid = frame.camera.window(left, top, right - left, bottom - top, 1 / step)
    noise = _floor_noise(_clearance(depth, reach, grid, floor, (0, 1)), logits)
    clear, torn = _clearance(depth, reach, grid, floor, noise) > 1, _depth_edges(depth, cell)
    sure = _performer_objects(clear & ~torn, logits, cell)
    if np.count_nonzero(sure) * cell**2 < 0.01:
        return None
    levels, slacks = _attached(sure, clear, depth, cell)

    x, y, width, height = cv2.boundingRect(((slacks > 0) | (logits > -3)).view(np.uint8))
    margin = round(MARGIN / cell)
    box = slice(max(y - margin, 0), y + height + margin), slice(max(x - margin, 0), x + width + margin)
    left, top = left + step * box[1].start, top + step * box[0].start
    depth = frame.depth[top:bottom, left:right][: step * depth[box].shape[0], : step * depth[box].shape[1]].copy()
    clearance = _clearance(depth, reach, frame.camera.window(left, top, *depth.shape[::-1]), floor, noise)

    def enlarged(image: np.ndarray, how: int = cv2.INTER_NEAREST) -> np.ndarray:
        return cv2.resize(image[box], None, fx=step, fy=step, interpolation=how)[: len(depth), : depth.shape[1]]

    solid = (clearance > 1) & (cv2.absdiff(depth, enlarged(levels)) < enlarged(slacks))
    solid |= shrink(grow(solid, SPECKLE / pixel), SPECKLE / pixel) & (depth == 0)
    return Body(left, top, solid, enlarged(torn.view(np.uint8)) > 0, clearance, enlarged(logits, cv2.INTER_LINEAR))


def _search_box(sighting: Sighting, border: float, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    rows, columns = np.nonzero(sighting.mask_logits[::4, ::4] > 0)
    if not len(rows):
        rows = columns = np.array([CROP_SIZE // 8])
    pixels = np.column_stack([4 * columns, 4 * rows, np.ones(len(rows))]) @ sighting.image_from_crop.T
    corners = np.array([pixels.min(axis=0) - border, pixels.max(axis=0) + border]).clip(0, shape[::-1])
    left, top, right, bottom = corners.astype(int).ravel().tolist()
    return left, top, right, bottom


def _clearance(
    depth: np.ndarray, reach: tuple[float, float], camera: Camera, floor: Floor, noise: tuple[float, float]
) -> np.ndarray:
    """Heights over the floor, less the first of `noise` and in units of the second. NaN where depth is out of reach."""
    plane = np.append(floor.up, -floor.level - noise[0]) @ np.linalg.inv(camera.image_from_world) / noise[1]
    return _heights(depth, *reach, *np.array(plane if floor.seen else [0, 0, 0, 2], np.float32))


@kernel
def _heights(
    depth: np.ndarray, near: float, far: float, across: float, down: float, ahead: float, level: float
) -> np.ndarray:
    heights = np.empty_like(depth)
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            height = depth[y, x] * (across * np.float32(x) + down * np.float32(y) + ahead) + level
            heights[y, x] = height if (depth[y, x] > near) & (depth[y, x] < far) else np.float32(np.nan)
    return heights


def _floor_noise(heights: np.ndarray, logits: np.ndarray) -> tuple[float, float]:
    """The bare floor's own height in this frame, and the most that its noise adds."""
    bare = heights[(np.abs(heights) < FLOOR_SLACK[1]) & (logits < -4)]
    low, high = np.percentile(bare[::3], [16, 84]) if len(bare) > 30 else (-1, 1)
    return (low + high) / 2, np.clip(2.5 * (high - low), *FLOOR_SLACK)


def _depth_edges(depth: np.ndarray, cell: float) -> np.ndarray:
    window = square(0.005 / cell)
    return cv2.dilate(depth, window) - cv2.erode(depth + np.float32(1e3) * (depth == 0), window) > DEPTH_EDGE


def _performer_objects(candidates: np.ndarray, logits: np.ndarray, cell: float) -> np.ndarray:
    """Of the surfaces that depth edges separate, those that the soft mask claims, less any furniture they touch."""
    count, objects = cv2.connectedComponents(candidates.view(np.uint8), connectivity=4)
    areas = np.bincount(objects[candidates], minlength=count)
    claimed = np.bincount(objects[candidates & (logits > 0)], minlength=count)
    core = np.bincount(objects[candidates & shrink(logits > 2, 0.02 / cell)], minlength=count)
    ours = ((claimed > 0.4 * areas) | (core * cell**2 > 0.01)).take(np.asarray(objects, np.int32)) & candidates
    beyond = ours & ~grow(logits > 0, TOUCHING / cell)
    if np.count_nonzero(beyond) * cell**2 <= PROP_AREA:
        return ours
    _, extras, statistics, _ = cv2.connectedComponentsWithStats(beyond.view(np.uint8))
    large = statistics[:, cv2.CC_STAT_AREA] * cell**2 > PROP_AREA
    large[0] = False
    if large.any():
        ours &= ~(grow(large[extras], 2 * TOUCHING / cell) & (logits < 0))
    return ours


def _attached(sure: np.ndarray, clear: np.ndarray, depth: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The depth that the performer's would have in each cell, and the slack around it: 0 where they cannot be.

    That takes in small things whose depth carries on from theirs: rims, and hands that the soft mask missed.
    """
    nearest, distance = nearest_set(sure)
    levels, slacks = depth.take(nearest), np.float32(0.7 * DEPTH_EDGE) + np.float32(0.8 * cell) * distance
    level = clear & (cv2.absdiff(depth, levels) < slacks)
    beyond, touching = distance > RIM / cell, distance < RIM / cell + 2
    bridged = shrink(grow(level, SPECKLE / cell), SPECKLE / cell) & beyond
    count, pieces = cv2.connectedComponents(bridged.view(np.uint8))
    labels = pieces[bridged]
    small = np.bincount(labels, minlength=count) * cell**2 < HAND_AREA
    small &= np.bincount(labels[touching[bridged]], minlength=count) > 0
    large = bridged.copy()
    large[bridged] = ~small[labels]
    return levels, slacks * (~beyond | (grow(bridged & ~large, 1) & ~large))
