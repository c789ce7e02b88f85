"""Tracking a take: a window of frames at a time, looking ahead as well as back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from ..body.rig import Rig
from ..body.skeleton import PARAMETERS, SPREAD, Pose
from ..fusion.performer import Performer
from ..fusion.surface import State
from ..parallel import in_order
from .align import POSE_TOLERANCES, align_cloth, fine_evidence
from .observation import Observation
from .search import CLOSING_IN, HELD, SEARCH_SPACING, Fit, Search, best
from .solver import DAMPING, Equations, Evidence, Expectation, pose_equations
from .window import step_together

WINDOW, LOOK_AHEAD = 24, 6  # frames finished at a time, and frames beyond them that inform them
LOST_SECONDS = 0.3  # after a longer gap the last pose is no guide
DRIFT = 8  # a joint's likely change in a second, in its usual spreads
CLEARLY_BETTER = 3  # misfit by which a fresh start must beat carrying on
SETTLED = Equations(1e10 * np.eye(PARAMETERS), np.zeros(PARAMETERS))
UNSEEN = Equations(np.diag(DAMPING) / 100, np.zeros(PARAMETERS))


@dataclass(frozen=True)
class Moment:
    time: float
    seen: Observation | None  # None where the performer was not found
    fit: Fit


def track(
    performer: Performer, observations: Iterable[Observation | None], times: np.ndarray, up: np.ndarray
) -> Iterator[State]:
    """A state for every frame. Those with no observation are bridged from their neighbours."""
    rig = performer.surface.rig.thinned(SEARCH_SPACING)
    moments = _forward(rig, performer.held, observations, times, up)
    settled: list[Moment] = []
    window = list(islice(moments, WINDOW + LOOK_AHEAD))
    while window:
        window = _refine(performer, settled, _backward(rig, window))
        count = WINDOW if len(window) == WINDOW + LOOK_AHEAD else len(window)
        yield from in_order(partial(_finish, performer), window[:count])
        settled, window = window[:count][-2:], window[count:] + list(islice(moments, WINDOW))


def _forward(
    rig: Rig, held: np.ndarray, observations: Iterable[Observation | None], times: np.ndarray, up: np.ndarray
) -> Iterator[Moment]:
    """Rough poses, each found from the last one and from its own keypoints; gaps are filled in straight lines."""
    last: list[Moment] = []
    missed: list[float] = []
    for time, seen in zip(times.tolist(), observations, strict=True):
        if seen is None:
            missed.append(time)
            continue
        search = Search(rig, seen)
        fit = _follow(search, last, time) if last and time - last[-1].time < LOST_SECONDS else _start(search, held, up)
        for between in missed:
            share = (time - between) / (time - last[-1].time) if last else 0
            pose = fit.pose.moved(share * fit.pose.step_to(last[-1].fit.pose)) if last else fit.pose
            yield Moment(between, None, Fit(pose, np.inf))
        last, missed = [*last[-1:], Moment(time, seen, fit)], []
        yield last[-1]
    yield from (Moment(time, None, last[-1].fit) for time in missed)


def _start(search: Search, held: np.ndarray, up: np.ndarray) -> Fit:
    free = search.from_keypoints()
    turned = search.from_headings(held, up)
    chosen = best([*free, replace(turned, misfit=turned.misfit - CLEARLY_BETTER)])
    return search.swap_limbs(chosen, [best(free).pose, turned.pose])


def _carry_on(search: Search, neighbours: list[Moment], time: float) -> tuple[Fit, Expectation]:
    """The fit that continues the motion of the neighbours, the nearest of which is last."""
    near, far = neighbours[-1], neighbours[0]
    start = near.fit.pose
    if near is not far and abs(near.time - far.time) < LOST_SECONDS:
        start = start.moved(-0.6 * start.step_to(far.fit.pose) * (time - near.time) / (near.time - far.time))
    expected = Expectation(start.angles, SPREAD * min(DRIFT * abs(time - near.time), 1))
    return search.refine(start, expected, CLOSING_IN[1:]), expected


def _follow(search: Search, last: list[Moment], time: float) -> Fit:
    fit, expected = _carry_on(search, last, time)
    fresh = search.refine(search.on_keypoints(search.seen.keypoints))
    if fresh.misfit < fit.misfit - CLEARLY_BETTER:
        fit, fresh = fresh, fit
    return search.swap_limbs(fit, [fresh.pose], expected)


def _backward(rig: Rig, window: list[Moment]) -> list[Moment]:
    """Carry each recovery back to the frames that were lost before it."""
    window = list(window)
    for index in range(len(window) - 2, -1, -1):
        moment, later = window[index], window[index + 1]
        if moment.seen and later.seen and later.time - moment.time < LOST_SECONDS:
            search = Search(rig, moment.seen)
            fit, expected = _carry_on(search, window[index + 1 : index + 3][::-1], moment.time)
            better, other = (fit, moment.fit) if fit.misfit < moment.fit.misfit + 1 else (moment.fit, fit)
            window[index] = replace(moment, fit=search.swap_limbs(better, [other.pose], expected))
    return window


def _refine(performer: Performer, settled: list[Moment], window: list[Moment]) -> list[Moment]:
    surface = performer.surface

    def gather(moment: Moment) -> Evidence | None:
        return fine_evidence(surface, performer.texture, moment.seen, moment.fit.pose) if moment.seen else None

    def measure(index: int) -> Equations:
        evidence = evidences[index]
        expected = Expectation(performer.held, HELD) if index == 0 and not settled else None
        return pose_equations(surface.rig, poses[index], evidence, tolerance, expected) if evidence else UNSEEN

    evidences, poses = list(in_order(gather, window)), [moment.fit.pose for moment in window]
    before: list[Pose] = [moment.fit.pose for moment in settled]
    times = np.array([moment.time for moment in settled + window])
    for tolerance in (0.015, *POSE_TOLERANCES):  # noqa: B007 (`measure` reads it)
        equations = [SETTLED] * len(settled) + list(in_order(measure, range(len(window))))
        poses = step_together(before + poses, equations, times)[len(settled) :]
    return [replace(moment, fit=replace(moment.fit, pose=pose)) for moment, pose in zip(window, poses, strict=True)]


def _finish(performer: Performer, moment: Moment) -> State:
    if moment.seen is None:
        return performer.surface.still(moment.fit.pose)
    return align_cloth(performer.surface, performer.texture, moment.seen, moment.fit.pose)
