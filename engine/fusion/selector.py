"""Choosing the bank's views, by the paper's score of how alike two sightings are."""

import numpy as np

from ..camera import transform
from ..detection.keypoints import NAMES, Keypoints
from ..geometry.mesh import unit

HEAD, TORSO, LIMBS = 5, 3, 1  # the paper's weights
LIMB_ENDS = [
    (NAMES.index(f"{side}_{near}"), NAMES.index(f"{side}_{far}"))
    for side in ("left", "right")
    for near, far in [("elbow", "wrist"), ("knee", "ankle")]
]


def signature(keypoints: Keypoints, camera_from_world: np.ndarray) -> np.ndarray:
    """A vector whose dot product with another is the score: head, torso and limb directions, as the sensor has them."""
    seen = Keypoints(transform(camera_from_world, keypoints.points), keypoints.confidence, keypoints.measured)
    spine = seen.middle("shoulder") - seen.middle("hip")
    head, torso = (unit(np.cross(seen.across(name), spine)) for name in ("ear", "shoulder"))
    limbs = [unit(seen.points[far] - seen.points[near]) * np.sqrt(LIMBS / len(LIMB_ENDS)) for near, far in LIMB_ENDS]
    return np.concatenate([np.sqrt(HEAD) * head, np.sqrt(TORSO) * torso, *limbs])


def select_views(signatures: np.ndarray, count: int) -> list[int]:
    """At most `count` rows of [T, D], ascending, that leave every other row with a chosen one that it scores well with.

    Each pick is the one that raises those scores most, so a stray detection is not chosen for being odd.
    """
    closeness = -np.linalg.norm(signatures[:, None] - signatures, axis=2)  # falls as the score does
    served, left = np.full(len(signatures), closeness.min()), list(range(len(signatures)))
    chosen: list[int] = []
    while left and len(chosen) < count:
        chosen.append(left.pop(int(np.maximum(closeness[left], served).sum(axis=1).argmax())))
        served = np.maximum(served, closeness[chosen[-1]])
    return sorted(chosen)
