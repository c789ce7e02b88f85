"""Tracking a take: a window of frames at a time, looking ahead as well as back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TypeVar, cast

import numpy as np

from ..body.skeleton import PARAMETERS, Pose
from ..fusion.performer import Performer
from ..fusion.selector import select_views
from ..fusion.surface import State
from ..parallel import in_order
from ..progress import Progress, steps
from .align import align_cloth, fine_evidence
from .anchors import Anchors, anchor
from .hidden import bridge_hidden
from .observation import TRACKING_PIXEL, Observation, Observe
from .rough import close_in, follow, in_between, key_frames, reconsider
from .search import HELD, SEARCH_SPACING, Search
from .solver import DAMPING, Equations, Expectation, FineSteps, pose_equations
from .tailor import fit_tailoring
from .window import step_together, without_snaps

WINDOW = 24  # frames finished at a time
ROUGH_AHEAD, EXACT_AHEAD = 5, 4  # frames beyond them that inform them
ROUGH_PIXEL = 0.005  # metres
POSE_SECONDS = 0.2  # frames this far apart are as good as separate poses
TAILORING_FRAMES, TAILORING_CHOICE = 12, 480  # the most unlike poses, of this many spread over the take
STEPS: FineSteps = (0.015, 2), (0.01, 3.5), (0.008, 2), (0.008, 1.2)
PLAIN_STEPS = 2  # before the pattern is matched, which is best done from near by
SETTLED = Equations(1e10 * np.eye(PARAMETERS), np.zeros(PARAMETERS))
UNSEEN = Equations(np.diag(DAMPING) / 100, np.zeros(PARAMETERS))

T = TypeVar("T")


@dataclass(frozen=True)
class _Frame:
    time: float
    seen: Observation | None  # None where the performer was not found
    pose: Pose
    anchors: Anchors | None = None  # once the pattern has been matched


def rough_poses(
    performer: Performer, observe: Observe, times: np.ndarray, found: Sequence[int], up: np.ndarray, progress: Progress
) -> dict[int, Pose]:
    """For enough of the frames `found`, a pose that is good to a centimetre."""
    rig, keys = performer.surface.rig.thinned(SEARCH_SPACING), key_frames(times, found)

    def glance(key: int) -> Observation:
        return cast(Observation, observe(keys[key], ROUGH_PIXEL))

    moments = _windowed(follow(rig, performer.held, glance, times[keys], up), partial(reconsider, rig), ROUGH_AHEAD)
    fits, in_view = [], []
    for _, moment in zip(steps(keys, "Following the performer", progress), moments, strict=True):
        fits.append(moment.fit)
        in_view.append(moment.in_view)
    fits = bridge_hidden(rig, glance, times[keys], fits, np.array(in_view))
    return {key: fit.pose for key, fit in zip(keys, fits, strict=True)}


def learn_tailoring(performer: Performer, observe: Observe, rough: dict[int, Pose]) -> np.ndarray:
    """For `Performer.tailored`."""
    some = list(rough)[:: len(rough) // TAILORING_CHOICE + 1]
    chosen = [some[index] for index in select_views(np.array([rough[key].angles for key in some]), TAILORING_FRAMES)]
    views = in_order(lambda frame: observe(frame, TRACKING_PIXEL), chosen)
    frames = [(seen, rough[frame]) for frame, seen in zip(chosen, views, strict=True) if seen]
    return fit_tailoring(performer.surface, performer.texture, frames)


def exact_states(performer: Performer, observe: Observe, times: np.ndarray, rough: dict[int, Pose]) -> Iterator[State]:
    """A state for every frame. Those with no observation are bridged from their neighbours."""
    surface, starts = performer.surface, in_between(list(rough.values()), times[list(rough)], times)
    thin = surface.rig.thinned(SEARCH_SPACING)

    def begin(index: int) -> _Frame:
        seen, pose = observe(index, TRACKING_PIXEL), starts[index]
        if seen and index not in rough:
            pose = close_in(thin, seen, pose)
        return _Frame(float(times[index]), seen, pose)

    frames = _windowed(in_order(begin, range(len(times))), partial(_refine, performer), EXACT_AHEAD)
    return in_order(partial(_finish, performer), frames)


def _windowed(frames: Iterator[T], improve: Callable[[list[T], list[T]], list[T]], ahead: int) -> Iterable[T]:
    """`improve` takes the last two finished frames, and a window of those after them."""
    settled: list[T] = []
    window = list(islice(frames, WINDOW + ahead))
    while window:
        due = WINDOW if len(window) == WINDOW + ahead else len(window)
        window = improve(settled, window)
        settled = window[:due][-2:]
        for _ in range(due):
            yield window.pop(0)  # its images are freed before the next ones are read
        window += islice(frames, WINDOW)


def _refine(performer: Performer, settled: list[_Frame], window: list[_Frame]) -> list[_Frame]:
    surface = performer.surface

    def measure(tolerance: float, with_pattern: bool, index: int) -> Equations:
        if not (seen := window[index].seen):
            return UNSEEN
        if with_pattern and not anchors[index]:
            anchors[index] = anchor(surface, performer.texture, poses[index], seen)
        matched, expected = anchors[index], Expectation(performer.held, HELD) if index == 0 and not settled else None
        evidence = fine_evidence(surface.rig, seen, matched) if matched else Search(surface.rig, seen).evidence
        return pose_equations(surface.rig, poses[index], evidence, tolerance, expected, habit)

    anchors, poses = [frame.anchors for frame in window], [frame.pose for frame in window]
    before, times = [frame.pose for frame in settled], np.array([frame.time for frame in settled + window])
    habit = min(float(np.median(np.diff(times))) / POSE_SECONDS, 1) if len(times) > 1 else 1
    for number, (tolerance, stride) in enumerate(STEPS):
        measured = in_order(partial(measure, tolerance, number >= PLAIN_STEPS), range(len(window)))
        poses = step_together(before + poses, [*[SETTLED] * len(settled), *measured], times, stride)[len(settled) :]
    poses = without_snaps(surface.rig.skeleton, before + poses, times, len(settled))[len(settled) :]
    return [
        replace(frame, pose=pose, anchors=matched) for frame, pose, matched in zip(window, poses, anchors, strict=True)
    ]


def _finish(performer: Performer, frame: _Frame) -> State:
    surface = performer.surface
    return align_cloth(surface, performer.texture, frame.seen, frame.pose) if frame.seen else surface.still(frame.pose)
