"""Building the engine's environment, from a folder of wheels that the test makes."""

import subprocess
import zipfile

import bpy
import pytest

from vcap.engine.errors import VCapError
from vcap.vcap_addon import client, command
from vcap.vcap_addon.jobs import run
from vcap.vcap_addon.setup import environment
from vcap.vcap_addon.setup.environment import build, is_built, python_in, save_wheels
from vcap.vcap_addon.setup.torch_builds import attempts, drawing_extras


def write_wheel(folder, name, version):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"print({version!r})")
        wheel.writestr(
            f"{name}-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
        )
        wheel.writestr(
            f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        wheel.writestr(f"{name}-{version}.dist-info/RECORD", "")


@pytest.fixture
def folder(scene, tmp_path, monkeypatch):
    for name, version in (("torch", "2.16.0+cpu"), ("extra", "1.0")):
        write_wheel(tmp_path, name, version)
    for name, value in (("NO_INDEX", 1), ("FIND_LINKS", tmp_path), ("TARGET", tmp_path / "elsewhere")):
        monkeypatch.setenv(f"PIP_{name}", str(value))
    monkeypatch.setattr(environment, "requirements", lambda: {"extra": "extra"})
    monkeypatch.setattr(environment, "nvidia_driver", lambda: 0)
    bpy.context.preferences.system.use_online_access = True
    return tmp_path / "user é" / "engine"


def test_an_interrupted_set_up_is_not_used_and_a_finished_one_serves_offline_machines(folder, tmp_path, monkeypatch):
    job = build(folder)
    next(status for status in job if status.stage == "Installing torch")
    job.close()
    assert python_in(folder).exists() and not is_built(folder)
    run(build(folder))
    assert is_built(folder) and not (tmp_path / "elsewhere").exists()
    assert subprocess.check_output([python_in(folder), "-c", "import torch, extra"]).split() == [b"2.16.0+cpu", b"1.0"]

    run(save_wheels(folder, saved := tmp_path / "saved"))
    with monkeypatch.context() as offline:
        offline.setenv("PIP_FIND_LINKS", str(folder.parent))  # which has no wheels
        bpy.context.preferences.system.use_online_access = False
        with pytest.raises(VCapError, match="does not hold the engine's packages"):
            run(build(folder, tmp_path / "nothing"))
        run(build(folder, saved))
        assert subprocess.check_output([python_in(folder), "-c", "import extra"]).split() == [b"1.0"]
        bpy.context.preferences.system.use_online_access = True

    monkeypatch.setattr(environment, "requirements", lambda: {"absent": "absent"})
    assert not is_built(folder)
    with pytest.raises(VCapError, match=r"other packages failed: .*absent.*setup\.log"):
        run(build(folder))


def test_nothing_is_downloaded_while_online_access_is_off(folder, samples, tmp_path, monkeypatch):
    bpy.context.preferences.system.use_online_access = False
    with pytest.raises(VCapError, match="online access is off"):
        run(build(folder))
    assert not folder.exists()
    monkeypatch.delenv("VCAP_POSE_MODELS", raising=False)
    client.stop_idle_worker()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"pose models are not downloaded yet.*Allow Online Access"):
        bpy.ops.vcap.import_take(filepath=str(samples / "take"))


@pytest.mark.parametrize(
    ("platform", "driver", "first"),
    [
        ("win32", 581, "torch==2.16.0+cu132"),
        ("win32", 560, "torch==2.14.1+cu126"),
        ("win32", 0, "torch==2.16.0"),
        ("linux", 581, "torch==2.16.0"),
        ("linux", 470, "torch==2.16.0+cpu"),
        ("darwin", 0, "torch==2.16.0"),
    ],
)
def test_the_torch_build_suits_the_machine(platform, driver, first):
    assert attempts(platform, driver)[0] == [first] and attempts(platform, driver)[-1] == ["torch==2.16.0"]


def test_a_gpu_gets_the_compiler_of_its_torch_build_if_that_can_be_had():
    assert drawing_extras(560) == [["numba-cuda[cu12]>=0.30", "cuda-toolkit==12.6.*"], []] and drawing_extras(0) == [[]]


def test_the_doctor_names_the_device_and_what_is_wrong(scene, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("VCAP_POSE_MODELS", str(tmp_path))
    assert command.execute(["doctor"]) == 1
    report = dict(line.split("  ", 1) for line in capsys.readouterr().out.splitlines() if "  " in line)
    assert "torch 2." in report["Packages"] and report["Device"] and bpy.app.version_string in report["Add-on"]
    assert [name for name, value in report.items() if "Problem" in value] == ["Pose models"]
