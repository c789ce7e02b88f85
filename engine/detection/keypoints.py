"""The performer's keypoints: COCO's 17, then six more that orient the hands and feet."""

from dataclasses import dataclass

import numpy as np

from ..recordings.recording import Frame

# name: (the BlazePose landmarks averaged for the left one, metres from the skin to the point)
_PAIRED = {
    "eye": ((2,), 0.0),
    "ear": ((7,), 0.03),
    "shoulder": ((11,), 0.05),
    "elbow": ((13,), 0.04),
    "wrist": ((15,), 0.025),
    "hip": ((23,), 0.09),
    "knee": ((25,), 0.055),
    "ankle": ((27,), 0.04),
    "heel": ((29,), 0.02),
    "big_toe": ((31,), 0.01),
    "hand": ((17, 19), 0.015),
}
NAMES = ["nose", *(f"{side}_{name}" for name in _PAIRED for side in ("left", "right"))]
MIRRORED = np.array([0, *(index + 1 if index % 2 else index - 1 for index in range(1, len(NAMES)))])
FROM_LANDMARKS = np.zeros((len(NAMES), 33))
FROM_LANDMARKS[0, 0] = 1
for _pair, (_left, _) in enumerate(_PAIRED.values()):
    FROM_LANDMARKS[1 + 2 * _pair, _left] = 1 / len(_left)
    FROM_LANDMARKS[2 + 2 * _pair, np.add(_left, 3 if _left == (2,) else 1)] = 1 / len(_left)
UNDER_SKIN = np.array([0, *np.repeat([inset for _, inset in _PAIRED.values()], 2)])
TORSO = [NAMES.index(f"{side}_{name}") for name in ("shoulder", "hip") for side in ("left", "right")]
PLAUSIBLE = 0.25  # metres by which the sensor may differ from the pose model's guess and still be seeing that point


@dataclass(frozen=True)
class Keypoints:
    points: np.ndarray  # [K, 3], in the world
    confidence: np.ndarray  # [K], 0 to 1: that the point is in view where the pose model put it
    measured: np.ndarray  # [K] bool: the distance is the sensor's, not inferred

    def middle(self, name: str) -> np.ndarray:
        """Halfway between the left and right `name`."""
        return (self.points[NAMES.index(f"left_{name}")] + self.points[NAMES.index(f"right_{name}")]) / 2

    def across(self, name: str) -> np.ndarray:
        """From the right `name` to the left one."""
        return self.points[NAMES.index(f"left_{name}")] - self.points[NAMES.index(f"right_{name}")]

    def mirrored(self) -> "Keypoints":
        """With left and right exchanged, as the pose model sometimes has them."""
        return Keypoints(self.points[MIRRORED], self.confidence[MIRRORED], self.measured[MIRRORED])


def lift(frame: Frame, pixels: np.ndarray, relative_depth: np.ndarray, confidence: np.ndarray) -> Keypoints | None:
    """Pixels [K, 2] to 3D. Hidden points, and those with no depth, keep the pose model's depth relative to the rest.

    None when the sensor has no depth for any of them.
    """
    radius = max(2, round(0.005 * frame.camera.K[0, 0]))
    sensed = np.full(len(pixels), np.nan)
    for index, (x, y) in enumerate(pixels.round().astype(int)):
        if 0 <= x < frame.camera.width and 0 <= y < frame.camera.height:
            patch = frame.depth[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
            if len(depths := np.sort(patch[patch > 0])):
                sensed[index] = np.interp(0.3 * (len(depths) - 1), np.arange(len(depths)), depths) + UNDER_SKIN[index]
    usable = np.isfinite(sensed) & (confidence > 0.3)
    if usable.sum() < 3:
        return None
    offsets = (sensed - relative_depth)[usable]
    votes = (np.abs(offsets[:, None] - offsets) < PLAUSIBLE) @ np.where(np.isin(np.flatnonzero(usable), TORSO), 3, 1)
    guessed = relative_depth + np.median(offsets[np.abs(offsets - offsets[votes.argmax()]) < PLAUSIBLE])
    measured = usable & (np.abs(sensed - guessed) < PLAUSIBLE * np.where(confidence > 0.9, 1.6, 1))
    depth = np.maximum(np.where(measured, sensed, guessed), 0.1)
    return Keypoints(frame.camera.unproject(pixels[:, 0], pixels[:, 1], depth), confidence, measured)
