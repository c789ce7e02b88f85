"""The main job on the sample, through the operators and the real engine."""

import json
import os
import subprocess
from types import SimpleNamespace

import bpy
import cv2
import numpy as np
import pytest

from vcap.engine.camera import Camera, transform


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED).astype(float)


FROM_THE_ENGINE = """
import sys, numpy
from pathlib import Path
from vcap.engine.capture import prepare
capture = prepare(Path(sys.argv[1]) / "take", Path(sys.argv[1]) / "bank")
points, notes = [capture.points(frame) for frame in range(40)], numpy.array(capture.notes, str)
numpy.savez(sys.argv[2], stage_from_world=capture.stage_from_world, points=points, notes=notes)
"""


@pytest.fixture
def capture(scene, samples, tmp_path):
    """What the engine makes of the sample, in its own Python."""
    subprocess.run([os.environ["VCAP_PYTHON"], "-c", FROM_THE_ENGINE, samples, tmp_path / "capture.npz"], check=True)
    with np.load(tmp_path / "capture.npz") as stored:
        return SimpleNamespace(**stored)


def test_a_take_imports_upright_on_the_floor_in_metres(scene, samples, posed):
    assert bpy.ops.vcap.import_take(filepath=str(samples / "take" / "intrinsic.json")) == {"FINISHED"}
    performer = bpy.context.view_layer.objects.active
    (sensor,) = performer.children
    assert (performer.name, performer.vcap.source, scene.camera) == ("take", str(samples / "take"), sensor)
    low, high = posed(performer).min(axis=0), posed(performer).max(axis=0)
    assert -0.05 < low[2] < 0.15 and 1.4 < high[2] < 2.1
    assert np.all(np.abs(low[:2] + high[:2]) / 2 < 0.4)
    assert sensor.matrix_world.translation.y < -1 and sensor.matrix_world.col[1].z > 0.9
    assert np.std([value.color_srgb[0] for value in performer.data.color_attributes.active_color.data]) > 0.05


def test_shots_match_vcap_render_for_the_same_camera(scene, samples, capture, add_camera, posed, tmp_path):
    scene.render.fps, scene.frame_end, scene.frame_step = 15, 6, 5
    bpy.ops.vcap.import_take(filepath=str(samples / "take"))
    assert bpy.ops.vcap.import_bank(filepath=str(samples / "bank")) == {"FINISHED"}
    performer = bpy.context.view_layer.objects.active
    for frame in (20, 6, 1):
        tracked = transform(capture.stage_from_world, capture.points[2 * (frame - 1)])
        np.testing.assert_allclose(posed(performer, frame), tracked, atol=0.001)
    assert performer.vcap.notes.splitlines() == capture.notes.tolist()
    picture = performer.vcap.bank.vcap.coverage
    assert picture.packed_file and picture.size[0] > picture.size[1] > 300

    # On frame 6 the performer has turned a quarter to its left, so the camera sees it from the stage's -X side.
    camera = add_camera("Side", keyed=True)
    camera.data.lens = 45
    performer.keyframe_insert("rotation_euler", frame=1)
    performer.rotation_euler.z = np.pi / 2
    performer.keyframe_insert("rotation_euler", frame=6)
    assert bpy.ops.vcap.render_shots(directory=str(tmp_path / "shots")) == {"FINISHED"}
    assert sorted(path.name for path in (tmp_path / "shots").rglob("*")) == ["0001.png", "0006.png", "Side"]

    stage_from_camera = np.array([[0, 0, 1, -4], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1]])
    same = {"name": "same", "frame": 10, "width": 160, "height": 120, "K": [[200, 0, 79.5], [0, 200, 59.5], [0, 0, 1]]}
    same["sensor_from_camera"] = (np.linalg.inv(capture.stage_from_world) @ stage_from_camera).tolist()
    (tmp_path / "cameras.json").write_text(json.dumps({"cameras": [same]}))
    arguments = [samples / "take", "--bank", samples / "bank", "--cameras", tmp_path / "cameras.json", "-o", tmp_path]
    subprocess.run([os.environ["VCAP_PYTHON"], "-m", "vcap", "render", *arguments], check=True)
    shot, expected = read(tmp_path / "shots" / "Side" / "0006.png"), read(tmp_path / "same.png")
    assert (expected[..., 3] > 128).sum() > 300
    assert np.abs(shot - expected)[expected[..., 3] > 128].mean() < 0.5
    assert np.abs(shot - expected)[..., 3].mean() < 0.05


def test_a_bad_bank_leaves_the_performer_as_it_was(scene, add_take, samples, tmp_path):
    performer = add_take([Camera(4, 4, np.eye(3))] * 45)
    performer.vcap.source = str(samples / "take")
    with pytest.raises(RuntimeError, match="nowhere does not exist"):
        bpy.ops.vcap.import_bank(filepath=str(tmp_path / "nowhere"))
    assert (performer.vcap.bank, len(performer.data.vertices)) == (None, 3)


def test_a_take_of_another_length_is_not_rendered_in_its_place(scene, add_take, add_camera, samples, tmp_path):
    add_take().vcap.source, scene.camera = str(samples / "take"), add_camera()
    with pytest.raises(RuntimeError, match="had 31 when it was imported"):
        bpy.ops.vcap.render_shots(directory=str(tmp_path / "shots"))
