"""The armature's two layers: the tracked motion, and the user's corrections to it.

Both are actions in the take's frames, played by constraints. A bone's own transform is therefore free for posing. When
the frame changes, that pose joins the corrections, and so stays with its frame of the take however that is retimed.
"""

import json

import bpy
import numpy as np
from mathutils import Matrix, Quaternion

from .animation import keyed_curves, remove_curves
from .native.armatures import key_bone
from .native.curves import curves_of, drive, new_action, use_action
from .performer import discard, part, times_of
from .timing import FRAME, POSE, variable

ROOT = "Root"  # the bone that holds the floor's correction
TRACKED, CORRECTED = "Tracked", "Corrected"  # constraints
UNMOVED = 2e-4  # radians and metres


def play_action(bone: bpy.types.PoseBone, name: str, action: bpy.types.Action) -> None:
    constraint = bone.constraints.new("ACTION")
    constraint.name, constraint.use_eval_time, constraint.mix_mode = name, True, "BEFORE_FULL"
    use_action(constraint, action)
    bone.constraints.move(len(bone.constraints) - 1, 0)


def apply_corrections(performer: bpy.types.Object) -> None:
    """Rebuild the corrections' action from the stored ones, and run both layers by the performer's clock."""
    rig, last = part(performer, "rig"), max(len(times_of(performer)) - 1, 1)
    if rig is None:
        return
    stored, fade, old = json.loads(performer.vcap.corrections), performer.vcap.fade, set()
    action = new_action(f"{performer.name} Corrections")
    for bone in rig.pose.bones:
        if constraint := bone.constraints.get(CORRECTED):
            old.add(constraint.action)
            constraint.driver_remove("eval_time")
            bone.constraints.remove(constraint)
        if keys := {int(frame): basis for frame, basis in stored.get(bone.name, {}).items()}:
            ends = [frame + way * fade for frame in keys for way in (-1, 1)]
            keys |= {end: np.eye(4) for end in ends if all(abs(end - frame) >= fade for frame in keys)}
            key_bone(action, bone, np.array(sorted(keys)), np.array([keys[frame] for frame in sorted(keys)]))
            play_action(bone, CORRECTED, action)
        for constraint in filter(None, map(bone.constraints.get, (TRACKED, CORRECTED))):
            constraint.frame_start, constraint.frame_end = 0, last
            drive(constraint, "eval_time", f"at/{last}", at=variable(performer, POSE))
    discard(action, *old)


def keep_pose(performer: bpy.types.Object, graph: bpy.types.Depsgraph) -> None:
    """Turn what the user has posed into a correction of the frame that `graph` last evaluated.

    A bone with a driver, or with keys on several frames, is being animated, and is left as it is.
    """
    rig = part(performer, "rig")
    if rig is None or rig.library or (rig.animation_data and rig.animation_data.nla_tracks):
        return
    animated = [curve for curve in keyed_curves(rig) if len(curve.keyframe_points) > 1]
    animated += (
        [curve for curve in rig.animation_data.drivers if "constraints[" not in curve.data_path]
        if rig.animation_data
        else []
    )
    posed = [
        bone
        for bone in rig.pose.bones
        if TRACKED in bone.constraints
        and _moves(np.array(bone.matrix_basis))
        and not any(curve.data_path.startswith(bone.path_from_id()) for curve in animated)
    ]
    if posed:
        frame, stored = performer.evaluated_get(graph)[FRAME], json.loads(performer.vcap.corrections)
        for bone in posed:
            location, rotation, _ = (_played(bone, CORRECTED, frame) @ bone.matrix_basis).decompose()
            stored.setdefault(bone.name, {})[str(frame)] = np.array(
                Matrix.LocRotScale(location, rotation, None)
            ).tolist()
            remove_curves(
                rig, [curve for curve in keyed_curves(rig) if curve.data_path.startswith(bone.path_from_id())]
            )
            bone.matrix_basis = Matrix()
        performer.vcap.corrections = json.dumps(stored)
        apply_corrections(performer)


def corrected_frames(performer: bpy.types.Object) -> list[int]:
    return sorted({int(frame) for frames in json.loads(performer.vcap.corrections).values() for frame in frames})


def clear_corrections(performer: bpy.types.Object, frames: list[int]) -> None:
    stored = json.loads(performer.vcap.corrections)
    kept = {
        bone: {frame: each for frame, each in keys.items() if int(frame) not in frames} for bone, keys in stored.items()
    }
    performer.vcap.corrections = json.dumps(kept)
    apply_corrections(performer)


def correction_of(performer: bpy.types.Object, graph: bpy.types.Depsgraph) -> np.ndarray | None:
    """How the evaluated armature differs from the tracked pose, by whatever means, as `View.correction` has it."""
    rig = part(performer, "rig")
    if rig is None:
        return None
    frame, posed, moves = performer.evaluated_get(graph)[POSE], rig.evaluated_get(graph).pose.bones, []
    for name in rig["vcap_bones"]:
        bone = rig.pose.bones.get(name)
        if bone is None or bone.parent is None or TRACKED not in bone.constraints:
            moves.append(np.eye(4))
            continue
        rest = bone.bone.matrix_local
        basis = (
            rest.inverted()
            @ bone.parent.bone.matrix_local
            @ posed[name].parent.matrix.inverted_safe()
            @ posed[name].matrix
        )
        axes = rest.to_3x3().to_4x4()
        moves.append(np.array(axes @ _played(bone, TRACKED, frame).inverted() @ basis @ axes.inverted()))
    return np.array(moves) if _moves(np.array(moves)) else None


def _moves(matrices: np.ndarray) -> bool:
    return bool(np.abs(matrices - np.eye(4)).max() > UNMOVED)


def _played(bone: bpy.types.PoseBone, layer: str, frame: float) -> Matrix:
    constraint = bone.constraints.get(layer)
    if not (constraint and constraint.action):
        return Matrix()

    def values(name: str, count: int) -> list[float]:
        curves = (curves_of(constraint.action).find(bone.path_from_id(name), index=index) for index in range(count))
        return [curve.evaluate(frame) if curve else 0 for curve in curves]

    return Matrix.LocRotScale(values("location", 3), Quaternion(values("rotation_quaternion", 4)).normalized(), None)
