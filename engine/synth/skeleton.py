"""The bones that the studio poses, and poses that fit any body."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.mesh import unit

X, UP, FORWARD = np.eye(3)  # X is the performer's left
SIDES = {"Left": 1.0, "Right": -1.0}  # the sign of each side's X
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


def about(axis: np.ndarray, degrees: float) -> np.ndarray:
    """The rotation [3, 3] about a unit axis."""
    return Rotation.from_rotvec(axis * np.radians(degrees)).as_matrix()


def basis(exact: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The rotation [3, 3] whose first column is along `exact` and whose second is nearest to `rough`."""
    third = unit(np.cross(exact, rough))
    return np.column_stack([unit(exact), np.cross(third, unit(exact)), third])


def between(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """The rotation [3, 3] that is `share` of the way from the first to the second."""
    return first @ Rotation.from_rotvec(share * Rotation.from_matrix(first.T @ second).as_rotvec()).as_matrix()


def with_spine(rotations: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Add the lower spine and the neck, which share the bends between Hips, Spine2 and Head."""
    hips, chest, head = rotations["Hips"], rotations["Spine2"], rotations["Head"]
    lower, upper = between(hips, chest, 1 / 3), between(hips, chest, 2 / 3)
    return rotations | {"Spine": lower, "Spine1": upper, "Neck": between(chest, head, 0.5)}


def limb_axes(side: str, is_arm: bool) -> tuple[np.ndarray, np.ndarray]:
    """A limb's direction in the T-pose, and the axis that it bends about: elbows forwards, knees backwards."""
    along = SIDES[side] * X if is_arm else -UP
    return along, np.cross(along, FORWARD if is_arm else -FORWARD)
