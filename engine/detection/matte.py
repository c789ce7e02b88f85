"""The performer's matte: the pose model's soft mask, sharpened by depth and then by colour."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from ..camera import Camera
from ..geometry.image import mask_distances, nearest_set
from ..geometry.kernel import kernel
from ..recordings.recording import Frame
from .blazepose import CROP_SIZE, Sighting
from .floor import Floor
from .keypoints import Keypoints
from .registration import depth_shift, shifted

# All in metres, at the performer's distance.
BORDER = 0.3  # searched around the soft mask, for the hands and props that it misses
MARGIN = 0.06  # of the room that is kept around all that may be the performer, for its colours
DEPTH_SLACK = 0.35  # beyond the nearest and farthest keypoints
SPECKLE = 0.004  # half the width of the holes in the depth of fingers
FLOOR_SLACK = 0.008, 0.03  # the least and most height that the floor's own depth may reach
DEPTH_EDGE = 0.05  # a jump of this much within a centimetre separates two objects
TOUCHING = 0.04  # how far an object may stick out of the soft mask when it joins something large
EDGE_DOUBT = 0.009  # how far a depth edge may be from the colour edge
COLOR_RADIUS = 0.03  # over which the performer's and the room's colours are compared
RIM = 0.015  # of steep surface, around what is surely the performer
HAND_AREA = 0.015  # square metres
PROP_AREA = 0.04  # square metres; whatever hangs on the performer and is larger than this is furniture
BRIGHT_HOLE = 4 / 255  # logit per level: sensors lose dark hair, while a bright hole is the room in their shadow
SMOOTHING = 0.002
VOTE_REACH = 0.005  # inside the depth's outline, at which depth has its whole vote
NOISE = 300, 40  # the least variance of the performer's colours and the room's; a rim is shaded unlike the middle
DEPTH_VOTE = 6.0  # logit that depth gives a pixel well inside its outline, against colour's


@dataclass(frozen=True)
class Matte:
    corner: np.ndarray  # [2], the column and row in the frame of the mask's first pixel
    mask: np.ndarray  # [h, w] bool
    depth_shift: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels that lay the depth on the colour


def cut_matte(frame: Frame, sighting: Sighting, person: Keypoints, floor: Floor) -> Matte | None:
    """None when nothing with depth is left of the pose model's mask."""
    distances = frame.camera.project(person.points)[:, 2]
    pixel = float(np.median(distances)) / frame.camera.K[0, 0]
    left, top, right, bottom = _search_box(sighting, BORDER / pixel, frame.depth.shape)
    if right - left < 8 or bottom - top < 8:
        return None
    box_from_crop = sighting.image_from_crop - [[0, 0, left], [0, 0, top]]
    logits = cv2.warpAffine(
        sighting.mask_logits.clip(-8, 8), box_from_crop, (right - left, bottom - top), borderValue=[-8]
    )
    color, depth = frame.color[top:bottom, left:right], frame.depth[top:bottom, left:right].copy()

    within = (depth > max(distances.min() - DEPTH_SLACK, 0)) & (depth < distances.max() + DEPTH_SLACK)
    clearance = _clearance(frame.camera.window(left, top, right - left, bottom - top), depth, within, logits, floor)
    clear = within & (clearance > 1)
    edges = _depth_edges(depth, pixel)
    solid = _performer_objects(clear & ~edges, logits, pixel)
    if solid.sum() * pixel**2 < 0.01:
        return None
    solid |= _attached(solid, clear, depth, pixel)
    box, (left, top) = _around(solid | (logits > -3), MARGIN / pixel, (left, top))
    color, logits, depth, within, clearance, clear, edges, solid = (
        np.ascontiguousarray(image[box]) for image in (color, logits, depth, within, clearance, clear, edges, solid)
    )
    solid |= _shrink(_grow(solid, SPECKLE / pixel), SPECKLE / pixel) & (depth == 0)
    shift, thin = depth_shift(color, solid, pixel)
    depth, within, clearance, clear, edges, solid = (
        shifted(image, shift) for image in (depth, within, clearance, clear, edges, solid)
    )

    # Where depth says nothing (holes, flying pixels, soles), only the middle of the soft mask is sure.
    mute = (depth == 0) | (within & ~solid & (edges | ~clear))
    doubt = EDGE_DOUBT / pixel
    inside = _shrink(solid | (mute & _shrink(logits > 3, 2 * doubt)), doubt)
    outside = ~_grow(solid | (mute & (logits > -3)), doubt)
    near = ((thin - mask_distances(solid.view(np.uint8))) * (pixel / VOTE_REACH)).clip(-1, 1)
    to_room = np.minimum(cv2.distanceTransform((solid | mute).view(np.uint8), cv2.DIST_L2, 3) / doubt, 1)
    prior = DEPTH_VOTE * np.where(near < 0, near * (1 - to_room), near) + np.where(mute, 0.4 * logits, 0)
    prior -= BRIGHT_HOLE * (depth == 0) * cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
    prior += np.where(within & ~clear, 0.5 * DEPTH_VOTE * (2 * clearance.clip(0, 1) - 0.7), 0)
    mask = _decide_by_color(color, inside, outside, prior, pixel)
    mask = _pieces_touching(mask, solid)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Matte(np.array([left + x, top + y]), mask[y : y + height, x : x + width], shift) if width else None


