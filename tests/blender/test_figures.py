"""Shape models and figures in Blender, and their exports read back by Blender's own importers."""

import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
import pytest
from mathutils.kdtree import KDTree

from vcap.vcap_addon.command import execute


def gap(points, others):
    """The mean distance to the nearest of the others, for meshes whose vertices are in another order."""
    tree = KDTree(len(others))
    for index, point in enumerate(others):
        tree.insert(point, index)
    tree.balance()
    return np.mean([tree.find(point)[2] for point in points])


@pytest.fixture(scope="module")
def walk_file(tmp_path_factory):
    """Made by the engine's Python, which this one may not be."""
    folder, engine = tmp_path_factory.mktemp("walker"), os.environ.get("VCAP_PYTHON") or sys.executable
    subprocess.run([engine, Path(__file__).parents[1] / "walker.py", folder], check=True)
    return folder / "walk.bvh"


@pytest.fixture
def model_file(walk_file):
    return walk_file.with_name("walker.shape")


def add_figure(path, **options):
    assert bpy.ops.vcap.import_motions(filepath=str(path), **options) == {"FINISHED"}
    return bpy.context.view_layer.objects.active


@pytest.fixture
def figure(scene, model_file, walk_file):
    """The textured model, walking at 30 frames a second."""
    scene.render.fps = 30
    assert bpy.ops.vcap.load_shape(filepath=str(model_file)) == {"FINISHED"}
    return add_figure(walk_file)


@pytest.fixture
def armature(scene, walk_file):
    """The walk as Blender's own importer makes it, in metres."""
    scene.render.fps, scene.frame_end = 30, 61
    bpy.ops.import_anim.bvh(filepath=str(walk_file), global_scale=0.01)
    return bpy.context.view_layer.objects.active


def test_a_bvh_plays_upright_by_the_scenes_clock(scene, walk_file, posed):
    scene.render.fps = 15
    figure = add_figure(walk_file)
    first, last = posed(figure, 1), posed(figure, 31)
    assert scene.frame_end == 31
    assert (first[:, 2].min(), first[:, 2].max()) == pytest.approx((0, 1.66), abs=0.04)
    assert (last - first).mean(axis=0) == pytest.approx([0, -1.5, 0], abs=0.1)


def test_a_figure_takes_motion_blur(scene, walk_file, add_camera, f12):
    add_figure(walk_file).rotation_euler.z = np.pi / 2
    scene.camera, scene.render.engine, scene.render.film_transparent = add_camera(), "CYCLES", True
    scene.cycles.samples, scene.cycles.use_denoising, scene.render.motion_blur_shutter = 16, False, 4
    partly_covered = []
    for scene.render.use_motion_blur in False, True:
        partly_covered.append((np.abs(f12(8)[..., 3] - 128) < 100).sum())
    assert partly_covered[1] > 1.5 * partly_covered[0] > 0


def test_a_crowd_shares_one_mesh_and_skips_a_bad_file(scene, walk_file, tmp_path, posed):
    for name in "a.bvh", "b.BVH":
        shutil.copy(walk_file, tmp_path / name)
    (tmp_path / "cut.bvh").write_bytes(walk_file.read_bytes()[:9000])
    scene.render.fps, scene.frame_end = 30, 200
    files = [{"name": name} for name in ("a.bvh", "cut.bvh", "b.BVH")]
    bpy.ops.vcap.import_motions(directory=str(tmp_path), files=files, loop=True, in_place=True, stagger=4, spacing=2)
    a, b = scene.objects
    assert (a.name, b.name, a.data == b.data, scene.frame_end) == ("a", "b", True, 200)
    assert np.abs(posed(b, 150) - posed(a, 158) - [2, 0, 0]).max() < 0.01
    assert np.abs(posed(a, 200) - posed(a, 199)).max() > 0.02
    a.vcap_shape.offset = -8
    assert np.abs(posed(b, 150) - posed(a, 150) - [2, 0, 0]).max() < 0.01
    with pytest.raises(RuntimeError, match=r"cut\.bvh is not valid BVH: line \d+"):
        add_figure(tmp_path / "cut.bvh")


def test_an_armature_drives_as_its_file_does_and_again_after_a_constraint(armature, walk_file, posed, add_object):
    from_file = add_figure(walk_file)
    armature.location, bpy.context.view_layer.objects.active = (3, 0, 0), armature
    assert bpy.ops.vcap.follow_armature() == {"FINISHED"}
    figure = bpy.context.view_layer.objects.active
    before = posed(figure, 20)
    assert np.abs(before - posed(from_file, 20) - [3, 0, 0]).max() < 0.005
    reach = armature.pose.bones["L_uparm"].constraints.new("DAMPED_TRACK")
    reach.target = add_object("Sky", location=(3, 0, 100))
    assert bpy.ops.vcap.regenerate() == {"FINISHED"}
    assert posed(figure, 20)[:, 2].max() > before[:, 2].max() + 0.1


