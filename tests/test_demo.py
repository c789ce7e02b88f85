"""The demo, and its scene in the Blender program with the built extension installed."""

import os
import shlex
import shutil
import subprocess
import sys
import zipfile

import av
import cv2
import numpy as np
import pytest

from vcap.engine.demo import run_demo
from vcap.engine.launch import ROOT, bpy_python, launch_arguments
from vcap.engine.video import BACKDROP

BLENDER = os.environ.get("VCAP_BLENDER") or shutil.which("blender")
needs_bpy = pytest.mark.skipif(not bpy_python(), reason="needs bpy")
needs_blender = pytest.mark.skipif(not BLENDER, reason="needs blender on PATH, or VCAP_BLENDER")

RENDER_WITH_BPY = """
import sys, bpy, vcap
vcap.register()
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
status = vcap.vcap_addon.command.execute(sys.argv[2:])
assert not {"torch", "numba", "cv2"} & set(sys.modules)
sys.exit(status)
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's folder, moved from where it was made."""
    folder = tmp_path_factory.mktemp("demo")
    made = run_demo(folder / "made")
    assert made and all(path.is_file() for path in made)
    return (folder / "made").rename(folder / "moved é")


@pytest.fixture(scope="module")
def shot_by_bpy(demo):
    arguments = [demo / "shot.blend", "render", "-s", "30", "-e", "30", "-o", "//by-bpy"]
    subprocess.run([bpy_python(), "-c", RENDER_WITH_BPY, *arguments], env=engine_environment(), check=True)
    return cv2.imread(str(demo / "by-bpy" / "Camera" / "0030.png"), cv2.IMREAD_UNCHANGED)


@pytest.fixture(scope="module")
def blender(tmp_path_factory):
    """Runs Blender with settings of its own, into which the extension was built and installed."""
    home = tmp_path_factory.mktemp("blender")

    def run(*arguments, window=False, **environment):
        if window and BLENDER.endswith("real-blender"):  # this wrapper brings a virtual screen
            arguments = ["--sh", shlex.join(["blender", *map(str, arguments)])]
        environment = engine_environment() | {"BLENDER_USER_RESOURCES": str(home)} | environment
        finished = subprocess.run(
            [BLENDER, *arguments], env=environment, cwd=ROOT, timeout=900, capture_output=True, text=True
        )
        print(finished.stdout, finished.stderr)
        assert "Traceback" not in finished.stdout + finished.stderr
        return finished

    assert run("-c", "extension", "build", "--output-filepath", home / "vcap.zip").returncode == 0
    with zipfile.ZipFile(home / "vcap.zip") as built:
        assert not [name for name in built.namelist() if name.startswith((".", "tests"))]
    assert run("-c", "extension", "install-file", "-r", "user_default", "--enable", home / "vcap.zip").returncode == 0
    return run


def engine_environment():
    return os.environ | {"VCAP_PYTHON": sys.executable}