def given_matte(frame: Frame, mask: np.ndarray) -> Matte:
    """The user's own mask [H, W] of the whole frame."""
    depths = frame.depth[mask & (frame.depth > 0)]
    if not len(depths):
        return Matte(np.zeros(2, int), mask)
    middle = float(np.median(depths))
    pixel = middle / frame.camera.K[0, 0]
    solid = _grow(mask, 2 * RIM / pixel) & (frame.depth > 0) & (np.abs(frame.depth - middle) < DEPTH_SLACK)
    return Matte(np.zeros(2, int), mask, depth_shift(frame.color, solid, pixel)[0])


def _search_box(sighting: Sighting, border: float, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    rows, columns = np.nonzero(sighting.mask_logits[::4, ::4] > 0)
    if not len(rows):
        rows = columns = np.array([CROP_SIZE // 8])
    pixels = np.column_stack([4 * columns, 4 * rows, np.ones(len(rows))]) @ sighting.image_from_crop.T
    corners = np.array([pixels.min(axis=0) - border, pixels.max(axis=0) + border]).clip(0, shape[::-1])
    left, top, right, bottom = corners.astype(int).ravel().tolist()
    return left, top, right, bottom


def _clearance(camera: Camera, depth: np.ndarray, within: np.ndarray, logits: np.ndarray, floor: Floor) -> np.ndarray:
    """Each pixel's height over the floor, where 1 is the most that the floor's noise explains."""
    if not floor.seen:
        return np.full(within.shape, 2, np.float32)
    across, down, ahead, level = (np.append(floor.up, -floor.level) @ np.linalg.inv(camera.image_from_world)).tolist()
    rows, columns = np.indices(depth.shape, np.float32, sparse=True)
    heights = np.where(within, depth * (across * columns + (down * rows + ahead)) + level, np.float32(1))
    bare = heights[(np.abs(heights) < FLOOR_SLACK[1]) & (logits < -4)]
    low, high = np.percentile(bare[::7], [16, 84]) if len(bare) > 100 else (-1, 1)
    return (heights - np.float32((low + high) / 2)) / np.float32(np.clip(2.5 * (high - low), *FLOOR_SLACK))


def _attached(solid: np.ndarray, clear: np.ndarray, depth: np.ndarray, pixel: float) -> np.ndarray:
    """Small things whose depth carries on from the performer's: rims, and hands that the soft mask missed."""
    nearest, distance = nearest_set(solid)
    level = _level_with(nearest, distance, clear, depth, pixel)
    box = _around(level, 2 * SPECKLE / pixel + 2, (0, 0))[0]
    bridged = cv2.morphologyEx(level[box].view(np.uint8), cv2.MORPH_CLOSE, _square(SPECKLE / pixel)) > solid[box]
    beyond, touching = distance[box] > RIM / pixel, distance[box] < RIM / pixel + 2
    count, pieces = cv2.connectedComponents((bridged := bridged & beyond).view(np.uint8))
    labels = pieces[bridged]
    small = np.bincount(labels, minlength=count) * pixel**2 < HAND_AREA
    small &= np.bincount(labels[touching[bridged]], minlength=count) > 0
    kept = ~beyond
    kept[bridged] = small[labels]
    level[box] &= kept
    return level


@kernel
def _level_with(
    nearest: np.ndarray, distance: np.ndarray, clear: np.ndarray, depth: np.ndarray, pixel: float
) -> np.ndarray:
    """The clear pixels whose depth could carry on from that of their nearest."""
    level, flat = np.zeros_like(clear), depth.ravel()
    for y in range(clear.shape[0]):
        for x in range(clear.shape[1]):
            if clear[y, x]:
                level[y, x] = abs(depth[y, x] - flat[nearest[y, x]]) < 0.7 * DEPTH_EDGE + 0.8 * pixel * distance[y, x]
    return level


def _around(mask: np.ndarray, margin: float, corner: tuple[int, int]) -> tuple[tuple[slice, slice], tuple[int, int]]:
    """The rows and columns that hold the mask and a margin, and where they start if the mask starts at `corner`."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    left, top = max(x - round(margin), 0), max(y - round(margin), 0)
    box = slice(top, y + height + round(margin)), slice(left, x + width + round(margin))
    return box, (corner[0] + left, corner[1] + top)


def _square(radius: float) -> np.ndarray:
    return np.ones((2 * max(round(radius), 1) + 1,) * 2, np.uint8)


def _grow(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _square(radius)).view(bool)


def _shrink(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), _square(radius)).view(bool)


def _depth_edges(depth: np.ndarray, pixel: float) -> np.ndarray:
    window = _square(0.005 / pixel)
    return cv2.dilate(depth, window) - cv2.erode(np.where(depth > 0, depth, np.float32(1e3)), window) > DEPTH_EDGE


def _performer_objects(candidates: np.ndarray, logits: np.ndarray, pixel: float) -> np.ndarray:
    """Of the surfaces that depth edges separate, those that the soft mask claims, less any furniture they touch."""
    count, objects = cv2.connectedComponents(candidates.view(np.uint8), connectivity=4)
    areas = np.bincount(objects[candidates], minlength=count)
    claimed = np.bincount(objects[candidates & (logits > 0)], minlength=count)
    core = np.bincount(objects[candidates & _shrink(logits > 2, 0.02 / pixel)], minlength=count)
    ours = ((claimed > 0.4 * areas) | (core * pixel**2 > 0.01)).take(np.asarray(objects, np.int32)) & candidates
    beyond = ours & ~_grow(logits > 0, TOUCHING / pixel)
    if np.count_nonzero(beyond) * pixel**2 <= PROP_AREA:
        return ours
    _, extras, statistics, _ = cv2.connectedComponentsWithStats(beyond.view(np.uint8))
    large = statistics[:, cv2.CC_STAT_AREA] * pixel**2 > PROP_AREA
    large[0] = False
    if large.any():
        ours &= ~(_grow(large[extras], 2 * TOUCHING / pixel) & (logits < 0))
    return ours


def _decide_by_color(
    color: np.ndarray, inside: np.ndarray, outside: np.ndarray, prior: np.ndarray, pixel: float
) -> np.ndarray:
    """Give each unsure pixel to the side whose nearby colours explain it better, starting from its prior logit."""
    rows, columns = np.divmod(np.flatnonzero(~inside & ~outside), inside.shape[1])
    every = np.ones(3, np.float32)  # a product with this sums channels, several times faster than `sum` does
    values = color[rows, columns].astype(np.float32)
    step = max(round(COLOR_RADIUS / pixel / 3), 1)
    coarse = color[::step, ::step].astype(np.float32)
    moments = np.dstack([coarse, coarse**2 @ every])
    misfits = []
    for sure, noise in zip((inside, outside), NOISE, strict=True):
        weight = sure[::step, ::step].astype(np.float32)
        near, far = (cv2.GaussianBlur(moments * weight[..., None], (0, 0), size) for size in (1.5, 6))
        mass = cv2.GaussianBlur(weight, (0, 0), 1.5) + 0.02 * cv2.GaussianBlur(weight, (0, 0), 6) + 1e-12
        local = ((near + 0.02 * far) / mass[..., None])[rows // step, columns // step]
        variance = np.maximum(local[:, 3] - local[:, :3] ** 2 @ every, 0) + noise
        misfits.append(2 * np.log(variance + 2 * (values - local[:, :3]) ** 2 @ every) - 0.5 * np.log(variance))
    score = np.where(inside, np.float32(4), np.float32(-4))
    score[rows, columns] = (prior[rows, columns] + 1.5 * (misfits[1] - misfits[0])).clip(-4, 4)
    return cv2.GaussianBlur(score, (0, 0), max(SMOOTHING / pixel, 0.7)) > 0


def _pieces_touching(mask: np.ndarray, solid: np.ndarray) -> np.ndarray:
    count, pieces = cv2.connectedComponents(mask.view(np.uint8))
    support = np.bincount(pieces[solid & mask], minlength=count)
    return (support > 0.002 * support.max()).take(np.asarray(pieces, np.int32)) & mask
