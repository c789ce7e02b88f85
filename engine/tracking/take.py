"""Tracking a take: a window of frames at a time, looking ahead as well as back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ..body.skeleton import PARAMETERS, Pose
from ..fusion.performer import Performer
from ..fusion.selector import select_views
from ..fusion.surface import State
from ..parallel import in_order
from ..progress import Progress, steps
from .align import align_cloth, fine_evidence
from .anchors import Anchors, anchor
from .hidden import bridge_hidden, limbs_in_view
from .observation import Observe
from .rough import Moment, follow, reconsider
from .search import HELD, SEARCH_SPACING, Fit
from .solver import DAMPING, Equations, Expectation, FineSteps, pose_equations
from .tailor import fit_tailoring
from .window import step_together, without_snaps

WINDOW, LOOK_AHEAD = 24, 10  # frames finished at a time, and frames beyond them that inform them
POSE_SECONDS = 0.2  # frames this far apart are as good as separate poses
TAILORING_FRAMES, TAILORING_CHOICE = 12, 480  # the most unlike poses, of this many spread over the take
ROUNDS: tuple[FineSteps, FineSteps] = [(0.015, 1.4), (0.01, 3)], [(0.008, 2.4), (0.008, 1.2)]
SETTLED = Equations(1e10 * np.eye(PARAMETERS), np.zeros(PARAMETERS))
UNSEEN = Equations(np.diag(DAMPING) / 100, np.zeros(PARAMETERS))


def rough_fits(
    performer: Performer, observe: Observe, times: np.ndarray, up: np.ndarray, progress: Progress
) -> list[Fit]:
    """A pose for every frame, good to a centimetre. Those with no observation are bridged from their neighbours."""
    rig = performer.surface.rig.thinned(SEARCH_SPACING)
    moments = follow(rig, performer.held, observe, times, up)
    fits, in_view, frames = [], [], steps(range(len(times)), "Following the performer", progress)
    for _, moment in zip(frames, _windowed(moments, partial(reconsider, rig)), strict=True):
        fits.append(moment.fit)
        in_view.append(limbs_in_view(rig, moment.seen, moment.fit.pose))
    return bridge_hidden(rig, observe, times, fits, np.array(in_view))


def learn_tailoring(performer: Performer, observe: Observe, fits: list[Fit]) -> np.ndarray:
    """For `Performer.tailored`."""
    found = np.flatnonzero(np.isfinite([fit.misfit for fit in fits]))
    found = found[:: len(found) // TAILORING_CHOICE + 1]
    chosen = found[select_views(np.array([fits[frame].pose.angles for frame in found]), TAILORING_FRAMES)].tolist()
    frames = [(seen, fits[frame].pose) for frame, seen in zip(chosen, in_order(observe, chosen), strict=True) if seen]
    return fit_tailoring(performer.surface, performer.texture, frames)


def exact_states(performer: Performer, observe: Observe, times: np.ndarray, fits: list[Fit]) -> Iterator[State]:
    """A state for every frame, from its rough fit."""
    moments = map(Moment, times.tolist(), in_order(observe, range(len(times))), fits)
    return in_order(partial(_finish, performer), _windowed(moments, partial(_refine, performer)))


def _windowed(
    moments: Iterator[Moment], improve: Callable[[list[Moment], list[Moment], int], list[Moment]]
) -> Iterable[Moment]:
    """`improve` takes the last two finished moments, a window of those after them, and how many of those are due."""
    settled: list[Moment] = []
    window = list(islice(moments, WINDOW + LOOK_AHEAD))
    while window:
        due = WINDOW if len(window) == WINDOW + LOOK_AHEAD else len(window)
        window = improve(settled, window, due)
        settled = window[:due][-2:]
        for _ in range(due):
            yield window.pop(0)  # its images are freed before the next ones are read
        window += islice(moments, WINDOW)


def _refine(performer: Performer, settled: list[Moment], window: list[Moment], due: int) -> list[Moment]:
    """A frame's pattern is matched when it joins the window, and again when it is due."""
    surface = performer.surface

    def match(again: int, index: int) -> Anchors | None:
        seen, stale = window[index].seen, index < again or not anchors[index]
        return anchor(surface, performer.texture, poses[index], seen, quick=True) if seen and stale else anchors[index]

    def measure(tolerance: float, index: int) -> Equations:
        if not ((seen := window[index].seen) and (matched := anchors[index])):
            return UNSEEN
        expected = Expectation(performer.held, HELD) if index == 0 and not settled else None
        evidence = fine_evidence(surface.rig, seen, matched)
        return pose_equations(surface.rig, poses[index], evidence, tolerance, expected, habit)

    anchors = [moment.anchors for moment in window]
    poses = [moment.fit.pose for moment in window]
    before: list[Pose] = [moment.fit.pose for moment in settled]
    times = np.array([moment.time for moment in settled + window])
    habit = min(float(np.median(np.diff(times))) / POSE_SECONDS, 1) if len(times) > 1 else 1
    for again, schedule in zip((0, due), ROUNDS, strict=True):
        anchors = list(in_order(partial(match, again), range(len(window))))
        for tolerance, stride in schedule:
            equations = [SETTLED] * len(settled) + list(in_order(partial(measure, tolerance), range(len(window))))
            poses = step_together(before + poses, equations, times, stride)[len(settled) :]
    poses = without_snaps(surface.rig.skeleton, before + poses, times, len(settled))[len(settled) :]
    return [
        replace(moment, fit=replace(moment.fit, pose=pose), anchors=matched)
        for moment, pose, matched in zip(window, poses, anchors, strict=True)
    ]


def _finish(performer: Performer, moment: Moment) -> State:
    seen, pose, surface = moment.seen, moment.fit.pose, performer.surface
    return align_cloth(surface, performer.texture, seen, pose) if seen else surface.still(pose)
