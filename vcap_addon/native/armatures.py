"""Armatures, their skin weights, and their motion."""

import bpy
import numpy as np
from mathutils import Matrix

from .curves import add_keys, new_action

WEIGHT_LEVELS = 1023  # Blender takes a vertex group's weights one value at a time, so they are rounded to few


def new_armature(
    name: str, names: list[str], parents: np.ndarray, heads: np.ndarray, tails: np.ndarray
) -> bpy.types.Object:
    """Bones from `heads` to `tails` [J, 3], with parents first and -1 for none. The object is in no collection."""
    rig = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    objects, collection = bpy.context.view_layer.objects, bpy.context.scene.collection
    active, selected = objects.active, list(objects.selected)
    collection.objects.link(rig)
    for item in selected:  # or they would enter Edit Mode too
        item.select_set(False)
    objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for label, parent, head, tail in zip(names, parents, heads.tolist(), tails.tolist(), strict=True):
        bone = rig.data.edit_bones.new(label)
        bone.head, bone.tail, bone.parent = head, tail, rig.data.edit_bones[names[parent]] if parent >= 0 else None
    bpy.ops.object.mode_set(mode="OBJECT")
    collection.objects.unlink(rig)
    objects.active = active
    for item in selected:
        item.select_set(True)
    rig.data.display_type, rig.show_in_front = "STICK", True
    return rig


def add_weights(item: bpy.types.Object, names: list[str], bones: np.ndarray, weights: np.ndarray) -> None:
    """A vertex group for each name, from each vertex's bones [V, K] and their weights [V, K]."""
    groups = [item.vertex_groups.new(name=name) for name in names]
    keys = (bones.astype(int) * (WEIGHT_LEVELS + 1) + np.rint(weights * WEIGHT_LEVELS).astype(int)).ravel()
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    for key, vertices in zip(distinct.tolist(), np.split(order // bones.shape[1], starts[1:]), strict=True):
        bone, level = divmod(key, WEIGHT_LEVELS + 1)
        if level:
            groups[bone].add(vertices.tolist(), level / WEIGHT_LEVELS, "REPLACE")


def pose_action(name: str, rig: bpy.types.Object, times: np.ndarray, poses: dict[str, np.ndarray]) -> bpy.types.Action:
    """An action from bones' `matrix_basis` [T, 4, 4], by their names. It is not assigned."""
    action = new_action(name)
    for bone, bases in poses.items():
        key_bone(action, rig.pose.bones[bone], times, bases)
    return action


def key_bone(action: bpy.types.Action, bone: bpy.types.PoseBone, times: np.ndarray, bases: np.ndarray) -> None:
    turns = np.array([Matrix(basis).to_quaternion() for basis in bases.tolist()])
    turns[1:] *= np.cumprod(np.where((turns[1:] * turns[:-1]).sum(axis=1) < 0, -1, 1))[:, None]  # the short way round
    add_keys(action, bone.path_from_id("rotation_quaternion"), times, turns)
    if np.abs(bases[:, :3, 3]).max() > 1e-5:
        add_keys(action, bone.path_from_id("location"), times, bases[:, :3, 3])


def bone_bases(rig: bpy.types.Object, names: list[str], posed_from_rest: np.ndarray) -> dict[str, np.ndarray]:
    """Each named bone's `matrix_basis` [T, 4, 4], from the transforms [T, J, 4, 4] that skin the mesh."""
    bases = {}
    for index, name in enumerate(names):
        bone, moved = rig.data.bones[name], posed_from_rest[:, index]
        if bone.parent and bone.parent.name in names:
            moved = np.linalg.inv(posed_from_rest[:, names.index(bone.parent.name)]) @ moved
        rest = np.array(bone.matrix_local)
        bases[name] = np.linalg.inv(rest) @ moved @ rest
    return bases
