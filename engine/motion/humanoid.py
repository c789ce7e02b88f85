"""A motion understood as a person's: which way is up, where the floor is, and how each joint sits in its bone.

Upright axes have Y up. A bone's turn in them is from a T-pose with straight legs and palms down, facing +Z.
"""

from dataclasses import dataclass

import numpy as np

from ..errors import VCapError
from ..geometry.mesh import unit
from .joints import find_joints, with_tips
from .motion import Motion, affine
from .roles import ARM, AXIS_NAMES, LEG, SIDES, TRUNK
from .rotations import FORWARD, UP, X, about, angle_between, basis, swing, to_up, to_vectors

MEASURED_FRAMES = 200  # spread over the motion, to measure its skeleton from
PLANTED = 30  # percent of the time, at least, that a foot is flat on the floor
SPINE_LEAN = 5.0  # degrees that the line from hips to shoulders leans back in an upright body
STRAIGHT = np.radians(25)  # a limb that bends no more than this shows no hinge
DISAGREEMENT = np.radians(35)  # between a standing pose and the motion, past which one of them misleads
AXES = np.vstack([np.eye(3), -np.eye(3)])

Parts = dict[str, np.ndarray]  # something for each of ROLES


@dataclass(frozen=True)
class Humanoid:
    motion: Motion  # `with_tips`, in upright axes; a leading T-pose is replaced by the frame after it
    joints: dict[str, int]
    upright_from_file: np.ndarray  # [3, 3]
    joint_from_bone: Parts  # [3, 3]
    leg: float  # its length, in the file's units
    ankles: float  # their height when it stands


def understand(
    motion: Motion, name: object, chosen: dict[str, str] | None = None, up: np.ndarray | None = None
) -> Humanoid:
    """`name` is for messages. `chosen` is a joint map, and `up` a direction that overrides the guess."""
    motion = with_tips(motion)
    joints = find_joints(motion, name, chosen)
    references = [motion.at_rest()]
    if _leads_with_a_reference(motion, joints):
        references.insert(0, motion[:1])
        motion = motion[np.maximum(np.arange(len(motion)), 1)]
    standing = [parts for each in references if _stands((parts := parts_of(each.world_from_joints(), joints))[1]).all()]
    samples = motion.spread(MEASURED_FRAMES).world_from_joints()
    points = parts_of(samples, joints)[1]
    leg, trunk = leg_length(points), np.linalg.norm(_trunk(points), axis=1).mean()
    if not leg > 0 or (not standing and _stands(points).mean() < 0.25 and trunk > 0.85 * leg):
        raise VCapError(f"{name} is not a humanoid: it has the build of a four-legged animal. Choose a human motion.")

    up = _find_up(points, leg, standing[-1][1] if standing else None) if up is None else up
    upright = affine(to_up(up), np.zeros(3))
    turns, points = parts_of(upright @ samples, joints)
    axes = measure_axes(turns, points)
    for reference in standing:
        stated = _stated_axes(*reference)
        if _apart(stated["Hips"], axes["Hips"]) < DISAGREEMENT:
            axes = _reconciled(axes, stated, turns, points)
            break
    lowest = np.percentile(np.min([point[:, 1] for point in points.values()], axis=0), 10)
    ankles = np.percentile(np.minimum(points["LeftFoot"], points["RightFoot"])[:, 1], PLANTED / 2)
    return Humanoid(motion.moved(upright), joints, upright[:3, :3], axes, leg, min(ankles, lowest + 0.1 * leg))


def axis(name: str) -> np.ndarray:
    """The direction [3] of one of AXIS_NAMES."""
    return AXES[AXIS_NAMES.index(name)]


def parts_of(world_from_joints: np.ndarray, joints: dict[str, int]) -> tuple[Parts, Parts]:
    """The turns [T, 3, 3] and the points [T, 3]."""
    turns = {role: world_from_joints[:, joint, :3, :3] for role, joint in joints.items()}
    return turns, {role: world_from_joints[:, joint, :3, 3] for role, joint in joints.items()}


def middle(points: Parts, bone: str) -> np.ndarray:
    return (points["Left" + bone] + points["Right" + bone]) / 2


def leg_length(points: Parts) -> float:
    bones = np.diff([[points[side + bone] for bone in LEG] for side in SIDES], axis=1)
    return float(np.median(np.linalg.norm(bones, axis=-1).sum(axis=1), axis=1).mean())


def limb_axes(side: str, is_arm: bool) -> tuple[np.ndarray, np.ndarray]:
    """A limb's direction in the T-pose, and the axis that it bends about: elbows forwards, knees backwards."""
    along = SIDES[side] * X if is_arm else -UP
    return along, np.cross(along, FORWARD if is_arm else -FORWARD)


def measure_axes(turns: Parts, points: Parts) -> Parts:
    """For each bone, the rotation from its T-pose to its joint's frame, from the motion alone, in upright axes."""
    hips_left, chest_left = points["LeftUpLeg"] - points["RightUpLeg"], points["LeftArm"] - points["RightArm"]
    axes = {
        bone: basis(_mean(turns[bone], left), _mean(turns[bone], _trunk(points))) @ about(X, SPINE_LEAN)
        for bone, left in zip(TRUNK, (hips_left, chest_left, chest_left), strict=True)
    }
    for side in SIDES:
        for limb in ARM, LEG:
            upper, lower, end = (side + bone for bone in limb)
            first, second = _directions(points, side, limb)
            along, hinge = limb_axes(side, limb is ARM)
            # A limb that never bends has no hinge to measure, and takes the torso's.
            bend = np.cross(first, second) + 0.01 * turns["Hips"] @ axes["Hips"] @ hinge
            for bone, direction in (upper, first), (lower, second), (end, second):
                measured = basis(_mean(turns[bone], direction), _mean(turns[bone], bend))
                axes[bone] = measured @ basis(along, hinge).T
        axes[f"{side}Foot"] = _flat_foot(side, turns, points, axes)
    return axes


