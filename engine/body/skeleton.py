"""The performer's skeleton: its joints, their limits, and forward kinematics.

Body axes are Blender's: z up, the performer facing -y, their left at +x. All angles zero is the template's A-pose.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.kernel import kernel

# name: (parent, then (least, most, usual spread) in degrees for bend, side bend and twist).
# A positive bend swings the bone's far end forward. Side bend and twist are mirrored between left and right.
_TRUNK = {
    "Hips": ("", (0, 0, 1), (0, 0, 1), (0, 0, 1)),
    "Spine": ("Hips", (-25, 45, 10), (-25, 25, 7), (-20, 20, 6)),
    "Spine1": ("Spine", (-20, 35, 8), (-20, 20, 6), (-25, 25, 7)),
    "Spine2": ("Spine1", (-15, 25, 6), (-15, 15, 5), (-20, 20, 6)),
    "Neck": ("Spine2", (-40, 45, 12), (-30, 30, 9), (-40, 40, 12)),
    "Head": ("Neck", (-45, 40, 14), (-30, 30, 10), (-55, 55, 20)),
}
_LIMBS = {
    "Shoulder": ("Spine2", (-25, 25, 6), (-15, 40, 7), (-10, 10, 3)),
    "Arm": ("Shoulder", (-80, 160, 45), (-95, 140, 45), (-100, 100, 30)),
    "ForeArm": ("Arm", (-55, 105, 45), (-10, 10, 4), (-90, 90, 25)),
    "Hand": ("ForeArm", (-45, 45, 13), (-70, 70, 18), (-40, 40, 12)),
    "UpLeg": ("Hips", (-70, 150, 30), (-45, 100, 18), (-70, 70, 15)),
    "Leg": ("UpLeg", (-150, 10, 35), (-8, 8, 3), (-35, 35, 9)),
    "Foot": ("Leg", (-65, 45, 20), (-50, 50, 14), (-60, 60, 18)),
}
_JOINTS: dict[str, tuple] = _TRUNK | {
    side + name: (side + parent if parent in _LIMBS else parent, *ranges)
    for side in ("Left", "Right")
    for name, (parent, *ranges) in _LIMBS.items()
}
NAMES = list(_JOINTS)
PARENTS = np.array([NAMES.index(row[0]) if row[0] else -1 for row in _JOINTS.values()])
LEAST, MOST, SPREAD = np.radians([row[1:] for row in _JOINTS.values()][1:]).reshape(-1, 3).T  # each [ANGLES]
ANGLES = len(SPREAD)
PARAMETERS = 6 + ANGLES  # a step is the hips' shift and turn in the world, then the angles


def branch(name: str) -> list[int]:
    """The joint and all that hang from it."""
    joints = [NAMES.index(name)]
    for joint, parent in enumerate(PARENTS):
        if parent in joints:
            joints.append(joint)
    return joints


MOVED_BY = np.array([np.isin(np.arange(len(NAMES)), branch(name)) for name in NAMES]).T  # [bone, joint]


def angles_of(joints: list[int]) -> np.ndarray:
    """Where these joints' angles are in `Pose.angles`."""
    return (3 * (np.array(joints)[:, None] - 1) + np.arange(3)).ravel()


LIMBS = [angles_of(branch(side + root)) for side in ("Left", "Right") for root in ("Shoulder", "UpLeg")]


@dataclass(frozen=True)
class Pose:
    position: np.ndarray  # [3], the hips in the world
    rotation: np.ndarray  # [3, 3], world_from_body
    angles: np.ndarray  # [ANGLES], radians: bend, side bend and twist of each joint after the hips

    @staticmethod
    def at_origin(angles: np.ndarray) -> "Pose":
        return Pose(np.zeros(3), np.eye(3), angles)

    def moved(self, step: np.ndarray) -> "Pose":
        return Pose(self.position + step[:3], _exp(step[3:6]) @ self.rotation, self.angles + step[6:])

    def step_to(self, other: "Pose") -> np.ndarray:
        """The step [PARAMETERS] that `moved` takes to `other`."""
        turn = Rotation.from_matrix(other.rotation @ self.rotation.T).as_rotvec()
        return np.concatenate([other.position - self.position, turn, other.angles - self.angles])


@dataclass(frozen=True)
class Skeleton:
    joints: np.ndarray  # [J, 3], metres, in the A-pose
    axes: np.ndarray  # [J, 3, 3], each joint's bend, side bend and twist axis, as rows

    def articulate(self, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """world_from_bone [J, 4, 4], with origins at the joints, and the world axis [J, 3, 3] that each angle turns."""
        return _articulate(self.joints, self.axes, PARENTS, pose.position, pose.rotation, pose.angles)


@kernel
def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    product = np.zeros((3, 3))
    for i in range(3):
        for j in range(3):
            product[i, j] = a[i, 0] * b[0, j] + a[i, 1] * b[1, j] + a[i, 2] * b[2, j]
    return product


@kernel
def _series(vector: np.ndarray, first: float, second: float) -> np.ndarray:
    """I + first K + second K K, for the vector's cross-product matrix K."""
    cross = np.zeros((3, 3))
    for i in range(3):
        cross[(i + 2) % 3, (i + 1) % 3], cross[(i + 1) % 3, (i + 2) % 3] = vector[i], -vector[i]
    return np.eye(3) + first * cross + second * _product(cross, cross)


@kernel
def _exp(vector: np.ndarray) -> np.ndarray:
    angle = np.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2 + 1e-10)
    return _series(vector, np.sin(angle) / angle, (1 - np.cos(angle)) / angle**2)


@kernel
def _articulate(
    joints: np.ndarray,
    axes: np.ndarray,
    parents: np.ndarray,
    position: np.ndarray,
    rotation: np.ndarray,
    angles: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    rotations, world_axes = np.zeros((len(joints), 3, 3)), np.zeros((len(joints), 3, 3))
    bones = np.zeros((len(joints), 4, 4))
    for j in range(len(joints)):
        up = parents[j]
        above, turning = rotations[up], rotations[up]
        own = rotation
        if up >= 0:
            swing = angles[3 * j - 3] * axes[j, 0] + angles[3 * j - 2] * axes[j, 1]
            size = np.sqrt(swing[0] ** 2 + swing[1] ** 2 + swing[2] ** 2 + 1e-8)
            turning = _product(above, _series(swing, (1 - np.cos(size)) / size**2, (size - np.sin(size)) / size**3))
            own = _product(_product(above, _exp(swing)), _exp(angles[3 * j - 1] * axes[j, 2]))
        for r in range(3):
            bones[j, r, 3] = position[r] if up < 0 else bones[up, r, 3]
            for c in range(3):
                rotations[j, r, c] = bones[j, r, c] = own[r, c]
                if up < 0:
                    world_axes[j, r, c] = 1.0 if r == c else 0.0
                else:
                    bones[j, r, 3] += above[r, c] * (joints[j, c] - joints[up, c])
                    world_axes[j, 0, r] += turning[r, c] * axes[j, 0, c]
                    world_axes[j, 1, r] += turning[r, c] * axes[j, 1, c]
                    world_axes[j, 2, r] += own[r, c] * axes[j, 2, c]
        bones[j, 3, 3] = 1
    return bones, world_axes
