"""A batch makes only what it must, and the same files however it is split."""

import copy
import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from vcap.engine import messages, seals
from vcap.engine.camera import Camera
from vcap.engine.capture import Capture, prepare
from vcap.engine.chunks import chunk_of
from vcap.engine.errors import VCapError
from vcap.engine.png import write_png
from vcap.engine.progress import silent
from vcap.engine.scene.bake import bake
from vcap.engine.scene.output import write_pictures
from vcap.engine.weights import load_blender, write_weights

LENS = [[80, 0, 23.5], [0, 80, 31.5], [0, 0, 1]]
VIEW = messages.View(0, Camera(48, 64, np.array(LENS)))


def write_cameras(path, moved=None):
    """Two on each of the take's frames."""
    cameras = []
    for number in range(12):
        pose = np.eye(4)
        pose[0, 3] = 0.1 * (number % 2) + 0.001 * (number == moved)
        view = {"name": str(number), "frame": number // 2, "width": 48, "height": 64, "K": LENS}
        cameras.append(view | {"sensor_from_camera": pose.tolist()})
    path.write_text(json.dumps({"cameras": cameras}))


@pytest.fixture
def render(vcap, tiny, tiny_cache, tmp_path):
    """Runs `vcap render` on a copy of the tiny take. Gives the names of the files that it wrote, or else its error."""
    shutil.copytree(tiny / "take", tmp_path / "take", copy_function=shutil.copyfile)
    shutil.copytree(tiny_cache, tmp_path / "cache")
    write_cameras(tmp_path / "cameras.json")

    def run(*options, out="out"):
        before = {path: path.stat().st_ino for path in (tmp_path / out).glob("*")}
        inputs = tmp_path / "take", "--bank", tiny / "bank", "--cameras", tmp_path / "cameras.json"
        code, run.out, run.err = vcap("render", *inputs, "--cache", tmp_path / "cache", "-o", tmp_path / out, *options)
        made = sorted(int(path.stem) for path in (tmp_path / out).glob("*") if path.stat().st_ino != before.get(path))
        return run.err.splitlines()[-1] if code else made

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_rerun_makes_only_what_is_missing_damaged_or_changed(render, tmp_path):
    assert render() == list(range(12)) and "Finding" not in render.err  # a copy of the take is the same take
    out, unbroken = tmp_path / "out", contents(tmp_path / "out")
    assert render() == [] and "12 more were up to date" in render.out
    (out / "1.png").unlink()
    os.truncate(out / "2.png", len(unbroken["2.png"]) - 1)
    os.truncate(out / "3.png", 0)
    shutil.copy(out / "0.png", out / "4.png")
    Image.open(out / "5.png").save(out / "5.png")
    (out / "6.png").write_bytes(unbroken["6.png"][:-40] + b"?" * 8 + unbroken["6.png"][-32:])
    assert render() == [1, 2, 3, 4, 5, 6] and contents(out) == unbroken
    write_cameras(tmp_path / "cameras.json", moved=7)
    assert render() == [7]


def test_other_weights_make_every_picture_again(render, tmp_path):
    network = copy.deepcopy(load_blender())
    next(network.parameters()).data *= 1.01
    write_weights(tmp_path / "other.safetensors", network)
    assert render("--frames", ":1") == render("--frames", ":1", "--weights", tmp_path / "other.safetensors") == [0, 1]


def test_chunks_in_any_order_make_the_unbroken_runs_files(render, tmp_path):
    render(out="unbroken")
    assert [render("--chunk", f"{index}/4") for index in (3, 4, 1, 2)] == [[6, 7, 8, 9], [10, 11], [0, 1, 2, 3], [4, 5]]
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")
    assert render("--chunk", "7/7", out="none") == [] and "cannot be 0/4" in render("--chunk", "0/4")


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 50), st.integers(1, 60))
def test_chunks_cover_the_frames_once_and_evenly(count, chunks):
    runs = [chunk_of(range(5, 5 + 3 * count, 3), f"{index + 1}/{chunks}") for index in range(chunks)]
    assert [frame for run in runs for frame in run] == list(range(5, 5 + 3 * count, 3))
    assert max(map(len, runs)) - min(map(len, runs)) <= 1


