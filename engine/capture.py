"""A take made ready to be seen from any camera: the engine's Python interface."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import stored
from .body.skeleton import ANGLES, Pose
from .cache import code_digest, default_cache, entry
from .camera import Camera
from .coverage import coverage_notes
from .detection.detect import Detections, detect
from .detection.floor import Floor
from .errors import VCapError
from .fusion.performer import Performer, build_performer
from .fusion.selector import select_views, signature
from .fusion.surface import State
from .geometry.mesh import Mesh
from .notes import bridged_note
from .parallel import in_order, one_thread_each, shared_results
from .progress import Progress, silent, steps
from .recordings import open_recording
from .recordings.recording import Recording
from .rendering.live import Live, Look, fit_look, go_live
from .rendering.view import Blend, load_blender, render_view
from .survey import survey
from .tracking.observation import Observation, observe
from .tracking.take import track

BANK_FRAMES = 120  # looked at, however long the bank is
BANK_VIEWS = 36  # of those, fused
LOOK_FRAMES = 8  # of the take, for its light
DETECTION_CODE = (
    "engine/recordings/*.py",
    "engine/detection/*.py",
    "engine/geometry/image.py",
    *(f"engine/{name}.py" for name in ("camera", "capture", "stored", "survey")),
)
FITTING_CODE = *(f"engine/{part}/*.py" for part in ("geometry", "body", "tracking", "fusion")), "models/body.npz"


@dataclass(frozen=True)
class Placement:
    floor: Floor
    stage_from_world: np.ndarray


@dataclass(frozen=True)
class Footage:
    """A recording in which the performer has been found."""

    recording: Recording
    placement: Placement
    detections: Detections
    key: str  # names it in the cache

    def observe(self, index: int) -> Observation | None:
        return observe(self.recording.frame(index), self.detections[index]) if index in self.detections else None


class Capture:
    """Frames count from 0. Positions and cameras are in the take's world."""

    def __init__(self, footage: Footage, performer: Performer, tracked: Path, notes: list[str]) -> None:
        self.take, self.performer, self.notes = footage.recording, performer, notes
        self.stage_from_world = footage.placement.stage_from_world
        self._footage, self._states = footage, np.load(tracked / "states.npy", mmap_mode="r")
        self._look = stored.load(tracked / "look.npz", Look)
        self.live = shared_results(self._live)

    def state(self, frame: int) -> State:
        if not 0 <= frame < len(self.take):
            raise VCapError(f"The take has no frame {frame}. Choose one from 0 to {len(self.take) - 1}.")
        return _state(self._states[frame])

    def joints(self, frame: int) -> np.ndarray:
        """[J, 3], in the order of `body.skeleton.NAMES`."""
        return self.performer.surface.rig.skeleton.articulate(self.state(frame).pose)[0][:, :3, 3]

    def mesh(self, frame: int) -> Mesh:
        """The whole performer; every frame has the same faces."""
        live = go_live(self.performer, self._look, self.state(frame), None)
        colors = (self.performer.texture.colors * live.gains * 255).round().clip(0, 255).astype(np.uint8)
        return Mesh(live.shape.vertices, self.performer.surface.faces, colors)

    def render(self, frame: int, camera: Camera, blend: Blend | None = None) -> np.ndarray:
        """[H, W, 4] uint8: sRGB with straight alpha. Consecutive views of one frame share that frame's work."""
        return render_view(self.performer, self.live(frame), camera, blend or load_blender())

    def _live(self, frame: int) -> Live:
        return go_live(self.performer, self._look, self.state(frame), self._footage.observe(frame))