def test_an_fbx_import_played_from_the_nla_drives_the_same(armature, walk_file, posed, tmp_path):
    bpy.ops.export_scene.fbx(
        filepath=str(tmp_path / "a.fbx"),
        bake_anim_use_all_actions=False,
        bake_anim_use_nla_strips=False,
        bake_anim_simplify_factor=0,
    )
    bpy.data.objects.remove(armature)
    bpy.ops.import_scene.fbx(filepath=str(tmp_path / "a.fbx"), anim_offset=0)
    rig = bpy.context.view_layer.objects.active = bpy.context.scene.objects[0]
    rig.animation_data.nla_tracks.new().strips.new("Walk", 1, rig.animation_data.action)
    rig.animation_data.action = None
    bpy.ops.vcap.follow_armature()
    figure = bpy.context.view_layer.objects.active
    assert np.linalg.norm(posed(figure, 20) - posed(add_figure(walk_file), 20), axis=1).mean() < 0.01


def test_a_motion_is_edited_on_an_armature_of_its_own(figure, posed):
    figure.location, figure.rotation_euler.z, figure.vcap_shape.offset = (1, 2, 0), 1, 3
    before = posed(figure, 12)
    assert bpy.ops.vcap.edit_motion() == {"FINISHED"}
    assert np.abs(posed(figure, 12) - before).max() < 0.001
    figure.vcap_shape.armature.location.z = 0.5
    bpy.ops.vcap.regenerate()
    assert np.abs(posed(figure, 12) - before - [0, 0, 0.5]).max() < 0.001


def test_a_corrected_map_is_followed_saved_and_loaded(figure, walk_file, posed, tmp_path):
    roles, before = figure.vcap_shape.roles, posed(figure, 5)
    assert roles["LeftArm"].joint == "L_uparm"
    roles["LeftArm"].joint = "L_collar"
    bpy.ops.vcap.regenerate()
    bpy.ops.vcap.save_joint_map(filepath=str(tmp_path / "map.json"))
    assert np.abs(posed(figure, 5) - before).max() > 0.05
    assert np.abs(posed(add_figure(walk_file, joint_map=str(tmp_path / "map.json")), 5) - posed(figure, 5)).max() < 1e-5


def test_a_saved_scene_moves_and_plays_without_the_add_on(figure, walk_file, posed, tmp_path):
    import vcap

    (tmp_path / "here").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "here/shot.blend"))
    figure.vcap_shape.bvh = "//walk.bvh"
    shutil.copy(walk_file, tmp_path / "here")
    bpy.ops.vcap.regenerate()
    bpy.ops.wm.save_mainfile()
    before = posed(figure, 20)
    assert len(list((tmp_path / "here").rglob("*.pc2"))) == 1
    (tmp_path / "here").rename(tmp_path / "there")
    vcap.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "there/shot.blend"))
    assert np.array_equal(posed(bpy.data.objects["walk"], 20), before)
    assert bpy.data.images[0].size[0] == 256
    vcap.register()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "elsewhere.blend"))
    shutil.rmtree(tmp_path / "there/shot_vcap")
    assert np.array_equal(posed(bpy.data.objects["walk"], 20), before)
    assert bpy.ops.vcap.regenerate() == {"FINISHED"}


@pytest.mark.parametrize("suffix", ["abc", "usdc", "glb", "pc2"])
def test_an_export_is_imported_again(figure, posed, tmp_path, suffix):
    if suffix in ("abc", "usdc") and not (bpy.app.build_options.alembic and bpy.app.build_options.usd):
        pytest.skip("needs a Blender with Alembic and USD")
    expected, path = posed(figure, 20), tmp_path / f"out.{suffix}"
    assert bpy.ops.vcap.export_figures(filepath=str(path), morphs=4) == {"FINISHED"}
    bpy.data.batch_remove([figure, *bpy.data.images, *bpy.data.materials])
    if suffix == "pc2":
        bpy.ops.wm.obj_import(filepath=f"{path}.obj")
        cache = bpy.context.scene.objects[0].modifiers.new("Cache", "MESH_CACHE")
        cache.cache_format, cache.filepath, cache.frame_start = "PC2", str(path), 1
    else:
        {"abc": bpy.ops.wm.alembic_import, "usdc": bpy.ops.wm.usd_import, "glb": bpy.ops.import_scene.gltf}[suffix](
            filepath=str(path)
        )
    (mesh,) = (
        item
        for item in bpy.context.scene.objects
        if item.type == "MESH" and item.data.uv_layers and "Ico" not in item.name
    )
    assert gap(posed(mesh, 19 if suffix == "glb" else 20), expected) < 3e-4
    assert suffix == "abc" or bpy.data.images[0].size[0] == 256


