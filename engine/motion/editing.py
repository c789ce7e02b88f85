"""Looping a motion, keeping it in place, and joining one to the next. `up` is a unit vector in the motion's axes."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from .motion import Motion, affine, joined
from .rotations import from_vectors, inverse, to_quaternions, to_vectors

SEAM = 0.25  # seconds on each side of a loop's seam, over which its two ends are brought together
WOBBLE = np.radians(30)  # a clip that ends turned by less than this is taken to go straight on
SWAY = 0.4  # seconds; travel slower than this is removed in place, and sway quicker than it is kept


def ease(shares: np.ndarray) -> np.ndarray:
    """From 0 to 1, starting and ending at rest."""
    shares = shares.clip(0, 1)
    return shares**2 * (3 - 2 * shares)


def smoothed(values: np.ndarray, frames: float) -> np.ndarray:
    """Blurred along the first axis by about this deviation. Boxes, unlike a Gaussian, cost the same at any width."""
    for _ in range(3):
        values = uniform_filter1d(values, 2 * round(frames) + 1, axis=0)
    return values


def hips(motion: Motion) -> np.ndarray:
    """[T, 4, 4], of the first joint that branches. A root above it may stay on the floor, or at the origin."""
    joint = int((np.bincount(motion.parents[motion.parents >= 0], minlength=1) > 1).argmax())
    return motion.of_joints(np.array(motion.lineage(joint)[::-1])).world_from_joints()[:, -1]


def in_place(motion: Motion, up: np.ndarray) -> Motion:
    """Over the origin, with its jumps, turns and sway."""
    ground = hips(motion)[:, :3, 3] @ (np.eye(3) - np.outer(up, up))
    margin = int(4 * SWAY / motion.frame_time) + 1
    path = np.pad(ground, [(margin, margin), (0, 0)], "reflect", reflect_type="odd")
    return motion.moved(affine(np.eye(3), -smoothed(path, SWAY / motion.frame_time)[margin:-margin]))


def continuing(first: Motion, second: Motion, up: np.ndarray, wobble: float = 0) -> np.ndarray:
    """The move [4, 4] over the floor that puts the second's first pose on the first's first pose."""
    goal, start = hips(first[:1])[0, :3], hips(second[:1])[0, :3]
    quaternion = to_quaternions(goal[:, :3] @ start[:, :3].T)
    angle = 2 * np.arctan2(quaternion[:3] @ up, quaternion[3])
    turn = from_vectors(up * angle * (np.cos(angle) <= np.cos(wobble)))
    shift = goal[:, 3] - turn @ start[:, 3]
    return affine(turn, shift - (shift @ up) * up)


def looped(motion: Motion, frames: int, up: np.ndarray) -> Motion:
    """Repeated to this length, each round going on from where the last one ended, with no jump."""
    if frames <= len(motion) or len(motion) < 3:
        return motion[np.minimum(np.arange(frames), len(motion) - 1)]
    # Some cycles end on their first pose, and some a frame before it. Take whichever fits better.
    turns = motion[np.array([0, -2, -1])].parent_from_joints()[:, 1:]
    if np.abs(2 * turns[2] - turns[1] - turns[0]).sum() < np.abs(turns[2] - turns[0]).sum():
        motion = joined([motion, motion[-2:-1].mixed(motion[-1:], np.array([2.0]))])
    onwards = continuing(motion[-1:], motion, up, WOBBLE)
    reach = min(SEAM / motion.frame_time, (len(motion) - 1) / 2)
    near_start = 0.5 * ease(1 - np.arange(len(motion)) / reach)[:, None, None]
    turns, translations = motion.parent_from_joints(), motion.translations
    for end, goal, share in (
        (0, motion[-1:].moved(np.linalg.inv(onwards)), near_start),
        (-1, motion[:1].moved(onwards), near_start[::-1]),
    ):
        turns = turns @ from_vectors(share * to_vectors(inverse(turns[end]) @ goal.parent_from_joints()))
        translations = translations + share * (goal.translations - translations[end])
    closed = replace(motion, rotations=to_quaternions(turns), translations=translations)
    rounds, within = np.divmod(np.arange(frames), len(motion) - 1)
    moves = [np.eye(4)]
    for _ in range(rounds[-1]):
        moves.append(onwards @ moves[-1])
    return closed[within].moved(np.array(moves)[rounds])
