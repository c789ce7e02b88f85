"""Keypoints and a matte for each frame of a recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import stored
from ..errors import VCapError
from ..parallel import in_order
from ..progress import Progress, steps
from ..recordings.recording import Frame, Recording
from .blazepose import BlazePose, Sighting
from .floor import Floor
from .keypoints import Keypoints, lift
from .matte import Matte, cut_matte

FOLLOW_SECONDS = 0.15  # frames further apart than this may be unrelated views, so the search starts afresh
TORSO_LENGTHS = (0.15, 1.0)  # metres from hips to shoulders; outside them it is a picture, or the depth unit is wrong


@dataclass(frozen=True)
class Detection:
    keypoints: Keypoints
    matte: Matte
    floor: Floor


@dataclass(frozen=True)
class Sighted:
    frame: Frame
    sighting: Sighting
    keypoints: Keypoints


def sight(recording: Recording, indices: Sequence[int]) -> Iterator[Sighted | None]:
    """Follow one person through these frames; None for those in which they were not found."""
    model, last, last_time = BlazePose(), None, -np.inf
    for index, frame in zip(indices, in_order(recording.frame, indices), strict=True):
        found = model.find(frame.color, last if recording.times[index] - last_time < FOLLOW_SECONDS else None)
        person = lift(frame, found.pixels, found.relative_depth, found.confidence) if found else None
        if found and person and _life_size(person):
            last, last_time = found, recording.times[index]
            yield Sighted(frame, found, person)
        else:
            yield None


class NobodyFoundError(VCapError):
    def __init__(self, recording: Recording) -> None:
        super().__init__(
            f"Nobody was found in {recording.path}. Film one person with at least their head and chest in view, "
            "within the sensor's range, and check that the recording's depth unit is right."
        )


def _life_size(person: Keypoints) -> bool:
    return bool(TORSO_LENGTHS[0] < np.linalg.norm(person.middle("shoulder") - person.middle("hip")) < TORSO_LENGTHS[1])


def detect(recording: Recording, indices: Sequence[int], floor: Floor, folder: Path, progress: Progress) -> None:
    """Fill `folder` for `Detections`."""

    def finish(seen: Sighted | None) -> Detection | None:
        matte = cut_matte(seen.frame, seen.sighting, seen.keypoints, floor) if seen else None
        return Detection(seen.keypoints, matte, floor) if seen and matte else None

    found = []
    detections = in_order(finish, sight(recording, indices))
    for index, detection in zip(steps(indices, "Finding the performer", progress), detections, strict=True):
        if detection:
            stored.save(folder / f"{index}.npz", detection, compressed=True)
            found.append(index)
    if not found:
        raise NobodyFoundError(recording)
    np.save(folder / "found.npy", found)


class Detections:
    """A recording's stored detections, read on demand."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.found: list[int] = np.load(folder / "found.npy").tolist()  # the frames that have one
        self._found = set(self.found)

    def __contains__(self, index: int) -> bool:
        return index in self._found

    def __getitem__(self, index: int) -> Detection:
        return stored.load(self._folder / f"{index}.npz", Detection)
