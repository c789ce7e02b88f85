"""The benchmark runs, and its long inputs are what it says. Nothing here judges a time."""

import json

import numpy as np

from vcap.engine import launch
from vcap.engine.bench.inputs import back_and_forth, link_played, write_played
from vcap.engine.recordings import Source, open_recording


def test_a_long_take_plays_a_short_one_back_and_forth_at_a_larger_size(samples, tmp_path):
    assert (back_and_forth(3, 8), back_and_forth(1, 3)) == ([0, 1, 2, 1, 0, 1, 2, 1], [0, 0, 0])
    short = open_recording(Source(samples / "take", 0, 3))
    write_played(short, tmp_path / "large", 3, (1280, 1024))
    link_played(tmp_path / "large", tmp_path / "long", 8)
    long = open_recording(tmp_path / "long")
    small, large = short.frame(1), long.frame(3)
    assert len(long) == 8 and large.color.shape == (1024, 1280, 3)
    rows, columns = (each[::50] for each in np.nonzero(small.depth))
    x, y, depth = large.camera.project(small.camera.unproject(columns, rows, small.depth[rows, columns])).T
    assert np.median(np.abs(large.depth[y.round().astype(int), x.round().astype(int)] - depth)) < 0.001


def test_one_section_runs_alone_and_those_of_blender_say_why_they_do_not(
    vcap, sample_capture, cache, tmp_path, monkeypatch
):
    monkeypatch.setattr(launch, "blender_command", lambda _: [])
    (tmp_path / "cache").symlink_to(cache)
    code, out, err = vcap("bench", "start", "background", "--small", "--repeats", 1, "--work", tmp_path, "--json")
    rows = json.loads(out)["rows"]
    assert code == 0 and [row["name"] for row in rows] == ["vcap --help", "small: First image from a prepared take"]
    assert all(row["value"] > 0 for row in rows) and "background: skipped, since there is no Blender" in err
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]
