"""The performer's matte: the outline of their depth, sharpened by colour."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from ..geometry.image import grow, mask_distances, shrink
from ..geometry.kernel import kernel, unsigned
from ..recordings.recording import Frame
from .blazepose import Sighting
from .bodies import DEPTH_SLACK, RIM, find_body
from .floor import Floor
from .keypoints import Keypoints
from .registration import depth_shift, shifted

# All in metres, at the performer's distance.
EDGE_DOUBT = 0.009  # how far a depth edge may be from the colour edge
COLOR_RADIUS = 0.03  # over which the performer's and the room's colours are compared
BRIGHT_HOLE = 4 / 255  # logit per level: sensors lose dark hair, while a bright hole is the room in their shadow
SMOOTHING = 0.002
VOTE_REACH = 0.005  # inside the depth's outline, at which depth has its whole vote
NOISE = 300, 40  # the least variance of the performer's colours and the room's; a rim is shaded unlike the middle
DEPTH_VOTE = 6.0  # logit that depth gives a pixel well inside its outline, against colour's
SURE = 4.0  # logit


@dataclass(frozen=True)
class Matte:
    corner: np.ndarray  # [2], the column and row in the frame of the mask's first pixel
    mask: np.ndarray  # [h, w] bool
    depth_shift: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels that lay the depth on the colour


def cut_matte(frame: Frame, sighting: Sighting, person: Keypoints, floor: Floor) -> Matte | None:
    """None when nothing with depth is left of the pose model's mask."""
    distances = frame.camera.project(person.points)[:, 2]
    pixel = float(np.median(distances) / frame.camera.K[0, 0])
    if (body := find_body(frame, sighting, distances, floor)) is None:
        return None
    box = slice(body.top, body.top + len(body.solid)), slice(body.left, body.left + body.solid.shape[1])
    color, logits, hole = (
        np.ascontiguousarray(frame.color[box]),
        np.ascontiguousarray(body.logits),
        frame.depth[box] == 0,
    )
    shift, thin = depth_shift(color, body.solid, pixel)

    # Where depth says nothing (holes, flying pixels, soles), only the middle of the soft mask is sure.
    mute = hole | (((body.clearance <= 1) | (body.torn & (body.clearance > 1))) & ~body.solid)
    solid, hole, mute, clearance = (shifted(image, shift) for image in (body.solid, hole, mute, body.clearance))
    doubt = EDGE_DOUBT / pixel
    inside = shrink(solid | (mute & shrink(logits > 3, 2 * doubt)), doubt)
    outside = ~grow(solid | (mute & (logits > -3)), doubt)
    unsure = np.flatnonzero(~(inside | outside))

    def at(image: np.ndarray) -> np.ndarray:
        return image.take(unsure)

    near = ((thin - at(mask_distances(solid.view(np.uint8)))) * (pixel / VOTE_REACH)).clip(-1, 1)
    to_room = np.minimum(at(cv2.distanceTransform((solid | mute).view(np.uint8), cv2.DIST_L2, 3)) / doubt, 1)
    prior = DEPTH_VOTE * (near - np.minimum(near, 0) * to_room) + 0.4 * at(logits) * at(mute)
    prior -= BRIGHT_HOLE * at(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)) * at(hole)
    prior += np.where((heights := at(clearance)) <= 1, 0.5 * DEPTH_VOTE * (2 * heights.clip(0) - 0.7), 0)
    mask = _pieces_touching(_decide_by_color(color, inside, outside, unsure, prior, pixel), solid)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    corner = np.array([body.left + x, body.top + y])
    return Matte(corner, mask[y : y + height, x : x + width], shift) if width else None


def given_matte(frame: Frame, mask: np.ndarray) -> Matte:
    """The user's own mask [H, W] of the whole frame."""
    depths = frame.depth[mask & (frame.depth > 0)]
    if not len(depths):
        return Matte(np.zeros(2, int), mask)
    middle = float(np.median(depths))
    pixel = float(middle / frame.camera.K[0, 0])
    solid = grow(mask, 2 * RIM / pixel) & (frame.depth > 0) & (np.abs(frame.depth - middle) < DEPTH_SLACK)
    return Matte(np.zeros(2, int), mask, depth_shift(frame.color, solid, pixel)[0])