def test_a_glb_has_a_named_clip_for_each_motion_within_its_budget(scene, model_file, walk_file, tmp_path):
    for name in "Stroll.bvh", "march on.bvh":
        shutil.copy(walk_file, tmp_path / name)
    options = ["--model", str(model_file), "--format", "glb", "--triangles", "1000"]
    assert execute(["shape", str(tmp_path), "-o", str(tmp_path / "out"), *options]) == 0
    data = (tmp_path / "out/motions.glb").read_bytes()
    tree = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
    assert [clip["name"] for clip in tree["animations"]] == ["Stroll", "march on"]
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "out/motions.glb"))
    mesh = bpy.data.objects["Performer"].data
    assert 800 < len(mesh.polygons) <= 1000
    assert {round(sum(group.weight for group in vertex.groups), 4) for vertex in mesh.vertices} == {1}
    assert max(len(vertex.groups) for vertex in mesh.vertices) == 4


def test_the_command_converts_what_it_can_and_says_what_it_cannot(scene, walk_file, tmp_path, posed, capsys):
    if not bpy.app.build_options.alembic:
        pytest.skip("needs a Blender with Alembic")
    shutil.copy(walk_file, tmp_path)
    (tmp_path / "empty.bvh").touch()
    assert execute(["shape", str(tmp_path), "-o", str(tmp_path / "out"), "--format", "abc", "--fps", "24"]) == 1
    assert "empty.bvh is not valid BVH" in capsys.readouterr().err
    assert (len(scene.objects), len(bpy.data.scenes)) == (0, 1)
    bpy.ops.wm.alembic_import(filepath=str(tmp_path / "out/walk.abc"))
    assert (posed(scene.objects[0], 49) - posed(scene.objects[0], 1)).mean(axis=0) == pytest.approx(
        [0, -1.5, 0], abs=0.1
    )


def test_a_cloth_simulation_on_an_armature_becomes_a_model(scene, armature, posed):
    scene.frame_end = 16
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=8, y_subdivisions=8, size=0.6, location=(0, 0.3, 0.5))
    cape = bpy.context.view_layer.objects.active
    cape.vertex_groups.new(name="chest").add(range(81), 1, "REPLACE")
    cape.vertex_groups.new(name="pins").add(range(9), 1, "REPLACE")
    cape.modifiers.new("Rig", "ARMATURE").object = armature
    cape.modifiers.new("Cloth", "CLOTH").settings.vertex_group_mass = "pins"
    cape.data.materials.append(bpy.data.materials.new("Velvet"))
    assert bpy.ops.vcap.shape_from_object() == {"FINISHED"}
    bpy.context.view_layer.objects.active = armature
    bpy.ops.vcap.follow_armature()
    figure = bpy.context.view_layer.objects.active
    errors = [np.linalg.norm(posed(cape, frame) - posed(figure), axis=1).mean() for frame in range(1, 17)]
    assert np.ptp(posed(cape)[:, 2]) > 0.4
    assert (np.mean(errors) < 0.02, figure.active_material.name) == (True, "Velvet")


@pytest.mark.skipif(not bpy.app.build_options.alembic, reason="needs a Blender with Alembic")
def test_an_alembic_sequence_gets_a_skeleton_and_becomes_a_model(figure, walk_file, posed, tmp_path):
    bpy.context.scene.frame_end = 24
    bpy.ops.vcap.export_figures(filepath=str(tmp_path / "a.abc"))
    bpy.ops.wm.alembic_import(filepath=str(tmp_path / "a.abc"))
    assert bpy.context.view_layer.objects.active != figure
    assert bpy.ops.vcap.shape_from_object() == {"FINISHED"}
    again = add_figure(walk_file)
    assert again.data != figure.data
    assert np.linalg.norm(posed(again, 40) - posed(figure, 40), axis=1).mean() < 0.06


def test_changing_topology_is_refused(scene):
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.view_layer.objects.active.modifiers.new("Build", "BUILD").frame_duration = 3
    scene.frame_start = 2
    with pytest.raises(RuntimeError, match="topology changes: 'Cube' has other vertices or faces on frame 3"):
        bpy.ops.vcap.shape_from_object()


def test_a_performer_becomes_a_textured_model_in_one_click(performer, walk_file, posed, f12):
    assert bpy.ops.vcap.shape_from_performer() == {"FINISHED"}
    figure = add_figure(walk_file, in_place=True)
    assert np.ptp(posed(figure, 5)[:, 2]) == pytest.approx(np.ptp(posed(performer, 1)[:, 2]), abs=0.15)
    bpy.data.objects.remove(performer)
    picture = f12(5)
    assert picture[picture[..., 3] > 250][:, :3].std(axis=1).mean() > 5
