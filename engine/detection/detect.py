"""Keypoints and a matte for each frame of a recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from .. import stored
from ..choices import AUTOMATIC, Choices
from ..errors import VCapError
from ..geometry.image import pick
from ..parallel import in_order
from ..progress import Progress, steps
from ..recordings.recording import Frame, Recording
from .blazepose import BlazePose
from .floor import Floor
from .following import Follower, Sighted
from .keypoints import Keypoints
from .matte import Matte, cut_matte, given_matte
from .own_mattes import matte_files, read_matte
from .upright import quarter_turns, wrong_size

CHEST = 0.15  # metres by which the shoulders may be outside a depth range that cuts through the performer
MATTED = 0.4  # the share of a person's keypoints inside the user's matte, for it to be theirs


@dataclass(frozen=True)
class Detection:
    keypoints: Keypoints
    matte: Matte
    floor: Floor


class Finder:
    """Follows the chosen person through a recording's frames."""

    def __init__(self, recording: Recording, choices: Choices = AUTOMATIC) -> None:
        self.recording, self.choices, self._model = recording, choices, BlazePose()
        self._turns = quarter_turns(recording, self._model)

    def follow(self, indices: Sequence[int]) -> Iterator[tuple[Sighted | None, np.ndarray | None]]:
        """For each frame, the person if they were found, and the user's own matte if there are any."""
        recording, choices = self.recording, self.choices
        files = matte_files(choices.mattes, recording) if choices.mattes else None

        def read(index: int) -> tuple[Frame, np.ndarray | None]:
            frame = recording.frame(index)
            return frame, read_matte(files[index], frame.camera.width, frame.camera.height) if files else None

        def allowed(own: np.ndarray | None, person: Sighted) -> bool:
            inside = own is None or pick(own, person.sighting.pixels).mean() > MATTED
            return bool(inside and choices.near - CHEST < person.place[2] < choices.far + CHEST)

        follower = Follower(self._model, self._turns, choices.person)
        for index, (frame, own) in zip(indices, in_order(read, indices), strict=True):
            yield follower.find(frame, recording.times[index], partial(allowed, own)), own


class NobodyFoundError(VCapError):
    def __init__(self, recording: Recording, choices: Choices = AUTOMATIC) -> None:
        chosen = choices.person or choices.mattes or (choices.near, choices.far) != (AUTOMATIC.near, AUTOMATIC.far)
        super().__init__(
            wrong_size(recording)
            or (chosen and f"Nobody in {recording.path} fits the chosen person, depth range and mattes. Check those.")
            or f"Nobody was found in {recording.path}. Film one person with at least their head and chest in view, "
            "within the sensor's range, and check that the recording's depth unit is right."
        )


def detect(finder: Finder, indices: Sequence[int], floor: Floor, folder: Path, progress: Progress) -> None:
    """Fill `folder` for `Detections`."""

    def finish(index: int, seen: Sighted | None, own: np.ndarray | None) -> bool:
        if seen is None:
            return False
        matte = (
            cut_matte(seen.frame, seen.sighting, seen.keypoints, floor) if own is None else given_matte(seen.frame, own)
        )
        matte = _in_range(matte, seen.frame.depth, finder.choices) if matte else None
        if matte:
            stored.save(folder / f"{index}.npz", Detection(seen.keypoints, matte, floor), compressed=True)
        return matte is not None

    followed = zip(indices, finder.follow(indices), strict=True)
    finished = in_order(lambda each: finish(each[0], *each[1]), followed)
    found = list(compress(steps(indices, "Finding the performer", progress), finished))
    if not found:
        raise NobodyFoundError(finder.recording, finder.choices)
    np.save(folder / "found.npy", found)


def _in_range(matte: Matte, depth: np.ndarray, choices: Choices) -> Matte | None:
    """The matte less its pixels outside the depth range, cut down to what is left."""
    depth = depth[matte.corner[1] :, matte.corner[0] :][: matte.mask.shape[0], : matte.mask.shape[1]]
    mask = matte.mask & ((depth == 0) | (depth > choices.near)) & (depth < choices.far)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    corner, mask = matte.corner + np.array([x, y]), mask[y : y + height, x : x + width]
    return replace(matte, corner=corner, mask=mask) if width else None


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
