"""What a limb does while the sensor cannot see it."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..body.rig import Rig
from ..body.skeleton import LIMBS, MOVED_BY, SPREAD, Pose
from ..geometry.image import pick
from ..geometry.projection import project
from ..parallel import in_order
from .observation import Observation
from .search import CLOSING_IN, Fit, Search
from .solver import Expectation
from .visibility import facings

ON_DEPTH, IN_VIEW = 0.03, 0.1  # a limb is seen when this share of its points is within these metres of the depth
BRIDGE_SECONDS = 1.2  # hidden for longer, a limb may have done anything
BRIDGING = 8  # misfit that a hidden limb's smooth path may add
STRIDE_SECONDS, NEARBY_SECONDS = 0.2, 3.0  # over which a movement is measured, and around a gap in which
CHANCE = np.radians(25) ** 2  # of squared movements, that two limbs share by chance


def limbs_in_view(rig: Rig, seen: Observation, pose: Pose) -> np.ndarray:
    """For each of LIMBS, whether its lower half lies on the sensor's depth."""
    posed = rig.pose(pose)
    pixels, facing = project(seen.camera, posed.surface), facings(rig, posed, seen.camera, seen.pixel)
    on_depth = (facing > 0) & (np.abs(pick(seen.depth, pixels) - pixels[:, 2]) < ON_DEPTH)
    lower = rig.surface_binding.blend(MOVED_BY[:, [1 + limb[-4] // 3 for limb in LIMBS]])
    return on_depth @ lower > IN_VIEW * lower.sum(axis=0)


def bridge_hidden(
    rig: Rig, observe: Callable[[int], Observation], times: np.ndarray, fits: list[Fit], in_view: np.ndarray
) -> list[Fit]:
    """The fits with their hidden limbs on `hidden_paths`, in the frames that allow it."""
    angles = hidden_paths(np.array([fit.pose.angles for fit in fits]), in_view, times)

    def bridge(index: int) -> Fit:
        fit, wanted = fits[index], replace(fits[index].pose, angles=angles[index])
        if np.abs(wanted.angles - fit.pose.angles).max() < np.radians(5):
            return replace(fit, pose=wanted)
        search = Search(rig, observe(index))
        moved = search.refine(wanted, Expectation(wanted.angles, SPREAD / 12), CLOSING_IN[1::2])
        return moved if moved.misfit < search.judge(fit.pose).misfit + BRIDGING else fit

    return list(in_order(bridge, range(len(fits))))


def hidden_paths(angles: np.ndarray, in_view: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Angles [T, ANGLES] in which a limb goes from where it was last `in_view` [T, LIMBS] to where it is next.

    On the way it moves with its opposite, or against it, as far as it did when both were in view.
    """
    bridged = angles.copy()
    for side, limb in enumerate(LIMBS):
        opposite = (side + len(LIMBS) // 2) % len(LIMBS)
        own, other, both = angles[:, limb], angles[:, LIMBS[opposite]], in_view[:, side] & in_view[:, opposite]
        for before, after in pairwise(np.flatnonzero(in_view[:, side])):
            if after > before + 1 and times[after] - times[before] < BRIDGE_SECONDS:
                near = slice(*np.searchsorted(times, times[[before, after]] + [-NEARBY_SECONDS, NEARBY_SECONDS]))
                following = _following(own[near], other[near], both[near], times[near])
                led = other[before : after + 1] * following * in_view[before:after, opposite].mean()
                share = np.interp(times[before : after + 1, None], times[[before, after]], (0, 1))
                ends = own[[before, after]] - led[[0, -1]]
                bridged[before : after + 1, limb] = led + (1 - share) * ends[0] + share * ends[1]
    return bridged


def _following(own: np.ndarray, other: np.ndarray, both: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each angle, the share of the other limb's movement that this one makes."""
    later = np.searchsorted(times, times + STRIDE_SECONDS).clip(max=len(times) - 1)
    counts = (both & both[later]) / np.maximum(later - np.arange(len(times)), 1)
    ours, theirs = own[later] - own, other[later] - other
    return (counts @ (ours * theirs) / (counts @ theirs**2 + CHANCE)).clip(-1, 1)
