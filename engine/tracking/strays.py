"""Finding a lost limb without the pose model: depth that the rig leaves unexplained is where one belongs."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..body.rig import Posed, Rig
from ..body.skeleton import LIMBS, NAMES, Pose
from ..detection import keypoints
from .observation import Observation
from .pulls import Pulls
from .solver import Evidence, pose_equations

# Lengths are metres.
STRAY = 0.07  # from the rig, at which a sensed point is unexplained
LEAST_AREA = 0.003  # square metres of such points: half a hand
BEYOND = 0.25  # that fingers or toes reach past the last joint, with some to spare
AIM = 0.04  # to which a limb's end is aimed
# For each of LIMBS: its three joints, and the keypoints at the last two.
JOINTS = [
    [NAMES.index(side + name) for name in names]
    for side in ("Left", "Right")
    for names in (("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot"))
]
MARKS = [
    [keypoints.NAMES.index(f"{side}_{name}") for name in names]
    for side in ("left", "right")
    for names in (("elbow", "wrist"), ("knee", "ankle"))
]


def reaching(rig: Rig, seen: Observation, pose: Pose) -> list[Pose]:
    """The pose with one limb laid on the stray points, for each limb that can reach them."""
    posed, spacing = rig.pose(pose), 1.4 * rig.spacing
    cloud = seen.samples(spacing)[0][:, :3]
    strays = cloud[cKDTree(posed.points[: len(rig.normals)]).query(cloud, distance_upper_bound=STRAY)[0] > STRAY]
    poses = []
    for limb, joints, marks in zip(LIMBS, posed.joints[JOINTS], MARKS, strict=True):
        lengths = np.linalg.norm(np.diff(joints, axis=0), axis=1)
        away = np.linalg.norm(strays - joints[0], axis=1)
        near, away = strays[away < lengths.sum() + BEYOND], away[away < lengths.sum() + BEYOND]
        if len(near) * spacing**2 > LEAST_AREA:
            middle, end = np.abs(away - lengths[0]).argmin(), np.abs(away - lengths.sum()).argmin()
            sure = np.array([abs(away[middle] - lengths[0]) < AIM and middle != end, True])
            aims = _aims(len(rig.normals) + np.array(marks)[sure], near[[middle, end]][sure])
            poses.append(_moved_alone(rig, pose, limb[-9:], aims))
    return poses


def _aims(points: np.ndarray, targets: np.ndarray) -> Evidence:
    def evidence(posed: Posed, tolerance: float) -> Pulls:
        axes = np.tile(np.eye(3, dtype=np.float32), (len(points), 1))
        return Pulls(np.repeat(points, 3), axes / tolerance, (targets - posed.points[points]).ravel() / tolerance)

    return evidence


def _moved_alone(rig: Rig, pose: Pose, limb: np.ndarray, evidence: Evidence) -> Pose:
    for _ in range(8):
        equations, angles = pose_equations(rig, pose, evidence, AIM, None), pose.angles.copy()
        angles[limb] += np.linalg.solve(equations.matrix[np.ix_(6 + limb, 6 + limb)], equations.vector[6 + limb])
        pose = replace(pose, angles=angles)
    return pose
