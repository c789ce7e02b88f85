"""A baked scene renders as Render Shots does, in Blender alone."""

import shutil
import subprocess
import sys
from pathlib import Path

import bpy
import cv2
import numpy as np
import pytest

import vcap
from vcap.engine.bake_folder import RECORD
from vcap.vcap_addon import command
from vcap.vcap_addon.baking.place import own_folder
from vcap.vcap_addon.baking.shell import MADE_FOR, shown_frames
from vcap.vcap_addon.baking.status import bake_status

WITHOUT_THE_ADD_ON = """
import os, sys, bpy
bpy.ops.wm.open_mainfile(filepath=sys.argv[1], use_scripts=False)
bpy.context.scene.render.filepath = "//native/"
bpy.ops.render.render(animation=True)
os._exit(0)  # Blender's module may hang on exit
"""


def stamps(performer):
    return {file.name: file.stat().st_mtime_ns for file in own_folder(performer).glob("color_*")}


def add_cube(location, size):
    bpy.ops.mesh.primitive_cube_add(size=size, location=location)
    return bpy.context.object


@pytest.mark.parametrize(("view", "least"), [("Standard", 30), ("AgX", 28), ("Filmic", 28)])
def test_f12_looks_as_filmed_under_each_view_transform(performer, shoot, f12, psnr, view, least):
    bpy.ops.vcap.bake(start_frame=12, end_frame=12)
    bpy.context.scene.view_settings.view_transform = view
    assert psnr(f12(12), shoot(12)) > least


def test_a_moved_folder_renders_without_the_add_on_through_a_zoom_and_a_cut(
    performer, add_object, shoot, psnr, tmp_path
):
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end, first = 20, 22, scene.camera
    for frame, lens in ((20, 50), (21, 120)):
        first.data.lens = lens
        first.data.keyframe_insert("lens", frame=frame)
    second = add_object("Back", bpy.data.cameras.new("Back"), location=(0, 4, 1), rotation_euler=(np.pi / 2, 0, np.pi))
    for frame, camera in ((20, first), (22, second)):
        scene.timeline_markers.new(camera.name, frame=frame).camera = camera
    performer.vcap.exposure, performer.scale.x = 0.3, -1
    assert command.execute(["bake"]) == 0
    shots = {}
    for frame in (20, 21, 22):
        scene.frame_set(frame)
        shots[frame] = shoot(frame)
    moved = (tmp_path / "shot").rename(tmp_path / "moved é")
    subprocess.run([sys.executable, "-c", WITHOUT_THE_ADD_ON, moved / "shot.blend"], check=True, capture_output=True)
    for frame, shot in shots.items():
        native = cv2.imread(str(moved / "native" / f"{frame:04d}.png"), cv2.IMREAD_UNCHANGED)[..., [2, 1, 0, 3]]
        assert psnr(native.astype(float), shot) > 30


def test_the_set_hides_the_performer_and_takes_their_shadow(performer, shoot, f12):
    scene, shot = bpy.context.scene, shoot(23)
    bpy.data.objects["Floor"].hide_render, performer.hide_render = False, True
    add_cube((0, -1, 1.2), 0.3)
    empty, performer.hide_render = f12(23), False
    full, clear = f12(23), cv2.dilate(shot[..., 3], np.ones((7, 7))) == 0
    assert ((full[..., 1] < 0.75 * empty[..., 1]) & clear).sum() > 100
    bpy.data.objects["Floor"].hide_render, performer.hide_render, scene.cycles.max_bounces = True, True, 0
    cube, performer.hide_render = f12(23), False
    hidden = (cube[..., 3] == 255) & (shot[..., 3] == 255)
    assert hidden.sum() > 200 and np.abs(f12(23) - cube)[hidden].mean() < 3 < np.abs(shot - cube)[hidden].mean()


