"""Each failure reaches the user as one message, and leaves the scene alone."""

import venv

import bpy
import pytest

from vcap.vcap_addon import command
from vcap.vcap_addon.jobs import Meter, Status


def assert_import_fails(path, message):
    with pytest.raises(RuntimeError, match=message) as failure:
        bpy.ops.vcap.import_take(filepath=str(path))
    assert "Traceback" not in str(failure.value)
    assert not bpy.data.objects


def test_a_missing_recording(scene, tmp_path):
    assert_import_fails(tmp_path / "nowhere", "nowhere does not exist")
    assert_import_fails("", "No path was given")
    assert_import_fails("//take", "not saved")


def test_no_python_points_to_the_set_up_button(scene, tmp_path, monkeypatch):
    monkeypatch.delenv("VCAP_PYTHON")
    assert_import_fails(tmp_path, "Set Up Engine.*vcap setup.*Engine Python")


def test_a_python_that_does_not_exist(scene, tmp_path, monkeypatch):
    monkeypatch.setenv("VCAP_PYTHON", str(tmp_path / "python"))
    assert_import_fails(tmp_path, "Cannot run .*python")


def test_a_python_without_the_dependencies(scene, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare")
    monkeypatch.setenv("VCAP_PYTHON", str(tmp_path / "bare" / "bin" / "python"))
    assert_import_fails(tmp_path, "lacks the engine's dependencies.*numpy")


def test_an_engine_that_dies_after_much_output(scene, tmp_path, monkeypatch):
    (script := tmp_path / "python").write_text("#!/bin/sh\necho hello\nseq 100000 >&2\necho 'last words' >&2\nexit 9\n")
    script.chmod(0o755)
    monkeypatch.setenv("VCAP_PYTHON", str(script))
    assert_import_fails(tmp_path, r"stopped with exit code 9 \(last words\)")


def test_a_bank_needs_a_performer(scene, tmp_path):
    with pytest.raises(RuntimeError, match="Import a take"):
        bpy.ops.vcap.import_bank(filepath=str(tmp_path))


def test_shots_are_not_written_into_a_recording(scene, add_take, add_camera, tmp_path):
    add_take()
    add_camera("color", keyed=True)
    with pytest.raises(RuntimeError, match="inside the recording"):
        bpy.ops.vcap.render_shots(directory=str(tmp_path / "take"))
    assert list((tmp_path / "take").iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--cameras", "X"], "no camera named 'X'"), (["-s", "5", "-e", "4"], "after its end"), ([], "take")],
)
def test_the_command_fails_with_a_status(add_take, add_camera, tmp_path, capsys, arguments, message):
    add_take()  # its folder is empty
    add_camera(keyed=True)
    assert command.execute(["render", "-o", str(tmp_path / "out"), *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_time_left_follows_the_pace_of_the_stage():
    meter = Meter()
    meter.update(Status("Fusing", 9, 10), now=0)
    meter.update(Status("Tracking", 0, 100), now=50)
    assert meter.text == "Tracking 0/100"
    meter.update(Status("Tracking", 20, 100), now=80)
    assert (meter.text, meter.fraction) == ("Tracking 20/100, 2:00 left", 0.2)
