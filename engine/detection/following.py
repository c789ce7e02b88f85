"""Staying with one person, when there may be several."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ..recordings.recording import Frame
from .blazepose import BlazePose, Sighting
from .keypoints import Keypoints, lift
from .upright import UPWARD

FOLLOW_SECONDS = 0.15  # frames further apart than this may be unrelated views, so the search starts afresh
MEMORY_SECONDS = 1.0  # for which a person's last place tells who they are
REACH, SPEED = 0.35, 2.0  # metres, and metres a second, by which the shoulders may have moved from there
TORSO_LENGTHS = (0.15, 1.0)  # metres from hips to shoulders; outside them it is a picture, or the depth unit is wrong
MOST_PEOPLE = 6


@dataclass(frozen=True)
class Sighted:
    frame: Frame
    sighting: Sighting
    keypoints: Keypoints

    @property
    def place(self) -> np.ndarray:
        """The column, row and depth of the middle of the shoulders."""
        return self.frame.camera.project(self.keypoints.middle("shoulder"))

    def distance(self, other: "Sighted") -> float:
        return float(np.linalg.norm(self.keypoints.middle("shoulder") - other.keypoints.middle("shoulder")))


def people_in(model: BlazePose, frame: Frame, last: Sighting | None = None, turns: int = 0) -> Iterator[Sighted]:
    """The person last seen or else the clearest, then the others. Each is looked for only when asked for."""
    color, known = frame.color, list[Sighted]()
    while len(known) < MOST_PEOPLE and (found := model.find(color, None if known else last, turns)):
        person = lift(frame, found.pixels, found.relative_depth, found.confidence)
        if person is None or not _life_size(person):
            return
        seen = Sighted(frame, found, person)
        if any(seen.distance(other) < REACH / 2 for other in known):
            return
        known.append(seen)
        yield seen
        mask = cv2.dilate((found.mask_logits > -1).view(np.uint8), np.ones((7, 7), np.uint8))
        mask = cv2.warpAffine(mask, found.image_from_crop, color.shape[1::-1])
        color = np.where(mask[..., None] > 0, np.uint8(128), color)


def _life_size(person: Keypoints) -> bool:
    return bool(TORSO_LENGTHS[0] < np.linalg.norm(person.middle("shoulder") - person.middle("hip")) < TORSO_LENGTHS[1])


class Follower:
    """`person` counts from the picture's left, from 1; 0 is whoever is clearest. Frames come in the order of time."""

    def __init__(self, model: BlazePose, turns: int, person: int) -> None:
        self._model, self._turns, self._person, self._crowd = model, turns, person, person
        self._last: Sighted | None = None
        self._last_time = -np.inf

    def find(self, frame: Frame, time: float, allowed: Callable[[Sighted], bool]) -> Sighted | None:
        elapsed = time - self._last_time
        last = self._last if elapsed < MEMORY_SECONDS else None
        people = people_in(
            self._model, frame, last.sighting if last and elapsed < FOLLOW_SECONDS else None, self._turns
        )
        if found := self._choose(filter(allowed, people), last, REACH + SPEED * elapsed):
            self._last, self._last_time = found, time
        return found

    def _choose(self, people: Iterator[Sighted], last: Sighted | None, reach: float) -> Sighted | None:
        seen = []
        for person in people:
            if person.distance(last) < min(reach, 1.5 * REACH) if last else not self._person:
                return person
            seen.append(person)
        if last and seen:
            nearest = min(seen, key=last.distance)
            return nearest if not self._person or nearest.distance(last) < reach else None
        # Counting from the left finds the same person only while nobody is missing.
        self._crowd = max(self._crowd, len(seen))
        seen.sort(key=lambda each: each.place[:2] @ UPWARD[(self._turns + 1) % 4])
        return seen[self._person - 1] if 0 < self._crowd == len(seen) else None