def test_a_changed_source_is_prepared_again_and_one_that_changes_meanwhile_is_reported(render, tmp_path, monkeypatch):
    render("--frames", "2:3")
    before, frame = cv2.imread(str(tmp_path / "out/4.png")), tmp_path / "take/color/000002.jpg"
    cv2.imwrite(str(frame), cv2.imread(str(frame))[..., ::-1])
    assert render("--frames", "2:3") == [4, 5]
    assert np.abs(cv2.imread(str(tmp_path / "out/4.png")) - before.astype(int)).max() > 20

    def meddling(*arguments, draw=Capture.render):
        with (tmp_path / "take/intrinsic.json").open("a") as file:
            file.write("\n")
        return draw(*arguments)

    monkeypatch.setattr(Capture, "render", meddling)
    assert "intrinsic.json changed while it was in use" in render("--frames", "3:4")


def test_a_corrupt_cache_entry_costs_only_its_own_stage(render, tmp_path):
    render()
    for file in (tmp_path / "cache" / "tracks").glob("*/*.np?"):
        os.truncate(file, 100)
    assert render() == [] and "Finding" not in render.err


def test_a_full_disk_is_explained_and_leaves_nothing_partial(render, tmp_path):
    render("--frames", ":1")
    kept = contents(tmp_path / "out")
    with full_disk():
        rendering = render()
        shutil.rmtree(tmp_path / "cache" / "tracks")
        preparing = render()
    assert all("Cannot write" in error and "Free some space" in error for error in (rendering, preparing))
    assert contents(tmp_path / "out") == kept and not list(tmp_path.glob("cache/tracks/*/"))
    assert render() == list(range(2, 12))


@pytest.mark.parametrize("suffix", ["png", "exr", "mov", "mp4"])
def test_each_format_resumes_and_explains_a_full_disk(tiny, tiny_cache, tmp_path, suffix):
    def write(view=VIEW):
        return write_pictures([capture], messages.RenderRequest([], [messages.Picture(path, [view])], 48, 64), silent)

    capture, path = prepare(tiny / "take", tiny / "bank", tiny_cache), tmp_path / f"a.{suffix}"
    assert [write(), write(), write(replace(VIEW, gain=np.full(3, 0.5))), write()] == [0, 1, 0, 0]
    whole = path.read_bytes()
    os.truncate(path, len(whole) - 1)
    with full_disk(), pytest.raises(VCapError, match=f"Cannot write .*a.{suffix}"):
        write()
    assert write() == 0 and contents(tmp_path) == {path.name: whole}
    if suffix in ("mov", "mp4"):
        with av.open(str(path)) as video:
            assert len(list(video.decode(video=0))) == 1


def test_a_bake_on_a_full_disk_keeps_the_frames_that_it_had(tiny, tiny_cache, tmp_path):
    def add(number):
        request = messages.BakeRequest(None, tmp_path, [messages.BakeFrame(number, [], VIEW)], np.eye(4), 1.5)
        bake(prepare(tiny / "take", tiny / "bank", tiny_cache), None, request, silent)

    add(1)
    before = contents(tmp_path)
    with full_disk(), pytest.raises(VCapError, match="Free some space"):
        add(2)
    assert contents(tmp_path) == before


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([3, 4]))
def test_a_sealed_png_is_read_exactly_by_another_library(tmp_path_factory, height, width, channels):
    image = np.random.default_rng(width).integers(0, 256, (height, width, channels), np.uint8)[:, ::-1]
    write_png(path := tmp_path_factory.mktemp("png") / "a.png", image, "inputs")
    Image.open(path).verify()
    np.testing.assert_array_equal(Image.open(path), image)
    assert seals.is_done(path, "inputs") and not seals.is_done(path, "others")


def test_the_performer_can_be_chosen_from_the_command_line(render, tmp_path):
    assert "fits the chosen person" in render("--person", "3")
    assert "fits the chosen person" in render("--bank-far", "0.5")
    assert "range is empty" in render("--near", "3", "--far", "2")
    (mattes := tmp_path / "mattes").mkdir()
    assert "holds 0 mattes" in render("--mattes", mattes)
    assert "holds the mattes" in render("--mattes", mattes, out="mattes")