def _decide_by_color(
    color: np.ndarray, inside: np.ndarray, outside: np.ndarray, unsure: np.ndarray, prior: np.ndarray, pixel: float
) -> np.ndarray:
    """Give each `unsure` flat index to the side whose nearby colours explain it better, from its prior logit."""
    step = max(round(COLOR_RADIUS / pixel / 3), 1)
    ours, rooms = (_nearby_colors(color, sure, step) for sure in (inside, outside))
    logits = prior + 1.5 * np.log(_odds(color, unsure, step, ours, rooms))
    score = inside.view(np.uint8) * np.uint8(254)
    score.put(unsure, (logits.clip(-SURE, SURE) * (127 / SURE) + 127.5).astype(np.uint8))
    return cv2.GaussianBlur(score, (0, 0), max(SMOOTHING / pixel, 0.7)) > 127


def _nearby_colors(color: np.ndarray, sure: np.ndarray, step: int) -> np.ndarray:
    """For every `step` pixels, the means of the three channels and of their squares' sum, over sure pixels nearby."""

    def blurred(image: np.ndarray) -> np.ndarray:
        third = cv2.resize(image, [-(-side // 3) for side in image.shape[1::-1]], interpolation=cv2.INTER_LINEAR)
        far = cv2.resize(cv2.GaussianBlur(third, (0, 0), 2), image.shape[1::-1])
        return cv2.scaleAdd(far, 0.02, cv2.GaussianBlur(image, (9, 9), 1.5))

    moments, mass = map(blurred, _moments(color, sure, step))
    return cv2.divide(moments, cv2.merge([mass + np.float32(1e-12)] * 4))


@kernel
def _moments(color: np.ndarray, sure: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    mass = sure[::step, ::step].astype(np.float32)
    moments = np.zeros((*mass.shape, 4), np.float32)
    for y in range(mass.shape[0]):
        for x in range(mass.shape[1]):
            for k in range(3):
                moments[y, x, k] = value = mass[y, x] * color[y * step, x * step, k]
                moments[y, x, 3] += value * value
    return moments, mass


@kernel
def _odds(color: np.ndarray, unsure: np.ndarray, step: int, ours: np.ndarray, rooms: np.ndarray) -> np.ndarray:
    """That each pixel's colour is the performer's rather than the room's, by heavy-tailed distributions."""
    odds = np.empty(len(unsure), np.float32)
    for n in range(len(unsure)):
        y, x = divmod(unsigned(unsure[n]), unsigned(color.shape[1]))
        i, j = y // unsigned(step), x // unsigned(step)
        our_spread, room_spread, from_ours, from_room = ours[i, j, 3], rooms[i, j, 3], 0.0, 0.0
        for k in range(3):
            our_spread, room_spread = our_spread - ours[i, j, k] ** 2, room_spread - rooms[i, j, k] ** 2
            from_ours += (color[y, x, k] - ours[i, j, k]) ** 2
            from_room += (color[y, x, k] - rooms[i, j, k]) ** 2
        our_spread, room_spread = max(our_spread, 0) + NOISE[0], max(room_spread, 0) + NOISE[1]
        odds[n] = ((room_spread + 2 * from_room) / (our_spread + 2 * from_ours)) ** 2 * np.sqrt(
            our_spread / room_spread
        )
    return odds


def _pieces_touching(mask: np.ndarray, solid: np.ndarray) -> np.ndarray:
    count, pieces = cv2.connectedComponents(mask.view(np.uint8))
    if count < 3:
        return mask & (solid & mask).any()
    support, kept = np.bincount(pieces[solid & mask], minlength=count), mask.copy()
    kept[mask] = (support > 0.002 * support.max())[pieces[mask]]
    return kept