def prepare(take: Path, bank: Path | None = None, cache: Path | None = None, progress: Progress = silent) -> Capture:
    """Find, fit and track the performer, or read all that from the cache. With no bank, the take is its own."""
    cache = cache or default_cache()
    recording, turn = open_recording(take), open_recording(bank) if bank else None
    with one_thread_each():
        source = _find_in_bank(turn, cache, progress) if turn else None
        footage = _find(recording, list(range(len(recording))), cache, progress)
        fitted = _fit(source or footage, cache, progress)
        performer = stored.load(fitted / "performer.npz", Performer)
        tracked = _track(footage, performer, fitted.name, cache, progress)
    notes = bridged_note(footage.detections.found, len(recording)) + coverage_notes(performer, bank is not None)
    return Capture(footage, performer, tracked, notes)


def fit_performer(bank: Path, cache: Path | None = None, progress: Progress = silent) -> Performer:
    """The performer that `prepare` would use with this bank, for any take."""
    cache = cache or default_cache()
    with one_thread_each():
        fitted = _fit(_find_in_bank(open_recording(bank), cache, progress), cache, progress)
    return stored.load(fitted / "performer.npz", Performer)


def _find_in_bank(bank: Recording, cache: Path, progress: Progress) -> Footage:
    return _find(bank, _spread(range(len(bank)), BANK_FRAMES), cache, progress)


def _spread(frames: range | list[int], count: int) -> list[int]:
    return [frames[index] for index in np.unique(np.linspace(0, len(frames) - 1, count).round().astype(int))]


def _find(recording: Recording, frames: list[int], cache: Path, progress: Progress) -> Footage:
    def build(folder: Path) -> None:
        surveyed = survey(recording.path, progress)
        stored.save(folder / "placement.npz", Placement(surveyed.floor, surveyed.stage_from_world))
        detect(recording, frames, surveyed.floor, folder, progress)

    folder = entry(cache, "found", [recording.fingerprint(), str(len(frames)), code_digest(*DETECTION_CODE)], build)
    return Footage(recording, stored.load(folder / "placement.npz", Placement), Detections(folder), folder.name)


def _fit(bank: Footage, cache: Path, progress: Progress) -> Path:
    def build(folder: Path) -> None:
        frames = _spread(bank.detections.found, 4 * BANK_FRAMES)
        signatures = [
            signature(bank.detections[i].keypoints, bank.recording.camera(i).camera_from_world) for i in frames
        ]
        chosen = [frames[index] for index in select_views(np.array(signatures), BANK_VIEWS)]
        views = [view for view in in_order(bank.observe, chosen) if view]
        stored.save(folder / "performer.npz", build_performer(views, progress))

    return entry(cache, "performers", [bank.key, code_digest(*FITTING_CODE)], build)


def _track(take: Footage, performer: Performer, performer_key: str, cache: Path, progress: Progress) -> Path:
    def build(folder: Path) -> None:
        frames = range(len(take.recording))
        row: list[tuple] = [("position", float, 3), ("rotation", float, (3, 3)), ("angles", float, ANGLES)]
        row.append(("offsets", np.float16, (len(performer.surface.graph.nodes), 3)))
        states = track(performer, in_order(take.observe, frames), take.recording.times, take.placement.floor.up)
        with (folder / "states.npy").open("wb") as file:
            header = {"descr": np.dtype(row).descr, "fortran_order": False, "shape": (len(frames),)}
            np.lib.format.write_array_header_1_0(file, header)
            for _, state in zip(steps(frames, "Tracking the take", progress), states, strict=True):
                file.write(
                    np.array(
                        (state.pose.position, state.pose.rotation, state.pose.angles, state.offsets), row
                    ).tobytes()
                )
        rows = np.load(folder / "states.npy", mmap_mode="r")
        few = [
            (_state(rows[i]), seen) for i in _spread(take.detections.found, LOOK_FRAMES) if (seen := take.observe(i))
        ]
        stored.save(folder / "look.npz", fit_look(performer, few))

    return entry(cache, "tracks", [take.key, performer_key, code_digest("engine/rendering/live.py")], build)


def _state(row: np.void) -> State:
    pose = Pose(*(np.array(row[name]) for name in ("position", "rotation", "angles")))
    return State(pose, row["offsets"].astype(np.float32))
