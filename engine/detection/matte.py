"""The performer's matte: the pose model's soft mask, sharpened by depth and then by colour."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..recordings.recording import Frame
from .blazepose import CROP_SIZE, Sighting
from .floor import Floor
from .keypoints import Keypoints

# All in metres, at the performer's distance.
BORDER = 0.3  # searched around the soft mask, for the hands and props that it misses
DEPTH_SLACK = 0.35  # beyond the nearest and farthest keypoints
FLOOR_SLACK = 0.025
DEPTH_EDGE = 0.05  # a jump of this much within a centimetre separates two objects
TOUCHING = 0.04  # how far an object may stick out of the soft mask when it joins something large
EDGE_DOUBT = 0.009  # how far a depth edge may be from the colour edge
COLOR_RADIUS = 0.03  # over which the performer's and the room's colours are compared
PROP_AREA = 0.04  # square metres; whatever hangs on the performer and is larger than this is furniture


@dataclass(frozen=True)
class Matte:
    corner: np.ndarray  # [2], the column and row in the frame of the mask's first pixel
    mask: np.ndarray  # [h, w] bool


def cut_matte(frame: Frame, sighting: Sighting, person: Keypoints, floor: Floor) -> Matte | None:
    """None when nothing with depth is left of the pose model's mask."""
    distances = frame.camera.project(person.points)[:, 2]
    pixel = float(np.median(distances)) / frame.camera.K[0, 0]
    left, top, right, bottom = _search_box(sighting, BORDER / pixel, frame.depth.shape)
    if right - left < 8 or bottom - top < 8:
        return None
    box_from_crop = sighting.image_from_crop - [[0, 0, left], [0, 0, top]]
    logits = cv2.warpAffine(
        sighting.mask_logits.clip(-8, 8), box_from_crop, (right - left, bottom - top), borderValue=-8
    )
    color, depth = frame.color[top:bottom, left:right], frame.depth[top:bottom, left:right]

    within = (depth > max(distances.min() - DEPTH_SLACK, 0)) & (depth < distances.max() + DEPTH_SLACK)
    underfoot = np.zeros_like(within)
    if floor.seen:
        rows, columns = np.nonzero(within)
        points = frame.camera.unproject(columns + left, rows + top, depth[rows, columns])
        underfoot[rows, columns] = floor.height(points) < FLOOR_SLACK
    edges = _depth_edges(depth, pixel)
    solid = _performer_objects(within & ~underfoot & ~edges, logits, pixel)
    if solid.sum() * pixel**2 < 0.01:
        return None

    # Where depth says nothing (holes, edges, soles), only the middle of the soft mask is sure.
    mute = (depth == 0) | underfoot | (edges & within)
    doubt = EDGE_DOUBT / pixel
    inside = _shrink(solid | (mute & _shrink(logits > 3, 2 * doubt)), doubt)
    outside = ~_grow(solid | (mute & (logits > -3)), doubt)
    prior = np.where(mute, 0.5 * logits, np.where(solid, 1.5, -1.5).astype(np.float32))
    mask = _decide_by_color(color, inside, outside, prior, pixel)
    mask = _pieces_touching(mask, solid)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Matte(np.array([left + x, top + y]), mask[y : y + height, x : x + width]) if width else None


def _search_box(sighting: Sighting, border: float, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    rows, columns = np.nonzero(sighting.mask_logits[::4, ::4] > 0)
    if not len(rows):
        rows = columns = np.array([CROP_SIZE // 8])
    pixels = np.column_stack([4 * columns, 4 * rows, np.ones(len(rows))]) @ sighting.image_from_crop.T
    corners = np.array([pixels.min(axis=0) - border, pixels.max(axis=0) + border]).clip(0, shape[::-1])
    left, top, right, bottom = corners.astype(int).ravel().tolist()
    return left, top, right, bottom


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
    ours = ((claimed > 0.4 * areas) | (core * pixel**2 > 0.01))[objects] & candidates
    _, extras, statistics, _ = cv2.connectedComponentsWithStats(
        (ours & ~_grow(logits > 0, TOUCHING / pixel)).view(np.uint8)
    )
    large = statistics[:, cv2.CC_STAT_AREA] * pixel**2 > PROP_AREA
    large[0] = False
    if large.any():
        ours &= ~(_grow(large[extras], 2 * TOUCHING / pixel) & (logits < 0))
    return ours


def _decide_by_color(
    color: np.ndarray, inside: np.ndarray, outside: np.ndarray, prior: np.ndarray, pixel: float
) -> np.ndarray:
    """Give each unsure pixel to the side whose nearby colours explain it better, starting from its prior logit."""
    rows, columns = np.nonzero(~inside & ~outside)
    values = color[rows, columns].astype(np.float32)
    step = max(round(COLOR_RADIUS / pixel / 3), 1)
    coarse = color[::step, ::step].astype(np.float32)
    moments = np.dstack([coarse, (coarse * coarse).sum(axis=2)])
    misfits = []
    for sure in (inside, outside):
        weight = sure[::step, ::step].astype(np.float32)
        near, far = (cv2.GaussianBlur(moments * weight[..., None], (0, 0), size) for size in (1.5, 6))
        mass = cv2.GaussianBlur(weight, (0, 0), 1.5) + 0.02 * cv2.GaussianBlur(weight, (0, 0), 6) + 1e-12
        local = ((near + 0.02 * far) / mass[..., None])[rows // step, columns // step]
        variance = np.maximum(local[:, 3] - (local[:, :3] ** 2).sum(axis=1), 0) + 300
        misfits.append(2 * np.log(variance + 2 * ((values - local[:, :3]) ** 2).sum(axis=1)) - 0.5 * np.log(variance))
    score = np.where(inside, np.float32(4), np.float32(-4))
    score[rows, columns] = (prior[rows, columns] + 1.5 * (misfits[1] - misfits[0])).clip(-4, 4)
    return cv2.GaussianBlur(score, (0, 0), max(0.003 / pixel, 0.7)) > 0


def _pieces_touching(mask: np.ndarray, solid: np.ndarray) -> np.ndarray:
    count, pieces = cv2.connectedComponents(mask.view(np.uint8))
    support = np.bincount(pieces[solid & mask], minlength=count)
    return (support > 0.002 * support.max())[pieces] & mask
