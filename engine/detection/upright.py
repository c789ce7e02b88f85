"""Which way up a recording's pictures are, and whether the person in them is life-size.

Frames stay as the sensor took them. Only the search for a person needs them upright: all that follows is in 3D.
"""

import numpy as np

from ..recordings.recording import UNIT_REMEDY, Recording
from .blazepose import BlazePose, Sighting
from .keypoints import TORSO

GLANCES = 4  # frames looked at, spread over the recording
UPWARD = np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])  # in the picture, by the quarter turns that bring it upright
HEIGHT_PER_TORSO = 3.4  # a person's height over the distance from their hips to their shoulders
LIFE_SIZE = (0.6, 3.0)  # metres


def _glances(recording: Recording) -> list[int]:
    return np.unique(np.linspace(0, len(recording) - 1, GLANCES).round().astype(int)).tolist()


def quarter_turns(recording: Recording, model: BlazePose) -> int:
    """The `k` of `np.rot90` that stands the performer up: by gravity if it is stored, or else by how they lie."""
    if recording.up is not None:
        return int(np.argmax(UPWARD @ recording.up[:2]))
    votes, glances = np.zeros(4), _glances(recording)
    for index in glances:
        color = recording.frame(index).color
        for turns in range(4):
            if found := model.find(color, turns=turns):
                lies = int(np.argmax(UPWARD @ (found.circle[1] - found.circle[0])))
                votes[lies] += found.confidence.mean()
                if lies == turns == 0:  # the usual case, which needs no more looks
                    break
        if np.diff(np.sort(votes)[-2:]) > 1:
            break
    return int(np.argmax(votes))


def wrong_size(recording: Recording) -> str | None:
    """What to tell the user when somebody is in the pictures, but the depth makes them a giant or a doll."""
    model = BlazePose()
    turns, heights = quarter_turns(recording, model), []
    for frame in map(recording.frame, _glances(recording)):
        found = model.find(frame.color, turns=turns)
        if found and (distance := _distance(frame.depth, found)):
            shoulders, hips = found.pixels[TORSO].reshape(2, 2, 2).mean(axis=1) / frame.camera.K.diagonal()[:2]
            heights.append(HEIGHT_PER_TORSO * np.linalg.norm(shoulders - hips) * distance)
    if not heights or LIFE_SIZE[0] < (height := float(np.median(heights))) < LIFE_SIZE[1]:
        return None
    return (
        f"The person in {recording.path} would be about {float(f'{height:.2g}'):g} m tall, so the depth unit is wrong, "
        f"or else the lens is. {UNIT_REMEDY}"
    )


def _distance(depth: np.ndarray, found: Sighting) -> float:
    """Of the torso; 0 if the sensor has none for it."""
    left, top = np.maximum(found.pixels[TORSO].min(axis=0).astype(int), 0)
    right, bottom = np.maximum(found.pixels[TORSO].max(axis=0).astype(int) + 1, 0)
    patch = depth[top:bottom, left:right]
    return float(np.median(patch[patch > 0])) if patch.any() else 0.0