def _mean(turns: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """World vectors [T, 3], averaged in a joint's frame."""
    return np.einsum("tij,ti->j", turns, vectors) / len(turns)


def _trunk(points: Parts) -> np.ndarray:
    return middle(points, "Arm") - middle(points, "UpLeg")


def _directions(points: Parts, side: str, limb: tuple[str, ...]) -> np.ndarray:
    """[2, T, 3], along the limb's two bones."""
    return unit(np.diff([points[side + bone] for bone in limb], axis=0))


def _apart(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.linalg.norm(to_vectors(first.T @ second)))


def _flat_foot(side: str, turns: Parts, points: Parts, axes: Parts) -> np.ndarray:
    foot, shin = f"{side}Foot", f"{side}Leg"
    planted = points[foot][:, 1] <= np.percentile(points[foot][:, 1], PLANTED)
    across = (turns[shin] @ axes[shin] @ X)[planted]
    up = _mean(turns[foot][planted], np.broadcast_to(UP, across.shape))
    return basis(up, _mean(turns[foot][planted], across)) @ basis(UP, X).T


def _stands(points: Parts) -> np.ndarray:
    """[T]: whether the legs are straight below the trunk, in any axes."""
    legs = np.concatenate([_directions(points, side, LEG) for side in SIDES])
    return (angle_between(-legs, _trunk(points)) < np.radians(35)).all(axis=0)


def _leads_with_a_reference(motion: Motion, joints: dict[str, int]) -> bool:
    """Whether the first frame is a T-pose or the rest pose, from which the motion jumps to its real start."""
    if len(motion) < 3:
        return False
    points = parts_of(motion[:8].world_from_joints(), joints)[1]
    moves = np.linalg.norm(np.diff(list(points.values()), axis=1), axis=2).max(axis=0)
    arms = np.concatenate([sign * _directions(points, side, ARM)[:, 0] for side, sign in SIDES.items()])
    is_spread = (angle_between(arms, (points["LeftArm"] - points["RightArm"])[0]) < np.radians(60)).all()
    is_zero = np.abs(motion.rotations[0, 1:, :3]).max() < 0.01
    return bool((is_spread or is_zero) and moves[0] > max(4 * moves[1:].max(), 0.1 * leg_length(points)))


def _find_up(points: Parts, leg: float, rest: Parts | None) -> np.ndarray:
    """The axis along which the body rises. For one that lies or tumbles, its rest pose and the floor at zero decide."""
    rises = AXES @ unit(points["Head"] - middle(points, "Foot")).mean(axis=0)
    rests = 0.5 * (AXES @ UP > 0) if rest is None else AXES @ unit(_trunk(rest))[0] > 0.8
    lowest = (np.array(list(points.values())) @ AXES.T).min(axis=0) / leg
    grounded = ((lowest > -0.04) & (lowest < 0.18)).mean(axis=0)
    return AXES[(rises + 0.55 * (grounded + rests + rests * grounded**2)).argmax()]


def _stated_axes(turns: Parts, points: Parts) -> Parts:
    """Like `measure_axes`, from one standing pose in any axes."""

    def snapped(direction: np.ndarray) -> np.ndarray:
        exact = AXES[(AXES @ direction).argmax()]
        return exact if angle_between(exact, direction) < np.radians(10) else direction

    left = points["LeftArm"] + points["LeftUpLeg"] - points["RightArm"] - points["RightUpLeg"]
    body = basis(snapped(left[0]), snapped((middle(points, "Arm") - middle(points, "Foot"))[0]))
    bones = dict.fromkeys(TRUNK, body)
    for side in SIDES:
        for limb in ARM, LEG:
            first, second = _directions(points, side, limb)[:, 0]
            upper = swing(body @ limb_axes(side, limb is ARM)[0], first) @ body
            lower = swing(first, second) @ upper
            bones |= dict(zip((side + bone for bone in limb), (upper, lower, lower if limb is ARM else body)))
    return {role: turns[role][0].T @ bone for role, bone in bones.items()}


def _reconciled(measured: Parts, stated: Parts, turns: Parts, points: Parts) -> Parts:
    """The standing pose knows a level head and straight wrists. The motion knows the hinges and the soles."""
    axes = dict(stated)
    soles = {side: np.percentile(points[f"{side}Foot"][:, 1], PLANTED) / leg_length(points) for side in SIDES}
    for side in SIDES:
        for limb in ARM, LEG:
            if angle_between(*_directions(points, side, limb)).max() > STRAIGHT:
                axes |= {side + bone: measured[side + bone] for bone in limb[:2]}
        flat = _flat_foot(side, turns, points, axes)
        is_set_down = soles[side] < min(soles.values()) + 0.04
        if is_set_down and angle_between(flat @ UP, stated[f"{side}Foot"] @ UP) < DISAGREEMENT:
            axes[f"{side}Foot"] = swing(stated[f"{side}Foot"] @ UP, flat @ UP) @ stated[f"{side}Foot"]
    return axes
