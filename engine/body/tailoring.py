"""How one person bends unlike the template: where their joints are, and how far each joint's bend reaches.

A tailoring is a vector in standard deviations: a shift of each joint, then a few smooth changes of its skin weights.
"""

from dataclasses import replace

import numpy as np

from ..geometry.skinning import Binding
from .rig import Posed, Rig
from .skeleton import MOVED_BY, NAMES, PARENTS, Pose, Skeleton

JOINTS = len(NAMES) - 1  # the hips bend nothing
JOINT_SHIFT = 0.013  # metres
# Of the logarithm of a joint's share in the skin: everywhere, towards each side, and with the share itself.
REACH, LEAN, CRISPNESS = 0.7, 0.4, 0.3
CHANGES = 5
TAILORING = JOINTS * (3 + CHANGES)
GIRTHS = {"Spine": 0.13, "UpLeg": 0.09, "Shoulder": 0.1}  # metres from the joint to the skin, where it is not LIMB
LIMB = 0.055
_RADII = np.array([next((GIRTHS[key] for key in GIRTHS if key in name), LIMB) for name in NAMES[1:]], np.float32)


def tailored(rig: Rig, tailoring: np.ndarray) -> Rig:
    bones = rig.skeleton.articulate(Pose.at_origin(rig.rest_angles))[0]
    shifts, joints = np.vstack([np.zeros(3), JOINT_SHIFT * tailoring[: 3 * JOINTS].reshape(-1, 3)]), rig.skeleton.joints
    moves = np.zeros_like(joints)
    for joint, parent in enumerate(PARENTS[1:], 1):
        moves[joint] = moves[parent] + (shifts[joint] - shifts[parent]) @ bones[parent, :3, :3]
    binding = reweighted(rig, rig.points, rig.binding, tailoring)
    return replace(rig, skeleton=Skeleton(joints + moves, rig.skeleton.axes), binding=binding)


def reweighted(rig: Rig, points: np.ndarray, binding: Binding, tailoring: np.ndarray) -> Binding:
    """The skin weights of any points at rest."""
    shares = binding.blend(MOVED_BY[:, 1:])
    rows, joints = np.nonzero((shares > 1e-5) & (shares < 1 - 1e-5))  # other joints change all of a point's bones alike
    by_joint, amounts = np.zeros_like(shares), tailoring[3 * JOINTS :].reshape(JOINTS, -1).astype(np.float32)
    changed = _changes(rig, points.take(rows, axis=0), joints, shares[rows, joints])
    by_joint[rows, joints] = np.einsum("mk,mk->m", changed, amounts.take(joints, axis=0))
    by_bone = np.take_along_axis(by_joint @ MOVED_BY[:, 1:].T.astype(np.float32), binding.indices, axis=1)
    weights = binding.weights * np.exp(by_bone - by_bone[:, :1])
    return Binding(binding.indices, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))


def changes(rig: Rig) -> np.ndarray:
    """[N, JOINTS, CHANGES]: what each standard deviation adds to the logarithm of each joint's share in each point."""
    return _changes(rig, rig.points[:, None], np.arange(JOINTS), rig.binding.blend(MOVED_BY[:, 1:]))


def _changes(rig: Rig, points: np.ndarray, joints: np.ndarray, shares: np.ndarray) -> np.ndarray:
    places = rig.skeleton.articulate(Pose.at_origin(rig.rest_angles))[0][1:, :3, 3].astype(np.float32)
    sides = ((points - places.take(joints, axis=0)) / _RADII[joints, None]).clip(-1.5, 1.5)
    shares = shares.clip(0.02, 0.98)[..., None]
    return np.concatenate([np.full_like(shares, REACH), LEAN * sides, CRISPNESS * np.log(shares / (1 - shares))], -1)


def tailoring_jacobian(
    rig: Rig, changed: np.ndarray, posed: Posed, points: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """[R, TAILORING]: how far the rig's `points` [R] move along `directions`. `changed` is from `changes`."""
    binding, rotations = rig.binding[points], posed.world_from_rest[:, :3, :3].astype(np.float32)
    turns = (rotations[PARENTS[1:]] - rotations[1:]).transpose(1, 0, 2).reshape(3, -1)
    turned = (directions @ turns).reshape(-1, JOINTS, 3)
    by_joints = JOINT_SHIFT * binding.blend(MOVED_BY[:, 1:])[..., None] * turned

    by_bone = np.einsum("rka,ra->rk", rig.creases(posed, points), directions) * binding.weights
    by_weights = np.einsum("rk,rkj->rj", by_bone, MOVED_BY[:, 1:].astype(np.float32)[binding.indices])
    by_changes = by_weights[..., None] * changed[points]
    return np.hstack([by_joints.reshape(-1, 3 * JOINTS), by_changes.reshape(-1, CHANGES * JOINTS)])
