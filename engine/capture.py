"""A take made ready to be seen from any camera: the engine's Python interface."""

from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from . import stored
from .bridged import bridged_note
from .cache import Entry, default_cache
from .camera import Camera
from .choices import AUTOMATIC, Choices
from .coverage import coverage_notes
from .errors import VCapError
from .fusion.atlas import Atlas, build_atlas
from .fusion.performer import Performer
from .fusion.surface import State
from .geometry.mesh import Mesh
from .memory import release_memory
from .parallel import one_thread_each, shared_results
from .preparation import Footage, find_in_bank, find_in_frames, fit_bank, stored_state, track_take
from .progress import Progress, silent
from .recordings import Source, open_recording
from .rendering.live import Live, Look, go_live
from .rendering.view import Blend, render_view
from .tracking.observation import Observation
from .weights import load_blender, weights_digest

TIDY_EVERY = 48  # frames; views of many sizes leave gaps in the heap, which a long take would keep adding to


class Capture:
    """Frames count from 0. Positions and cameras are in the take's world."""

    def __init__(
        self,
        footage: Footage,
        performer: Performer,
        tracked: Entry,
        notes: list[str],
        bank: Footage | None,
        weights: Path | None = None,
    ) -> None:
        self.take, self.notes = footage.recording, notes
        self.performer = performer.tailored(np.load(tracked / "tailoring.npy"))
        self.stage_from_world = footage.placement.stage_from_world
        self.footage, self.bank, self._states = footage, bank, np.load(tracked / "states.npy", mmap_mode="r")
        self._look = stored.load(tracked / "look.npz", Look)
        self.tracked = tracked  # its key stands for all that was prepared
        self.blender, self.key = load_blender(weights), f"{tracked.key} {weights_digest('surface', weights)}"
        self.live, self._frames_read = shared_results(self._live), count(1)

    def state(self, frame: int) -> State:
        if not 0 <= frame < len(self.take):
            raise VCapError(f"The take has no frame {frame}. Choose one from 0 to {len(self.take) - 1}.")
        return stored_state(self._states[frame])

    def joints(self, frame: int) -> np.ndarray:
        """[J, 3], in the order of `body.skeleton.NAMES`."""
        return self.performer.surface.rig.skeleton.articulate(self.state(frame).pose)[0][:, :3, 3]

    def mesh(self, frame: int) -> Mesh:
        """The whole performer; every frame has the same faces."""
        live = go_live(self.performer, self._look, self.state(frame), None)
        colors = (self.performer.texture.colors * live.gains * 255).round().clip(0, 255).astype(np.uint8)
        return Mesh(live.shape.vertices, self.performer.surface.faces, colors)

    def points(self, frame: int) -> np.ndarray:
        """[N, 3], that mark out where the performer is."""
        return self.performer.surface.shape(self.state(frame)).vertices

    @cached_property
    def atlas(self) -> Atlas:
        """Texture coordinates and one image for every frame's mesh, evenly lit and as bright as the take."""
        return build_atlas(self.performer, go_live(self.performer, self._look, self.state(0), None).gains.mean(axis=0))

    def render(self, frame: int, camera: Camera, blend: Blend | None = None) -> np.ndarray:
        """[H, W, 4] uint8: sRGB with straight alpha. Consecutive views of one frame share that frame's work."""
        with one_thread_each():
            return render_view(self.performer, self.live(frame), camera, blend or self.blender)

    def _live(self, frame: int) -> Live:
        if next(self._frames_read) % TIDY_EVERY == 0:
            release_memory()
        return self.live_in(self.state(frame), self.footage.observe(frame))

    def live_in(self, state: State, seen: Observation | None) -> Live:
        """For a state or a frame that the caller has changed."""
        return go_live(self.performer, self._look, state, seen)


def prepare(
    take: Path | Source,
    bank: Path | Source | None = None,
    cache: Path | None = None,
    progress: Progress = silent,
    choices: Choices = AUTOMATIC,
    bank_choices: Choices = AUTOMATIC,
    weights: Path | None = None,
) -> Capture:
    """Find, fit and track the performer, or read all that from the cache. With no bank, the take is its own."""
    load_blender(weights)  # a wrong file is refused before the slow work
    cache = cache or default_cache()
    footage, source = find_performer(take, bank, cache, progress, choices, bank_choices)
    with one_thread_each():
        fitted = fit_bank(source or footage, cache, progress, bank_choices.skipped)
        performer = stored.load(fitted / "performer.npz", Performer)
        tracked = track_take(footage, performer, fitted.key, cache, progress)
        release_memory()
    notes = footage_notes(footage, source) + coverage_notes(performer, bank is not None)
    return Capture(footage, performer, tracked, notes, source, weights)


def find_performer(
    take: Path | Source,
    bank: Path | Source | None = None,
    cache: Path | None = None,
    progress: Progress = silent,
    choices: Choices = AUTOMATIC,
    bank_choices: Choices = AUTOMATIC,
) -> tuple[Footage, Footage | None]:
    """The mattes and keypoints of the take and of the bank, with which both methods begin."""
    cache = cache or default_cache()
    recording, turn = open_recording(take), open_recording(bank) if bank else None
    with one_thread_each():
        source = find_in_bank(turn, cache, progress, bank_choices) if turn else None
        return find_in_frames(recording, list(range(len(recording))), cache, progress, choices), source


def footage_notes(take: Footage, bank: Footage | None) -> list[str]:
    notes = dict.fromkeys([*take.recording.notes, *(bank.recording.notes if bank else ())])
    return [*notes, *bridged_note(take.detections.found, len(take.recording))]


def fit_performer(bank: Path | Source, cache: Path | None = None, progress: Progress = silent) -> Performer:
    """The performer that `prepare` would use with this bank, for any take."""
    cache = cache or default_cache()
    with one_thread_each():
        fitted = fit_bank(find_in_bank(open_recording(bank), cache, progress), cache, progress)
    return stored.load(fitted / "performer.npz", Performer)
