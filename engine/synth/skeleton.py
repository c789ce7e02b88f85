"""The bones that the studio poses, and poses that fit any body."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..motion.roles import SIDES
from ..motion.rotations import UP, about, between

CHAINS = [
    ("Hips", "Spine", "Spine1", "Spine2", "Neck", "Head"),
    *(("Spine2", *(side + bone for bone in ("Shoulder", "Arm", "ForeArm", "Hand"))) for side in SIDES),
    *(("Hips", *(side + bone for bone in ("UpLeg", "Leg", "Foot"))) for side in SIDES),
]
PARENTS = {child: parent for chain in CHAINS for parent, child in pairwise(chain)}
BONES = ("Hips", *PARENTS)  # parents first


@dataclass(frozen=True)
class Pose:
    """Rotations are in the studio's axes, away from a T-pose with straight legs, palms down, facing +Z."""

    rotations: dict[str, np.ndarray]  # [3, 3] for each bone but the shoulders, which follow the arms
    place: np.ndarray  # [3] in leg lengths: the hips' X and Z, and in Y the gap between the body and the floor

    def turned(self, degrees: float) -> "Pose":
        """About the vertical through the origin."""
        turn = about(UP, degrees)
        return Pose({bone: turn @ rotation for bone, rotation in self.rotations.items()}, turn @ self.place)


def with_spine(rotations: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Add the lower spine and the neck, which share the bends between Hips, Spine2 and Head."""
    hips, chest, head = rotations["Hips"], rotations["Spine2"], rotations["Head"]
    lower, upper = between(hips, chest, 1 / 3), between(hips, chest, 2 / 3)
    return rotations | {"Spine": lower, "Spine1": upper, "Neck": between(chest, head, 0.5)}