def test_the_option_to_take_the_scenes_light(performer, f12):
    bpy.data.objects["Sun"].hide_render, bpy.context.scene.world = True, None
    filmed, performer.vcap.light = f12(5), 1
    dark, solid = f12(5), filmed[..., 3] == 255
    bpy.data.objects["Sun"].hide_render = False
    assert dark[solid, :3].mean() < 1 and min(filmed[solid, :3].mean(), f12(5)[solid, :3].mean()) > 30


def test_motion_blur_and_depth_of_field_soften_the_outline(performer, f12):
    def softness():
        alpha = f12(23)[..., 3]
        return ((alpha > 20) & (alpha < 235)).sum()

    scene = bpy.context.scene
    scene.camera.parent.animation_data_clear()
    sharp, scene.render.use_motion_blur, scene.render.motion_blur_shutter, performer.vcap.speed = softness(), True, 1, 1
    assert softness() > 1.2 * sharp
    scene.render.use_motion_blur, lens = False, scene.camera.data.dof
    lens.use_dof, lens.focus_object, lens.focus_distance, lens.aperture_fstop = True, None, 1, 1
    assert softness() > 2 * sharp


def test_only_what_changed_is_baked_again_and_before_it_renders(performer, shoot, f12, psnr, capsys):
    scene = bpy.context.scene
    bpy.ops.vcap.bake(start_frame=1, end_frame=3)
    assert "3 frames to bake, about 1 MB on disk" in capsys.readouterr().out
    first = stamps(performer)
    bpy.ops.vcap.bake(start_frame=1, end_frame=3)
    assert stamps(performer) == first and "up to date" in bake_status(performer, bpy.context)[0]
    for frame, shift in ((1, 0), (2, 0.1), (3, 0)):
        scene.camera.data.shift_x = shift
        scene.camera.data.keyframe_insert("shift_x", frame=frame)
    scene.frame_set(2)
    assert "has changed since the bake" in bake_status(performer, bpy.context)[0]
    assert psnr(f12(2), shoot(2)) > 30
    assert [name for name, stamp in stamps(performer).items() if stamp != first[name]] == ["color_0002.png"]
    scene.view_settings.view_transform = "AgX"
    assert "view transform has changed" in bake_status(performer, bpy.context)[0]


def test_an_animation_bakes_itself(performer, tmp_path):
    scene = bpy.context.scene
    scene.frame_end, scene.frame_step, scene.render.filepath, scene.cycles.samples = 5, 2, str(tmp_path / "out/"), 1
    bpy.ops.render.render(animation=True)
    assert sorted(stamps(performer)) == ["color_0001.png", "color_0003.png", "color_0005.png"]


def test_nothing_that_the_camera_hangs_from_is_freed_between_frames(performer, tmp_path):
    """Blender would crash, now and then. The recording's tracking changes here, as it does after an upgrade."""

    def parts(*_):
        curves = [curve.lock for curve in performer.animation_data.drivers]
        seen.append((performer.data.session_uid, performer.vcap.rig.session_uid, all(curves)))

    scene, seen = bpy.context.scene, []
    scene.frame_end, scene.render.filepath, scene.cycles.samples = 3, str(tmp_path / "out/"), 1
    bpy.ops.vcap.bake(start_frame=1, end_frame=2)
    identity, shell, record = performer.vcap.identity, performer.vcap.shell, own_folder(performer) / RECORD
    record.write_text(record.read_text().replace(identity, "older"))
    performer.vcap.identity = shell[MADE_FOR] = "older"
    for curve in performer.animation_data.drivers:
        curve.lock = True
    parts()
    bpy.app.handlers.render_post.append(parts)
    bpy.ops.render.render(animation=True)
    bpy.app.handlers.render_post.remove(parts)
    assert len(seen) == 4 and set(seen) == {seen[0]} and shell.name not in scene.objects
    assert shown_frames(performer) == [2, 3]
    bpy.ops.render.render()
    assert performer.vcap.identity == identity


