"""The slow stages before rendering, each with its entry in the cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from . import stored
from .body.skeleton import ANGLES, Pose
from .cache import Entry, code_digest, entry
from .choices import AUTOMATIC, Choices
from .contents import files_key, recording_key
from .detection.detect import Detections, Finder, detect
from .detection.floor import Floor
from .detection.own_mattes import matte_files
from .errors import VCapError
from .fusion.performer import Performer, build_performer
from .fusion.selector import select_views, signature
from .fusion.surface import State
from .parallel import in_order
from .progress import Progress, steps
from .recordings.recording import Recording
from .rendering.live import fit_look
from .survey import survey_with
from .tracking.observation import TRACKING_PIXEL, Observation, observe
from .tracking.take import exact_states, learn_tailoring, rough_poses

BANK_FRAMES = 120  # looked at, however long the bank is
BANK_VIEWS = 36  # of those, fused
LOOK_FRAMES = 8  # of the take, for its light
DETECTION_CODE = (
    "engine/recordings/*.py",
    "engine/detection/*.py",
    "engine/geometry/image.py",
    *(f"engine/{name}.py" for name in ("camera", "preparation", "stored", "survey")),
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

    def observe(self, index: int, finest: float | None = None) -> Observation | None:
        found = index in self.detections
        return observe(self.recording.frame(index), self.detections[index], finest) if found else None


def find_in_bank(bank: Recording, cache: Path, progress: Progress, choices: Choices = AUTOMATIC) -> Footage:
    return find_in_frames(bank, _spread(range(len(bank)), BANK_FRAMES), cache, progress, choices)


def _spread(frames: range | list[int], count: int) -> list[int]:
    return [frames[index] for index in np.unique(np.linspace(0, len(frames) - 1, count).round().astype(int))]


def find_in_frames(
    recording: Recording, frames: list[int], cache: Path, progress: Progress, choices: Choices = AUTOMATIC
) -> Footage:
    def build(folder: Path) -> None:
        surveyed = survey_with(finder := Finder(recording, choices), progress)
        stored.save(folder / "placement.npz", Placement(surveyed.floor, surveyed.stage_from_world))
        detect(finder, frames, surveyed.floor, folder, progress)

    mattes = files_key(matte_files(choices.mattes, recording), cache) if choices.mattes else ""
    chosen = f"{len(frames)} {choices.person} {choices.near:.3f} {choices.far:.3f} {mattes}"
    inputs = [recording_key(recording, cache, progress), chosen, code_digest(*DETECTION_CODE)]
    folder = entry(cache, "found", inputs, build, progress)
    return Footage(recording, stored.load(folder / "placement.npz", Placement), Detections(folder), folder.key)


def bank_views(bank: Footage) -> list[int]:
    """The frames to fuse."""
    frames = _spread(bank.detections.found, 4 * BANK_FRAMES)
    signatures = [signature(bank.detections[i].keypoints, bank.recording.camera(i).camera_from_world) for i in frames]
    return [frames[index] for index in select_views(np.array(signatures), BANK_VIEWS)]


def fit_bank(bank: Footage, cache: Path, progress: Progress, skipped: Sequence[int] = ()) -> Entry:
    """The entry that holds performer.npz."""

    def build(folder: Path) -> None:
        chosen = [frame for frame in bank_views(bank) if frame not in skipped]
        if not chosen:
            raise VCapError(f"Every view of the bank {bank.recording.path} is switched off. Switch some on.")
        views = [view for view in in_order(bank.observe, chosen) if view]
        stored.save(folder / "performer.npz", build_performer(views, progress))

    return entry(cache, "performers", [bank.key, str(sorted(skipped)), code_digest(*FITTING_CODE)], build, progress)


def track_take(take: Footage, performer: Performer, performer_key: str, cache: Path, progress: Progress) -> Entry:
    """The entry that holds states.npy, with a row for each frame, tailoring.npy and look.npz."""

    def build(folder: Path) -> None:
        frames = range(len(take.recording))
        row: list[tuple] = [("position", float, 3), ("rotation", float, (3, 3)), ("angles", float, ANGLES)]
        row.append(("offsets", np.float16, (len(performer.surface.graph.nodes), 3)))
        times, found = take.recording.times, take.detections.found
        rough = rough_poses(performer, take.observe, times, found, take.placement.floor.up, progress)
        np.save(folder / "tailoring.npy", tailoring := learn_tailoring(performer, take.observe, rough))
        tailored = performer.tailored(tailoring)
        states = exact_states(tailored, take.observe, times, rough)
        with (folder / "states.npy").open("wb") as file:
            header = {"descr": np.dtype(row).descr, "fortran_order": False, "shape": (len(frames),)}
            np.lib.format.write_array_header_1_0(file, header)
            for _, state in zip(steps(frames, "Tracking the take", progress), states, strict=True):
                pose = state.pose
                file.write(np.array((pose.position, pose.rotation, pose.angles, state.offsets), row).tobytes())
        rows = np.load(folder / "states.npy", mmap_mode="r")
        spread, look = _spread(found, LOOK_FRAMES), partial(take.observe, finest=TRACKING_PIXEL)
        few = [(stored_state(rows[i]), seen) for i, seen in zip(spread, in_order(look, spread), strict=True) if seen]
        stored.save(folder / "look.npz", fit_look(tailored, few))

    return entry(cache, "tracks", [take.key, performer_key, code_digest("engine/rendering/live.py")], build, progress)


def stored_state(row: np.void) -> State:
    pose = Pose(*(np.array(row[name]) for name in ("position", "rotation", "angles")))
    return State(pose, row["offsets"].astype(np.float32))
