"""Rough poses for a take's frames: near enough for the fine solver, with every limb in the right place."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from ..body.rig import Rig
from ..body.skeleton import LIMBS, NAMES, PARAMETERS, SPREAD, Pose
from ..parallel import in_order
from .hidden import limbs_in_view
from .observation import Observation
from .search import CLEARLY_BETTER, CLOSING_IN, Fit, Search
from .solver import Expectation, fit_pose

KEY_SECONDS = 0.06  # the least time between the frames that are followed; those between start from them
LOST_SECONDS = 0.3  # after a longer gap the last pose is no guide
FOLLOWING = 0.06, 0.04, 0.025, 0.015  # tolerances, metres, for a start from the neighbours
BETWEEN = 0.04, 0.025, 0.015  # the same between two followed frames
AS_EXPECTED = 0.04  # metres: with every joint this near to where later frames put it, a frame needs no second look
GUESSED = 0.1  # how much a hidden limb's last place counts
DRIFT = 6  # a joint's likely change in a second, in its usual spreads
MOMENTUM = 0.6  # of the last frames' motion that is expected to go on
SPIKE, SPIKE_SECONDS = 0.15, 0.15  # no joint goes this many metres and back within this time


@dataclass(frozen=True)
class Moment:
    rig: Rig
    time: float
    seen: Observation
    fit: Fit

    @cached_property
    def in_view(self) -> np.ndarray:
        return limbs_in_view(self.rig, self.seen, self.fit.pose)


def key_frames(times: np.ndarray, found: Sequence[int]) -> list[int]:
    """Which of the frames `found` to follow: always those beside a gap."""
    keys = [found[0]]
    for before, frame, after in zip(found, found[1:], [*found[2:], -1], strict=False):
        if after - before != 2 or times[frame] - times[keys[-1]] >= KEY_SECONDS:
            keys.append(frame)
    return keys


def follow(
    rig: Rig, held: np.ndarray, observe: Callable[[int], Observation], times: np.ndarray, up: np.ndarray
) -> Iterator[Moment]:
    """Rough poses, each found from the last one and from its own keypoints."""

    def afresh(index: int) -> tuple[Observation, Pose]:
        search = Search(rig, seen := observe(index))
        return seen, fit_pose(rig, search.on_keypoints(seen.keypoints), search.evidence, CLOSING_IN)

    last: list[Moment] = []
    for time, (seen, fresh) in zip(times.tolist(), in_order(afresh, range(len(times))), strict=True):
        if last and time - last[-1].time < LOST_SECONDS:
            fit = _follow(seen, fresh, last, time)
        else:
            fit = Search(rig, seen).from_nothing(Expectation(held, SPREAD), up)
        last = [*last[-1:], Moment(rig, time, seen, fit)]
        yield last[-1]


def in_between(poses: list[Pose], known: np.ndarray, times: np.ndarray) -> list[Pose]:
    """Poses at `times`, on straight lines between those at the `known` times."""
    places = np.interp(times, known, np.arange(len(known)))
    steps = [*(a.step_to(b) for a, b in pairwise(poses)), np.zeros(PARAMETERS)]
    return [poses[int(place)].moved(place % 1 * steps[int(place)]) for place in places]


def close_in(rig: Rig, seen: Observation, pose: Pose) -> Pose:
    """A rough pose for a frame that was not followed, from one `in_between`."""
    expected = Expectation(pose.angles, SPREAD * DRIFT * KEY_SECONDS / 2)
    return fit_pose(rig, pose, Search(rig, seen).evidence, BETWEEN, expected)


def reconsider(rig: Rig, settled: list[Moment], window: list[Moment]) -> list[Moment]:
    """The window's rough poses, corrected by the frames after each. The `settled` ones come just before it."""
    return _despike(rig, settled, _backward(rig, window))


def _predict(neighbours: list[Moment], time: float) -> tuple[Pose, Expectation]:
    """Where the neighbours' motion leads. The nearest of them is last."""
    near, far = neighbours[-1], neighbours[0]
    pose = near.fit.pose
    if near is not far and abs(near.time - far.time) < LOST_SECONDS:
        pose = pose.moved(-MOMENTUM * pose.step_to(far.fit.pose) * (time - near.time) / (near.time - far.time))
    return pose, Expectation(pose.angles, SPREAD * min(DRIFT * abs(time - near.time), 1))


def _joints(rig: Rig, pose: Pose) -> np.ndarray:
    return rig.skeleton.articulate(pose)[0][:, :3, 3]


def _search_from(neighbour: Moment, seen: Observation, start: Pose) -> Search:
    """A hidden limb's place was a guess, so it costs little to find that limb elsewhere."""
    sure = np.ones(len(NAMES))
    for limb, in_view in zip(LIMBS, neighbour.in_view, strict=True):
        sure[1 + limb // 3] = 1 if in_view else GUESSED
    return Search(neighbour.rig, seen, _joints(neighbour.rig, start), sure)


def _follow(seen: Observation, on_keypoints: Pose, last: list[Moment], time: float) -> Fit:
    start, expected = _predict(last, time)
    search = _search_from(last[-1], seen, start)
    fit, fresh = search.refine(start, expected, FOLLOWING), search.judge(on_keypoints)
    if fresh.misfit < fit.misfit - CLEARLY_BETTER:
        fit, fresh = fresh, fit
    return search.recover(search.swap_limbs(fit, [fresh.pose], expected))


def _backward(rig: Rig, window: list[Moment]) -> list[Moment]:
    """Carry each recovery back to the frames that were lost before it."""
    window = list(window)
    for index in range(len(window) - 2, -1, -1):
        moment, later = window[index], window[index + 1]
        if later.time - moment.time < LOST_SECONDS:
            start, expected = _predict(window[index + 1 : index + 3][::-1], moment.time)
            if np.linalg.norm(_joints(rig, start) - _joints(rig, moment.fit.pose), axis=1).max() < AS_EXPECTED:
                continue
            search = _search_from(later, moment.seen, start)
            fits = [search.refine(start, expected, FOLLOWING), search.judge(moment.fit.pose)]
            better, other = sorted(fits, key=lambda fit: fit.misfit)
            window[index] = replace(moment, fit=search.swap_limbs(better, [other.pose], expected))
    return window


def _despike(rig: Rig, settled: list[Moment], window: list[Moment]) -> list[Moment]:
    """A limb that is somewhere else for a moment goes back to where the frames around it have it."""
    moments = settled + window
    angles = np.array([moment.fit.pose.angles for moment in moments])
    usual = median_filter(angles, (3, 1), mode="nearest")
    for index, moment in enumerate(moments[len(settled) :], len(settled)):
        pose = moment.fit.pose
        strayed = np.linalg.norm(_joints(rig, pose) - _joints(rig, replace(pose, angles=usual[index])), axis=1) > SPIKE
        brief = moments[min(index + 1, len(moments) - 1)].time - moments[max(index - 1, 0)].time < SPIKE_SECONDS
        for limb in LIMBS:
            if brief and strayed[1 + limb // 3].any():
                angles[index, limb] = usual[index, limb]
                moments[index] = replace(moment, fit=replace(moment.fit, pose=replace(pose, angles=angles[index])))
    return moments[len(settled) :]
