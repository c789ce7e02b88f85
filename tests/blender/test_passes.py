"""Render Shots' other formats, and the compositor."""

import bpy
import cv2
import numpy as np
import pytest

from vcap.vcap_addon.cameras import engine_camera


def only_frames(first, last):
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = first, last
    bpy.context.scene.frame_set(first)


def test_the_exr_has_the_meshs_depth_and_normals_in_the_scenes_units(performer, shoot, tmp_path):
    OpenEXR = pytest.importorskip("OpenEXR")
    scene, performer.scale, performer.rotation_euler.z = bpy.context.scene, (2, 2, 2), 1
    only_frames(9, 9)
    bpy.ops.vcap.render_shots(directory=str(tmp_path), file_format="EXR")
    channels = OpenEXR.File(str(tmp_path / "Camera" / "0009.exr"), separate_channels=True).channels()
    exr, shot = {name.removeprefix("VCap."): each.pixels.astype(float) for name, each in channels.items()}, shoot(9)
    np.testing.assert_allclose(exr["Combined.A"], shot[..., 3] / 255, atol=1e-3)
    np.testing.assert_allclose(
        exr["Combined.G"], ((shot[..., 1] / 255 + 0.055) / 1.055) ** 2.4 * shot[..., 3] / 255, atol=2e-3
    )
    assert exr["Depth.Z"][0, 0] == 1e10 and exr["Confidence.X"][shot[..., 3] == 255].mean() > 0.5

    graph, errors = bpy.context.evaluated_depsgraph_get(), []
    camera = engine_camera(scene.camera.evaluated_get(graph), scene)
    for row, column in np.argwhere(shot[..., 3] == 255)[::50]:
        hit, place, normal, *_ = scene.ray_cast(
            graph, camera.position, camera.unproject(column, row, 1.0) - camera.position
        )
        ours = [exr[f"Normal.{axis}"][row, column] for axis in "XYZ"]
        errors += [(camera.project(np.array(place))[2] - exr["Depth.Z"][row, column], 1 - np.dot(normal, ours))] * hit
    assert len(errors) > 30 and np.all(np.median(np.abs(errors), axis=0) < [0.005, 0.05])


@pytest.mark.parametrize("kind", ["MOV", "MP4"])
def test_a_video_holds_the_shots(performer, shoot, psnr, tmp_path, kind):
    av = pytest.importorskip("av")
    bpy.context.scene.render.resolution_x = 201
    only_frames(3, 5)
    bpy.ops.vcap.render_shots(directory=str(tmp_path), file_format=kind)
    with av.open(str(tmp_path / f"Camera.{kind.lower()}")) as video:
        assert video.streams.video[0].average_rate == 30
        frames = [frame.to_ndarray(format="rgba")[:, :201].astype(float) for frame in video.decode(video=0)]
    shot = shoot(5)
    inside = cv2.erode(shot[..., 3], np.ones((5, 5))) == 255
    assert len(frames) == 3 and np.abs((frames[2] - shot)[inside].mean(axis=0)).max() < 3
    assert psnr(frames[2], shot) > (38 if kind == "MOV" else 22)


@pytest.mark.parametrize("view", ["Standard", "AgX"])
def test_the_compositor_lays_the_sharp_shot_behind_the_set(performer, shoot, f12, tmp_path, view):
    scene = bpy.context.scene
    scene.view_settings.view_transform, scene.cycles.max_bounces = view, 0
    only_frames(23, 23)
    bpy.ops.mesh.primitive_cube_add(size=0.3, location=(0, -1, 1.2))
    performer.hide_render = True
    cube, performer.hide_render = f12(23), False
    for _ in range(2):
        bpy.ops.vcap.render_shots(directory=str(tmp_path), composite=True)
    shot, picture = shoot(23), f12(23)
    solid = shot[..., 3] == 255
    assert np.abs(picture - cube)[solid & (cube[..., 3] == 255)].mean() < 3
    assert np.abs(picture - shot)[solid & (cv2.dilate(cube[..., 3], np.ones((5, 5))) == 0)].mean() < 1.5
    assert len(scene.view_layers) == 2 and performer.vcap.shell is None
    scene.vcap.final, performer.hide_render = "MESH", True
    assert np.abs(f12(23) - cube).max() < 3