def test_the_video_shows_the_whole_performer_from_all_round(demo):
    with av.open(str(demo / "orbit.mp4")) as video:
        assert video.streams.video[0].codec_context.name == "h264"
        frames = [frame.to_ndarray(format="rgb24")[::4, ::4].astype(int) for frame in video.decode(video=0)]
    assert len(frames) >= 60
    for frame in frames:
        performer = np.abs(frame - BACKDROP).max(axis=2) > 12
        assert performer.any(axis=1).mean() > 0.5
        assert not performer[[0, -1]].any() and not performer[:, [0, -1]].any()
    assert np.abs(frames[0] - frames[len(frames) // 2]).mean() > 1


@needs_bpy
def test_the_scene_renders_after_its_folder_moves_and_torch_stays_out_of_blender(shot_by_bpy):
    performer = shot_by_bpy[..., 3] > 128
    assert performer.any(axis=1).mean() > 0.5
    assert not performer[[0, -1]].any() and not performer[:, [0, -1]].any()


@needs_bpy
@needs_blender
def test_the_installed_extension_renders_the_same_shot_in_the_background(blender, demo, shot_by_bpy, tmp_path):
    finished = blender("-b", demo / "shot.blend", "-c", "vcap", "render", "-s", "30", "-e", "31", "-o", tmp_path)
    assert finished.returncode == 0
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["0030.png", "0031.png", "Camera"]
    shot = cv2.imread(str(tmp_path / "Camera" / "0030.png"), cv2.IMREAD_UNCHANGED)
    assert np.abs(shot.astype(int) - shot_by_bpy)[shot[..., 3] > 128].mean() < 0.5


@needs_bpy
@needs_blender
def test_the_background_command_exits_non_zero_on_any_failure(blender, demo, tmp_path):
    shutil.copy(demo / "shot.blend", tmp_path)
    (tmp_path / "file").touch()
    for blend, arguments, environment, message in [
        (demo, ["--cameras", "Nobody", "-o", tmp_path], {}, "no camera named 'Nobody'"),
        (demo, [], {}, "required"),
        (demo, ["-o", tmp_path], {"VCAP_PYTHON": ""}, "engine is not set up"),
        (demo, ["-e", "1", "-o", tmp_path / "file"], {}, "Cannot write"),
        (tmp_path, ["-o", tmp_path], {}, "is missing"),
    ]:
        finished = blender("-b", blend / "shot.blend", "-c", "vcap", "render", *arguments, **environment)
        assert finished.returncode != 0 and message in finished.stderr


@needs_blender
def test_the_python_preference_is_never_relative_to_a_blend(blender):
    script = (
        "import bpy\n"
        "bpy.context.preferences.addons['bl_ext.user_default.vcap'].preferences.python = '//python'\n"
        "try: bpy.ops.vcap.import_take(filepath='take')\n"
        "except RuntimeError as error: print(error)"
    )
    assert "//python is a relative path" in blender("-b", "--python-expr", script, VCAP_PYTHON="").stdout


@needs_blender
def test_the_blender_program_makes_the_scene_too(blender, samples, tmp_path):
    script = launch_arguments("vcap_addon.demo_scene", tmp_path / "shot.blend", samples)
    assert blender("-b", "--factory-startup", "--python-exit-code", "1", "--python", *script).returncode == 0
    finished = blender("-b", tmp_path / "shot.blend", "-c", "vcap", "render", "-e", "1", "-o", "//shots")
    assert finished.returncode == 0
    assert cv2.imread(str(tmp_path / "shots" / "Camera" / "0001.png"), cv2.IMREAD_UNCHANGED)[..., 3].mean() > 5


@needs_bpy
@needs_blender
def test_the_command_bakes_a_scene_that_renders_with_factory_settings(blender, demo, shot_by_bpy, tmp_path):
    shutil.copytree(demo, tmp_path / "shot")
    finished = blender("-b", tmp_path / "shot" / "shot.blend", "-c", "vcap", "bake", "-s", "30", "-e", "30")
    assert finished.returncode == 0 and "1 frame to bake, about 1 MB on disk" in finished.stdout
    moved = (tmp_path / "shot").rename(tmp_path / "moved")
    script = "import bpy; cycles = bpy.context.scene.cycles; cycles.samples, cycles.use_denoising = 4, False"
    arguments = "-E", "CYCLES", "--python-expr", script, "-o", "//native/", "-s", "30", "-e", "30", "-a"
    assert blender("-b", "--factory-startup", moved / "shot.blend", *arguments).returncode == 0
    inside = cv2.erode(shot_by_bpy[..., 3], np.ones((5, 5))) == 255
    assert np.abs(cv2.imread(str(moved / "native" / "0030.png")) - shot_by_bpy[..., :3].astype(int))[inside].mean() < 4


@needs_blender
def test_an_artist_imports_previews_and_presses_f12_in_the_window(blender, samples, sample_capture, tmp_path):
    if not (BLENDER.endswith("real-blender") or os.environ.get("DISPLAY")):
        pytest.skip("needs a screen")
    script = ROOT / "tests" / "in_the_window.py"
    finished = blender(
        "--enable-event-simulate",
        "-p",
        "0",
        "0",
        "900",
        "700",
        "--python",
        script,
        "--",
        samples,
        tmp_path,
        window=True,
    )
    assert finished.returncode == 0 and "The session went well" in finished.stdout
    assert (cv2.imread(str(tmp_path / "f12.png"), cv2.IMREAD_UNCHANGED)[..., 3] > 128).any(axis=1).mean() > 0.4
