"""Each control moves the viewport's mesh and the neural picture together."""

import io
import shutil
import wave

import bpy
import cv2
import numpy as np
import pytest
from mathutils import Matrix, Quaternion

from vcap.vcap_addon.cameras import engine_camera
from vcap.vcap_addon.corrections import corrected_frames
from vcap.vcap_addon.performer import needs_tracking, sources_of


@pytest.fixture
def overlap(posed):
    """Of a picture's alpha with the outline of the mesh on the current frame."""

    def score(performer, picture):
        graph, outline = bpy.context.evaluated_depsgraph_get(), np.zeros(picture.shape[:2], np.uint8)
        camera = engine_camera(bpy.context.scene.camera.evaluated_get(graph), bpy.context.scene)
        mesh = performer.evaluated_get(graph).data
        used = np.zeros(len(mesh.loops), np.int32)
        mesh.loops.foreach_get("vertex_index", used)
        columns, rows = camera.project(posed(performer)[np.unique(used)])[:, :2].round().astype(int).T
        outline[rows.clip(0, camera.height - 1), columns.clip(0, camera.width - 1)] = 1
        outline, drawn = cv2.morphologyEx(outline, cv2.MORPH_CLOSE, np.ones((2, 2))) > 0, picture[..., 3] > 20
        return (outline & drawn).sum() / (outline | drawn).sum()

    return score


def test_the_picture_is_of_the_frame_that_the_mesh_shows(performer, shoot, overlap, posed):
    posed(performer, 30)
    untimed = shoot(30)
    performer.vcap.in_frame, performer.vcap.out_frame, performer.vcap.ends, performer.vcap.speed = 5, 25, "LOOP", 1.7
    assert overlap(performer, shoot(30)) > 0.82 > overlap(performer, untimed)


@pytest.mark.parametrize("keyed", [False, True])
def test_posing_corrects_one_frame_of_the_take_and_the_renderer_follows(performer, shoot, overlap, posed, keyed):
    tracked = {frame: posed(performer, frame) for frame in (10, 22, 20)}
    before, bones = shoot(20), performer.vcap.rig.pose.bones
    bones["LeftUpLeg"].rotation_quaternion = Quaternion((1, 0.5, 2), 0.8)
    bones["Hips"].location, bones["Hips"].rotation_quaternion = (0.1, 0.05, 0), Quaternion((0, 1, 1), 0.2)
    if keyed:
        bones["LeftUpLeg"].keyframe_insert("rotation_quaternion")
    wanted = posed(performer)
    np.testing.assert_allclose(posed(performer, 10), tracked[10], atol=1e-4)
    assert corrected_frames(performer) == [19]
    assert 0.05 < np.abs(posed(performer, 22) - tracked[22]).max() < np.abs(wanted - tracked[20]).max()

    performer.vcap.start_frame += 1
    np.testing.assert_allclose(posed(performer, 21), wanted, atol=1e-4)
    assert overlap(performer, shoot(21)) > 0.8 > overlap(performer, before) + 0.2
    bpy.ops.vcap.clear_correction()
    np.testing.assert_allclose(posed(performer), tracked[20], atol=1e-4)


def test_the_clock_never_falls_behind(add_take, scene):
    """With plain paths, Blender 4.5 loses one frame in several thousand once the object has any other driver."""
    performer, scene.render.fps = add_take(), 30
    performer.driver_add("pass_index").driver.expression = "frame"
    evaluated = performer.evaluated_get(bpy.context.evaluated_depsgraph_get())
    for frame in list(range(30)) * 10_000:
        scene.frame_set(frame + 1)
        assert [evaluated[name] for name in ("vcap_frame", "vcap_neighbour", "vcap_pose")] == [frame] * 3


@pytest.mark.parametrize("reopened", [False, True])
def test_a_clock_with_plain_paths_is_upgraded_and_not_doubled(add_take, scene, tmp_path, reopened):
    performer, scene.render.fps = add_take(), 30
    paths = [curve.data_path for curve in performer.animation_data.drivers]
    for curve in performer.animation_data.drivers:
        curve.data_path = curve.data_path.removesuffix(".")
    if reopened:
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "old.blend"))
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "old.blend"))
        performer = bpy.data.objects["Performer"]
    else:
        performer.vcap.speed = 1
    bpy.context.scene.frame_set(10)
    assert [curve.data_path for curve in performer.animation_data.drivers] == paths
    assert performer["vcap_pose"] == 9


