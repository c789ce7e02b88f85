"""Building a performer's objects: first as the sensor saw them, then as a rigged mesh that plays the take."""

import json
import uuid

import bpy
import numpy as np

from ..engine.camera import transform
from ..engine.messages import Puppet, Surveyed
from . import modifiers
from .controls import apply_all
from .corrections import ROOT, TRACKED, play_action
from .native.armatures import add_weights, bone_bases, new_armature, pose_action
from .native.meshes import add_attribute, new_mesh, packed_image
from .performer import FORMAT_VERSION, attach, discard, editable, found_stage
from .sensor import add_sensor
from .shading import COLORS, performer_material, show_colors
from .sound import add_sound


def add_performer(context: bpy.types.Context, name: str, source: str, surveyed: Surveyed) -> bpy.types.Object:
    """At the origin, selected and active, with its sensor and its sound."""
    preview = surveyed.preview
    mesh = new_mesh(name, transform(surveyed.stage_from_world, preview.vertices), preview.faces)
    colors = np.column_stack([preview.colors / 255, np.ones(len(preview.colors))]).astype(np.float32)
    mesh.color_attributes.new(COLORS, "BYTE_COLOR", "POINT").data.foreach_set("color_srgb", colors.ravel())
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = COLORS
    mesh.materials.append(performer_material(name))
    performer, units = bpy.data.objects.new(name, mesh), context.scene.unit_settings
    performer.scale = [1 if units.system == "NONE" else 1 / units.scale_length] * 3

    settings = performer.vcap
    settings.role, settings.version, settings.source = "PERFORMER", FORMAT_VERSION, source
    settings.start_frame, settings.out_frame = context.scene.frame_start, len(surveyed.times) - 1
    settings.stage_from_world, settings.bake_name = surveyed.stage_from_world.ravel().tolist(), uuid.uuid4().hex
    settings.times = json.dumps(surveyed.times.tolist())

    editable(context.view_layer.active_layer_collection.collection).objects.link(performer)
    for item in list(context.view_layer.objects.selected):
        item.select_set(False)
    performer.select_set(True)
    context.view_layer.objects.active = performer
    apply_all(performer)
    add_sensor(performer, surveyed)
    if surveyed.sound is not None:
        add_sound(performer, context.scene, surveyed.sound.tobytes())
    show_colors("VERTEX")
    return performer


def apply_puppet(performer: bpy.types.Object, puppet: Puppet) -> None:
    """Replace the mesh and the armature. Whatever was attached to the old armature moves to the new one."""
    settings, old_mesh = performer.vcap, performer.data
    old_offsets, settings.offsets = settings.offsets, packed_image(f"{performer.name} Offsets", puppet.offsets)
    settings.offsets.colorspace_settings.is_data = True
    performer.data = _mesh(performer.name, puppet, old_mesh)
    add_weights(performer, puppet.names, puppet.bones, puppet.bone_weights)
    _rig(performer, puppet)
    apply_all(performer)
    discard(old_mesh, old_offsets)
    performer.data.name = performer.name
    show_colors("TEXTURE")


def _mesh(name: str, puppet: Puppet, old: bpy.types.Mesh) -> bpy.types.Mesh:
    mesh = new_mesh(name, puppet.vertices, puppet.faces, puppet.uvs)
    add_attribute(mesh, modifiers.SEEN, puppet.seen)
    for index in range(modifiers.TIES):
        add_attribute(
            mesh, modifiers.TIE.format(index), np.column_stack([puppet.nodes[:, index], puppet.node_weights[:, index]])
        )
    mesh.materials.append(performer_material(name, packed_image(f"{name} Texture", puppet.texture)))
    return mesh


def _rig(performer: bpy.types.Object, puppet: Puppet) -> None:
    name, old = f"{performer.name} Armature", performer.vcap.rig
    heads, tails = np.vstack([[0, 0, 0], puppet.heads]), np.vstack([[0, 0.2, 0], puppet.tails])
    rig = new_armature(name, [ROOT, *puppet.names], np.append(-1, puppet.parents + 1), heads, tails)
    rig["vcap_bones"] = puppet.names
    bases = bone_bases(rig, puppet.names, found_stage(performer) @ puppet.world_from_rest)
    motion = pose_action(f"{performer.name} Motion", rig, np.arange(len(puppet.world_from_rest)), bases)
    # The renderer follows rotations, and the hips' position.
    rig.lock_location = rig.lock_rotation = rig.lock_scale = [True] * 3
    for bone in rig.pose.bones:
        bone.lock_scale, bone.lock_location = [True] * 3, [bone.name != puppet.names[0]] * 3
        if bone.name == ROOT:
            bone.bone.use_deform, bone.bone.hide_select, bone.lock_rotation = False, True, [True] * 3
        else:
            play_action(bone, TRACKED, motion)
    if old:
        for child in old.children:
            kind, bone_name, inverse = child.parent_type, child.parent_bone, child.matrix_parent_inverse.copy()
            child.parent = rig
            child.parent_type, child.parent_bone, child.matrix_parent_inverse = kind, bone_name, inverse
        for collection in old.users_collection:
            collection.objects.unlink(old)
        old.user_remap(rig)
        bpy.data.batch_remove([old, old.data] if old.data.users == 1 else [old])
    attach(performer, rig, "RIG").name = name
