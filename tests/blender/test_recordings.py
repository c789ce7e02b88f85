"""Ranges, loose images and recording, from Blender."""

import math
import shutil
import time
from dataclasses import replace

import pytest

from vcap.engine.errors import VCapError
from vcap.engine.messages import Prepared
from vcap.engine.recorder.plan import NO_SDK

bpy = pytest.importorskip("bpy")


@pytest.fixture(scope="module")
def writers():
    """They need the engine's packages, which a Python that has only bpy lacks."""
    return pytest.importorskip("vcap.tests.recordings.writers")


@pytest.fixture(scope="module")
def glimpses(writers, samples):
    from vcap.engine.recordings import open_recording

    take = open_recording(samples / "take")
    return [take.frame(index) for index in range(6)]


def test_a_range_of_loose_images_is_imported_saved_and_shared_with_its_bank(scene, samples, tmp_path, monkeypatch):
    from vcap.vcap_addon import importing
    from vcap.vcap_addon.performer import ingredients, sources_of, times_of

    shutil.copytree(samples / "take/color", tmp_path / "left")
    shutil.copytree(samples / "take/depth", tmp_path / "z")
    bpy.context.preferences.system.use_online_access = True  # for the pose models, on a new machine
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    given = {"filepath": "//left/000001.jpg", "depth_folder": "//z"}
    with pytest.raises(RuntimeError, match="import dialog"):
        bpy.ops.vcap.import_take(**given)
    sensor = {"lens": "FOV", "field_of_view": math.radians(40), "depth_unit": "CUSTOM", "custom_unit": 1100, "rate": 10}
    assert bpy.ops.vcap.import_take(**given, **sensor, first_frame=2, last_frame=4) == {"FINISHED"}
    (tmp_path / "elsewhere").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "elsewhere/shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "elsewhere/shot.blend"))
    performer = bpy.data.objects["left"]
    take = sources_of(performer).take
    assert (take.path, take.depth, take.start, take.stop) == (tmp_path / "left", tmp_path / "z", 2, 5)
    assert times_of(performer) == pytest.approx([0, 0.1, 0.2])
    assert performer.vcap.sensor.data.angle_x == pytest.approx(math.radians(40), abs=0.03)
    assert (take.depth_unit, performer.dimensions.z) == pytest.approx((1 / 1100, 1.5), rel=0.15)

    def ask(request, _):
        asked.append(request.sources)
        yield from ()
        return Prepared("", [], None, None)

    asked, known = [], []
    monkeypatch.setattr(importing, "ask", ask)
    for last in 1, 0:
        bpy.ops.vcap.import_bank(filepath=str(take.path), depth_folder=str(take.depth), last_frame=last)
        assert asked[-1].bank == sources_of(performer).bank == replace(take, start=0, stop=last + 1)
        known.append(ingredients(performer))
    assert known[0] != known[1]  # so another range makes a bake out of date


def test_a_cut_recording_is_imported_with_a_warning(scene, writers, glimpses, tmp_path):
    from vcap.vcap_addon.importing import import_take
    from vcap.vcap_addon.jobs import run

    path = writers.kinect(tmp_path, glimpses).path
    path.write_bytes(path.read_bytes()[: int(0.6 * path.stat().st_size)])
    bpy.context.preferences.system.use_online_access = True
    assert "3 whole frames read, about 3 lost" in run(import_take(str(path))).notes[0]


@pytest.fixture
def recorder(scene, writers, glimpses, tmp_path):
    """The panel's settings, with five seconds of the sample to play in a camera's place."""
    small = [replace(each, color=each.color[:48, :64].copy(), depth=each.depth[:48, :64].copy()) for each in glimpses]
    settings = bpy.context.window_manager.vcap_recorder
    settings.camera = str(writers.realsense_db3(tmp_path, small * 25, shown=lambda _: time.sleep(1 / 30) or {}).path)
    settings.folder, settings.countdown = str(tmp_path / "filmed"), 0.2
    return settings


def test_recordings_are_numbered_previewed_and_stopped(recorder, tmp_path):
    from vcap.engine.recordings import open_recording
    from vcap.vcap_addon.recorder import operators

    recorder.length = 0.3
    assert bpy.ops.vcap.record() == {"FINISHED"}
    recorder.length = 600
    for status in operators.record(False, ""):
        if status.stage == "Recording 0:01":
            assert (operators.exchange / "preview.npz").exists()
            bpy.ops.vcap.stop_recording()
    assert recorder.take == str(tmp_path / "filmed/take_002.db3") and not bpy.ops.vcap.stop_recording.poll()
    lengths = [open_recording(path).times[-1] for path in sorted((tmp_path / "filmed").iterdir())]
    assert len(lengths) == 2 and lengths[0] < lengths[1] < 4


def test_a_missing_sdk_is_offered_and_installed_only_online(scene, tmp_path, monkeypatch):
    from vcap.vcap_addon.jobs import Status
    from vcap.vcap_addon.recorder import operators

    def ask(*_):
        yield Status("Waiting")
        raise VCapError(f"{NO_SDK} (no such module)")

    monkeypatch.setattr(operators, "ask", ask)
    with pytest.raises(RuntimeError, match="RealSense SDK"):
        bpy.ops.vcap.record(bank=True, filepath=str(tmp_path / "a.db3"))
    assert operators.sdk_is_missing
    bpy.context.preferences.system.use_online_access = False
    with pytest.raises(RuntimeError, match="online access is off"):
        bpy.ops.vcap.install_realsense()
    monkeypatch.setattr(operators, "SDK", "numpy")  # which is there already, so pip fetches nothing
    bpy.context.preferences.system.use_online_access = True
    assert bpy.ops.vcap.install_realsense() == {"FINISHED"} and not operators.sdk_is_missing
