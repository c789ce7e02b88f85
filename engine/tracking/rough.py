"""Rough poses for a take's frames: near enough for the fine solver, with every limb in the right place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from ..body.rig import Rig
from ..body.skeleton import LIMBS, SPREAD, Pose
from ..parallel import in_order
from .anchors import Anchors
from .observation import Observation, Observe
from .search import CLEARLY_BETTER, CLOSING_IN, Fit, Search
from .solver import Expectation, fit_pose

LOST_SECONDS = 0.3  # after a longer gap the last pose is no guide
DRIFT = 8  # a joint's likely change in a second, in its usual spreads
MOMENTUM = 0.6  # of the last frames' motion that is expected to go on
SPIKE, SPIKE_SECONDS = 0.15, 0.1  # no joint goes this many metres and back within this time


@dataclass(frozen=True)
class Moment:
    time: float
    seen: Observation | None  # None where the performer was not found
    fit: Fit
    anchors: Anchors | None = None  # once the fine solver has matched them


def follow(rig: Rig, held: np.ndarray, observe: Observe, times: np.ndarray, up: np.ndarray) -> Iterator[Moment]:
    """Rough poses, each found from the last one and from its own keypoints; gaps are filled in straight lines."""

    def afresh(index: int) -> tuple[Observation, Pose] | None:
        if (seen := observe(index)) is None:
            return None
        search = Search(rig, seen)
        return seen, fit_pose(rig, search.on_keypoints(seen.keypoints), search.evidence, CLOSING_IN)

    last: list[Moment] = []
    missed: list[float] = []
    for time, found in zip(times.tolist(), in_order(afresh, range(len(times))), strict=True):
        if found is None:
            missed.append(time)
            continue
        seen, fresh = found
        following = last and time - last[-1].time < LOST_SECONDS
        fit = (
            _follow(rig, seen, fresh, last, time)
            if following
            else Search(rig, seen).from_nothing(Expectation(held, SPREAD), up)
        )
        for between in missed:
            share = (time - between) / (time - last[-1].time) if last else 0
            pose = fit.pose.moved(share * fit.pose.step_to(last[-1].fit.pose)) if last else fit.pose
            yield Moment(between, None, Fit(pose, np.inf))
        last, missed = [*last[-1:], Moment(time, seen, fit)], []
        yield last[-1]
    yield from (Moment(time, None, last[-1].fit) for time in missed)


def reconsider(rig: Rig, settled: list[Moment], window: list[Moment], due: int) -> list[Moment]:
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


def _follow(rig: Rig, seen: Observation, on_keypoints: Pose, last: list[Moment], time: float) -> Fit:
    start, expected = _predict(last, time)
    search = Search(rig, seen, _joints(rig, start))
    fit, fresh = search.refine(start, expected, CLOSING_IN[1:]), search.judge(on_keypoints)
    if fresh.misfit < fit.misfit - CLEARLY_BETTER:
        fit, fresh = fresh, fit
    return search.recover(search.swap_limbs(fit, [fresh.pose], expected))


def _backward(rig: Rig, window: list[Moment]) -> list[Moment]:
    """Carry each recovery back to the frames that were lost before it."""
    window = list(window)
    for index in range(len(window) - 2, -1, -1):
        moment, later = window[index], window[index + 1]
        if moment.seen and later.seen and later.time - moment.time < LOST_SECONDS:
            start, expected = _predict(window[index + 1 : index + 3][::-1], moment.time)
            search = Search(rig, moment.seen, _joints(rig, start))
            fits = [search.refine(start, expected, CLOSING_IN[1:]), search.judge(moment.fit.pose)]
            better, other = sorted(fits, key=lambda fit: fit.misfit)
            window[index] = replace(moment, fit=search.swap_limbs(better, [other.pose], expected))
    return window


def _despike(rig: Rig, settled: list[Moment], window: list[Moment]) -> list[Moment]:
    """A limb that is somewhere else for a frame or two goes back to where the frames around it have it."""
    moments = settled + window
    angles = np.array([moment.fit.pose.angles for moment in moments])
    usual = median_filter(angles, (5, 1), mode="nearest")
    for index, moment in enumerate(moments[len(settled) :], len(settled)):
        pose = moment.fit.pose
        strayed = np.linalg.norm(_joints(rig, pose) - _joints(rig, replace(pose, angles=usual[index])), axis=1) > SPIKE
        brief = moments[min(index + 1, len(moments) - 1)].time - moments[max(index - 1, 0)].time < SPIKE_SECONDS
        for limb in LIMBS:
            if brief and strayed[1 + limb // 3].any():
                angles[index, limb] = usual[index, limb]
        moments[index] = replace(moment, fit=replace(moment.fit, pose=replace(pose, angles=angles[index])))
    return moments[len(settled) :]
