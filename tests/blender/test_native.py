"""Arrays become Blender's own data."""

import bpy
import numpy as np
from mathutils import Matrix

from vcap.vcap_addon.native.armatures import add_weights, bone_bases, new_armature, pose_action
from vcap.vcap_addon.native.curves import use_action
from vcap.vcap_addon.native.meshes import new_mesh


def test_an_armature_skins_as_the_transforms_say(scene, add_object):
    names, vertices = ["Upper", "Lower"], np.array([[0.1, 0, 0.5], [0, 0.1, 1], [0.1, 0.1, 1.5]])
    rig = new_armature("Rig", names, np.array([-1, 0]), np.eye(3)[[2, 2]] * [[0], [1]], np.eye(3)[[2, 2]] * [[1], [2]])
    scene.collection.objects.link(rig)
    item, weights = add_object("Skin", new_mesh("Skin", vertices, np.array([[0, 1, 2]]))), [[1, 0], [0.3, 0.7], [0, 1]]
    add_weights(item, names, np.array([[0, 1]] * 3), np.array(weights))
    item.modifiers.new("Armature", "ARMATURE").object = rig
    moves = np.array([[Matrix.Translation((1, 2, 3)) @ Matrix.Rotation(1, 4, "Y"), Matrix.Rotation(-2, 4, "X")]])
    use_action(rig.animation_data_create(), pose_action("Move", rig, np.array([2]), bone_bases(rig, names, moves)))
    scene.frame_set(2)
    posed = [vertex.co for vertex in item.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices]
    expected = np.einsum("vj,jab,vb->va", weights, moves[0, :, :3], np.column_stack([vertices, np.ones(3)]))
    np.testing.assert_allclose(posed, expected, atol=0.003)
