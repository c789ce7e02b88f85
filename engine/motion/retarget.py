"""One humanoid's motion on another's skeleton."""

from dataclasses import replace

import numpy as np

from ..geometry.mesh import unit
from .humanoid import Humanoid, Parts, limb_axes, parts_of
from .motion import Motion, affine
from .planting import plant_feet
from .roles import ARM, LEG, SIDES
from .rotations import FORWARD, UP, about, angle_between, between, from_vectors, inverse, nearest, rotate, swing

SHRUG = 0.16  # of an arm's rise, that its shoulder follows
FOREARM_TWIST = 0.6  # radians that a forearm follows a hand turned by a right angle
MOVING_COLLAR = np.radians(3)  # a collarbone that moves less than this was not captured


def retarget(source: Humanoid, target: Humanoid, frames: np.ndarray | None = None) -> Motion:
    """The source's motion, or these `frames` of it, on the target: at the target's size, on its floor, in its axes.

    The result has the target's End Sites as joints. Joints that the source has no match for keep their usual pose.
    """
    motion = source.motion if frames is None else source.motion.at(frames)
    world, known = motion.world_from_joints(), target.motion.world_from_joints()
    wanted, usual = _bones(source, world), _bones(target, known)
    skeleton = replace(target.motion, offsets=np.median(target.motion.translations, axis=0))

    # Each joint follows a bone, a mix of two, or its parent, and sits in that as it does in the target's own poses.
    turns = np.empty((len(motion), len(skeleton.names), 3, 3))
    roles, leaders = {joint: role for role, joint in target.joints.items()}, _leaders(target)
    for joint, parent in enumerate(skeleton.parents):
        if joint in roles:
            turns[:, joint] = wanted[roles[joint]] @ target.joint_from_bone[roles[joint]].T
            continue
        if joint in leaders or parent < 0:
            first, second, share = leaders.get(joint, ("Hips", "Hips", 0))
            now, then = between(wanted[first], wanted[second], share), between(usual[first], usual[second], share)
        else:
            now, then = turns[:, parent], known[:, parent, :3, :3]
        turns[:, joint] = now @ nearest((inverse(then) @ known[:, joint, :3, :3]).sum(axis=0))

    step = source.motion.frame_time * (1 if frames is None or len(frames) < 2 else frames[1] - frames[0])
    scale = target.leg / source.leg
    lift = (target.ankles - scale * source.ankles) * UP
    goals = {role: scale * point + lift for role, point in parts_of(world, source.joints)[1].items()}
    posed = plant_feet(target, replace(skeleton, frame_time=step), turns, goals)
    return replace(posed, offsets=target.motion.offsets).moved(affine(target.upright_from_file.T, np.zeros(3)))


def limb_error(source: Humanoid, result: Humanoid) -> float:
    """The mean angle, in degrees, between two motions' upper arms, forearms, thighs and shins."""

    def bones(body: Humanoid) -> np.ndarray:
        points = parts_of(body.motion.world_from_joints(), body.joints)[1]
        return np.diff([[points[side + bone] for bone in limb] for side in SIDES for limb in (ARM, LEG)], axis=1)

    return float(np.degrees(angle_between(bones(source), bones(result))).mean())


def _bones(body: Humanoid, world: np.ndarray) -> Parts:
    """Each bone's turn [T, 3, 3] from the T-pose, the collarbones' included."""
    turns, points = parts_of(world, body.joints)
    bones = {role: turns[role] @ axes for role, axes in body.joint_from_bone.items()}
    for side in SIDES:
        for limb in ARM, LEG:
            upper, lower, end = (side + bone for bone in limb)
            along, hinge = limb_axes(side, limb is ARM)
            # Position channels and twist joints can take a bone away from where its own joint points.
            first, second = unit(points[lower] - points[upper]), unit(points[end] - points[lower])
            bones[upper] = swing(bones[upper] @ along, first) @ bones[upper]
            bones[lower] = swing(bones[lower] @ along, second) @ bones[lower]
            if limb is ARM:
                # Rigs put the wrist's turn at the elbow, the wrist or neither. Skin wants it shared.
                hinged = swing(first, second) @ bones[upper]
                twist = (np.cross(hinged @ hinge, bones[end] @ hinge) * second).sum(axis=1, keepdims=True)
                bones[lower] = from_vectors(FOREARM_TWIST * twist * second) @ hinged

        chest, arm = bones["Spine2"], body.joints[f"{side}Arm"]
        rise = np.degrees(np.arcsin((inverse(chest) @ bones[f"{side}Arm"])[:, 1, 0].clip(-1, 1)))
        collar = rotate(inverse(chest), points[f"{side}Arm"] - world[:, body.motion.parents[arm], :3, 3])
        if np.linalg.norm(collar[0]) > 0.05 * body.leg and angle_between(collar, collar.mean(0)).max() > MOVING_COLLAR:
            own = swing(collar.mean(axis=0), collar) @ about(FORWARD, SHRUG * rise.mean())
        else:
            own = about(FORWARD, SHRUG * rise)
        bones[f"{side}Shoulder"] = chest @ own
    return bones


def _leaders(body: Humanoid) -> dict[int, tuple[str, str, float]]:
    """For the joints of the spine, the neck and the collarbones: the bones that they lie between, and how far along."""
    hips, chest = (body.motion.lineage(body.joints[role]) for role in ("Hips", "Spine2"))
    leaders = dict.fromkeys(hips, ("Hips", "Hips", 0.0))
    for first, second, above in ("Hips", "Spine2", hips), ("Spine2", "Head", chest):
        chain = [joint for joint in body.motion.lineage(body.joints[second])[::-1] if joint not in above]
        leaders |= {joint: (first, second, (index + 1) / len(chain)) for index, joint in enumerate(chain)}
    for side in SIDES:
        collar = [joint for joint in body.motion.lineage(body.joints[f"{side}Arm"]) if joint not in chest]
        leaders |= dict.fromkeys(collar, (f"{side}Shoulder", f"{side}Shoulder", 0.0))
    return leaders