def test_the_floor_and_a_crop_box_act_on_both(performer, shoot, overlap, posed):
    standing, sensor = posed(performer, 1), performer.vcap.sensor.matrix_world.copy()
    performer.vcap.floor_height, performer.vcap.floor_tilt = 0.1, (0, 0.2)
    moved = Matrix.Translation((0, 0, -0.1)) @ Matrix.Rotation(0.2, 4, "Y")
    np.testing.assert_allclose(posed(performer), standing @ np.array(moved)[:3, :3].T - [0, 0, 0.1], atol=1e-4)
    np.testing.assert_allclose(performer.vcap.sensor.matrix_world, moved @ sensor, atol=1e-5)
    whole = shoot(1)
    bpy.ops.vcap.edit_crop_box()
    bpy.context.object.location.z += 1
    cropped = shoot(1)
    assert overlap(performer, cropped) > 0.8 and not cropped[190:, :, 3].any() and whole[190:, :, 3].any()
    bpy.ops.object.delete()
    assert overlap(performer, whole) > 0.8


def test_exposure_is_in_stops_and_a_low_temperature_is_blue(performer, shoot):
    def light():
        picture = shoot(1)
        return (((picture[solid, :3] / 255 + 0.055) / 1.055) ** 2.4).mean(axis=0)

    solid = shoot(1)[..., 3] == 255
    plain, performer.vcap.exposure = light(), -1
    np.testing.assert_allclose(light() / plain, 0.5, atol=0.02)
    performer.vcap.temperature = 3200
    red, green, blue = light() / plain
    assert red < green < blue


def test_performers_hide_each_other_by_depth(performer, shoot):
    bpy.context.scene.camera.parent.parent = None
    alone = shoot(23)
    bpy.ops.object.duplicate()
    twin = bpy.context.object
    twin.vcap.exposure, solid = -10, alone[..., 3] == 255
    twin.location.y = 1
    behind = shoot(23)
    twin.location.y = -1
    ahead = shoot(23)
    assert np.abs(behind - alone)[solid].max() <= 1 and behind[..., 3].sum() > alone[..., 3].sum()
    assert (ahead[solid, :3].max(axis=1) < 5).mean() > 0.5


def test_unseen_parts_are_tinted_in_the_viewport_alone(performer):
    performer.vcap.show_unseen = True
    mesh = performer.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    tinted = np.array([face.material_index for face in mesh.polygons]) > 0
    assert 0.001 < tinted.mean() < 0.2 and not performer.modifiers["VCap Unseen"].show_render


def test_a_banks_views_surround_the_performer_and_can_be_switched_off(performer):
    bank = performer.vcap.bank
    angles = np.sort([view.angle for view in bank.vcap.views])
    assert len(bank.data.polygons) == len(angles) > 20 and np.diff(angles, append=angles[0] + 2 * np.pi).max() < 1
    assert not needs_tracking(performer)
    bank.vcap.views[3].use = False
    assert needs_tracking(performer) and sources_of(performer).bank_choices.skipped == [bank.vcap.views[3].frame]
    assert bank.data.polygons[3].area < bank.data.polygons[4].area / 2
    for view in bank.vcap.views:
        view.use = False
    with pytest.raises(RuntimeError, match=r"Every view of the bank .* is switched off"):
        bpy.ops.vcap.track()


def test_one_bank_serves_another_take(performer, samples, tmp_path, posed):
    shutil.copytree(samples / "take", tmp_path / "again")
    bpy.ops.vcap.import_take(filepath=str(tmp_path / "again"))
    second = bpy.context.object
    second.vcap.bank = performer.vcap.bank
    assert bpy.ops.vcap.track() == {"FINISHED"}
    np.testing.assert_allclose(posed(second, 9), posed(performer), atol=1e-4)


@pytest.mark.skipif(not bpy.app.build_options.audaspace, reason="this Blender has no sound")
def test_the_sound_follows_the_take_in_the_sequencer(scene, add_take):
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((1, 2, 9000, 0, "NONE", ""))
        out.writeframes(bytes(2 * 9300))
    scene.render.fps, scene.frame_end = 30, 28
    settings = add_take(sound=np.frombuffer(file.getvalue(), np.uint8)).vcap

    def strips():
        found = getattr(scene.sequence_editor, "strips" if bpy.app.version >= (4, 4) else "sequences")
        assert {strip.sound for strip in found} == {settings.sound} and settings.sound.packed_file
        return [(each.frame_final_start, each.frame_final_end, each.frame_offset_start, each.mute) for each in found]

    assert strips() == [(1, 32, 0, False)]
    settings.start_frame, settings.in_frame, settings.out_frame, settings.ends = 5, 10, 19, "LOOP"
    assert strips() == [(5, 15, 10, False), (15, 25, 10, False), (25, 35, 10, False)]
    settings.speed = 2
    assert strips() == [(5, 15, 10, True)]