def test_without_an_engine_a_stale_frame_shows_the_mesh_and_a_good_one_its_bake(performer, shoot, f12, psnr, capfd):
    bpy.ops.vcap.bake(start_frame=1, end_frame=1)
    good, source = f12(1), performer.vcap.source
    performer.vcap.source = "/nowhere"
    assert psnr(f12(1), good) > 60 and "Error" not in capfd.readouterr().err
    bpy.context.scene.camera.parent.delta_rotation_euler.z = 2
    stale, performer.vcap.source = f12(1), source
    assert "is missing" in capfd.readouterr().err
    bpy.context.scene.vcap.final = "MESH"
    assert (
        psnr(stale, f12(1)) > 60 and np.abs(stale - shoot(1))[..., 3].mean() < np.abs(stale - good)[..., 3].mean() / 2
    )


@pytest.mark.parametrize("copy", [False, True])
def test_save_as_gives_the_new_file_a_bake_of_its_own(performer, f12, psnr, tmp_path, copy, monkeypatch):
    picture, old = f12(1), own_folder(performer)
    (tmp_path / "a" / "b").mkdir(parents=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a" / "b" / "new.blend"), copy=copy)
    assert Path(bpy.path.abspath(performer.vcap.shell.modifiers[0].filepath)).parent == own_folder(performer)
    shutil.rmtree(old)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a" / "b" / "new.blend"))
    assert bpy.data.objects["Performer Bake"].modifiers[0].filepath.startswith("//new_vcap")
    monkeypatch.setenv("VCAP_PYTHON", "none")
    assert psnr(f12(1), picture) > 60


def test_a_bake_made_before_the_first_save_moves_beside_the_file(scene, sample_blend, tmp_path):
    with bpy.data.libraries.load(str(sample_blend)) as (_, appended):
        appended.objects = ["Performer"]
    for item in bpy.data.objects:
        scene.collection.objects.link(item)
    scene.camera = bpy.data.objects["Sensor"]
    bpy.ops.vcap.bake(end_frame=1)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "first.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "first.blend"))
    paths = [image.filepath for image in bpy.data.images if not image.packed_file]
    assert paths and all(path.startswith("//first_vcap") and Path(bpy.path.abspath(path)).exists() for path in paths)
    bpy.ops.vcap.delete_bake()
    assert not (tmp_path / "first_vcap").exists() and "Performer Bake" not in bpy.data.objects


def test_baking_an_earlier_frame_without_saving_leaves_the_saved_file_whole(performer):
    bpy.ops.vcap.bake(start_frame=9, end_frame=9)
    bpy.ops.wm.save_mainfile()
    cache = Path(bpy.path.abspath(performer.vcap.shell.modifiers[0].filepath))
    saved = cache.read_bytes()
    bpy.ops.vcap.bake(start_frame=5, end_frame=5)
    assert cache.read_bytes() == saved
    bpy.ops.wm.save_mainfile()
    assert sorted(file.name for file in cache.parent.glob("*.pc2")) == ["positions_0005.pc2", "projection_0005.pc2"]


def test_an_arm_across_the_torso_leaves_no_ghost_when_the_camera_looks_behind_it(performer, f12):
    """Blur samples from beside the baked camera. Without the add-on, moving that camera shows what blur would find."""

    def skin(picture):
        return ((picture[..., 0] > picture[..., 2] + 30) & (picture[..., 3] > 127)).sum()

    scene, lens = bpy.context.scene, bpy.context.scene.camera.data
    scene.frame_set(20)
    arm, pivot = performer.vcap.rig.pose.bones["LeftHand"], scene.camera.parent
    pivot.location, lens.lens = arm.head, 500
    baked = skin(f12(20))
    vcap.unregister()
    scene.camera.parent.delta_rotation_euler.x = 0.12
    assert baked > 2000 and skin(f12(20)) < 1.25 * baked
