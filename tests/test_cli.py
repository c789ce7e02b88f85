"""The command line, run as a user runs it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from vcap.engine import terminal
from vcap.engine.options import parse_frames


def test_help_lists_the_commands_without_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "vcap", "--help"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=True)
    assert all(name in result.stdout for name in ("demo", "info", "convert", "render", "synth", "train"))
    assert not {line.split()[-1] for line in result.stderr.splitlines()} & {"numpy", "torch", "numba", "cv2"}


def test_a_converted_recording_has_the_same_info(vcap, samples, tmp_path):
    code, out, err = vcap("convert", samples / "bank", "-o", tmp_path / "copy")
    assert (code, "36 frames" in out, "Converting: 36/36" in err) == (0, True, True)
    before, after = (json.loads(vcap("info", path, "--json")[1]) for path in (samples / "bank", tmp_path / "copy"))
    assert [before[key] for key in ("frames", "fps", "width", "height")] == [36, 30, 720, 752]
    assert after == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info [red]nothing", "[red]nothing does not exist"),
        ("info {samples}", "Did you mean"),
        ("render {samples}/take -o out", "either --cameras"),
        ("render {samples}/take -o out --orbit --size 12", "--size cannot be 12"),
        ("render {samples}/take -o out --orbit --frames 40:50", "within 0:45"),
        ("render {samples}/take -o out --orbit --bank nothing", "nothing does not exist"),
        ("render {samples}/take -o {samples}/take/color --orbit", "keeps its frames"),
        ("render {samples}/take -o cameras.json/out --orbit", "Cannot write in"),
        ("render {samples}/take -o out --cameras nothing.json", "Cannot read nothing.json"),
        ("render {samples}/take -o out --cameras cameras.json --frames :2", "No camera"),
        ("render {samples}/bank -o out --cameras cameras.json", "asks for frame 39"),
        ("synth a.glb b.bvh -o out --fill 3", "fill cannot be 3"),
        ("synth a.glb b.bvh -o out", "Cannot read b.bvh"),
    ],
)
def test_a_mistake_gets_one_line_before_any_long_work(vcap, samples, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(samples / "cameras.json", tmp_path)
    code, out, err = vcap(*(word.format(samples=samples) for word in arguments.split()))
    assert (code, out, len(err.splitlines())) == (1, "", 1)
    assert message in err
    assert not (tmp_path / "out").exists()


def test_ranges_exclude_their_end():
    assert [parse_frames(text, 9) for text in (":", "2:", ":3", "8:9")] == [
        range(9),
        range(2, 9),
        range(3),
        range(8, 9),
    ]


def test_a_log_gets_few_lines_with_the_time_left(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    with terminal.shown_progress() as progress:
        for done in range(9):
            monkeypatch.setattr(terminal, "monotonic", lambda done=done: float(done))
            progress("Tracking", done, 8)
    lines = ["Tracking: 0/8", "Tracking: 5/8, 0:00:03 left", "Tracking: 8/8 in 0:00:08"]
    assert capsys.readouterr().err.splitlines() == lines


def test_render_draws_the_named_camera(vcap, samples, tmp_path):
    options = "--bank", samples / "bank", "--cameras", samples / "cameras.json", "--frames", "28:29"
    assert vcap("render", samples / "take", *options, "-o", tmp_path)[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["around_01.png"]
    drawn, true = (np.array(Image.open(path / "around_01.png"))[..., 3] > 127 for path in (tmp_path, samples / "truth"))
    assert (drawn & true).sum() / (drawn | true).sum() > 0.85


def test_an_orbit_of_one_frame_shows_the_whole_performer(vcap, samples, tmp_path):
    options = "--bank", samples / "bank", "--orbit", "--frames", "20:21", "--size", "96x72"
    assert vcap("render", samples / "take", *options, "-o", tmp_path)[0] == 0
    solid = np.array([np.array(Image.open(path))[..., 3] > 127 for path in tmp_path.iterdir()])
    assert solid.shape == (60, 72, 96)
    assert solid.any(axis=2).sum(axis=1).min() > 50
    assert not solid[:, [0, -1]].any()
