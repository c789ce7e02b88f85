"""Folder recordings: as people save them, and as they break."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from vcap.engine.errors import VCapError
from vcap.engine.recordings import folder as folder_module
from vcap.engine.recordings import open_recording, sources
from vcap.engine.recordings.upsample import upsample_depth
from vcap.engine.recordings.writer import convert

INTRINSICS = {"width": 64, "height": 48, "intrinsic_matrix": [50, 0, 0, 0, 60, 0, 31.5, 23.5, 1]}
COUNT = 12


def make(root, color="color/{:06}.jpg", depth="depth/{:06}.png", numbers=range(COUNT), intrinsic="intrinsic.json"):
    """Frame i is red 20 i, with noise in green, at 1 m + i mm."""
    noise = np.random.default_rng(0).integers(0, 60, (48, 64))
    for index, number in enumerate(numbers):
        pixels = np.dstack([np.full((48, 64), 20 * index), noise, np.zeros((48, 64))]).astype(np.uint8)
        for pattern, image in (color, pixels), (depth, np.full((48, 64), 1000 + index, np.uint16)):
            path = root / pattern.format(number)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(path)
    (root / intrinsic).write_text(json.dumps(INTRINSICS))
    return root


def assert_in_order(recording):
    with ThreadPoolExecutor(3) as pool:
        frames = list(pool.map(recording.frame, range(len(recording))))
    assert [frame.depth[0, 0] for frame in frames] == pytest.approx(1 + np.arange(COUNT) / 1000)
    assert [frame.color[..., 0].mean() for frame in frames] == pytest.approx(20 * np.arange(COUNT), abs=7)


def set_intrinsics(root, **changes):
    (root / "intrinsic.json").write_text(json.dumps(INTRINSICS | changes))


@pytest.fixture
def take(tmp_path):
    return make(tmp_path / "take")


def test_frames_are_rgb_and_metres_with_a_column_major_matrix(take):
    recording = open_recording(take)
    assert_in_order(recording)
    frame = recording.frame(3)
    assert (frame.color.shape, frame.color.dtype, frame.depth.dtype) == ((48, 64, 3), np.uint8, np.float32)
    assert frame.camera.K.tolist() == [[50, 0, 31.5], [0, 60, 23.5], [0, 0, 1]]
    assert (recording.fps, recording.times[3], recording.up) == (30, 0.1, None)


@pytest.mark.parametrize("inside", ["intrinsic.json", "color", "depth/000003.png", "color/000000.jpg", "notes.txt"])
def test_anything_inside_opens_the_folder(take, inside):
    (take / "notes.txt").touch()
    assert open_recording(take / inside).path == take


@pytest.mark.parametrize(
    "layout",
    [
        {"color": "Color/{}.JPG", "depth": "DEPTH/{}.PNG", "intrinsic": "Intrinsic.JSON"},
        {"color": "rgb/frame_{}.png", "depth": "depth/d{:05}.png", "numbers": range(5, 125, 10)},
        {"color": "image/{}.jpeg", "depth": "depth/{}1.png", "numbers": 1305031102 + np.arange(COUNT) / 8},
    ],
)
def test_names_as_people_save_them(tmp_path, layout):
    root = make(tmp_path / "prise d'été 撮影 [1]", **layout)
    for folder in (path for path in root.iterdir() if path.is_dir()):
        for litter in "Thumbs.db", "._0.png", ".DS_Store":
            (folder / litter).write_bytes(b"\0\5\26\7")
    assert_in_order(open_recording(root))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_depth_scale_and_fps_come_from_the_file(take, encoding):
    (take / "intrinsic.json").write_text(json.dumps(INTRINSICS | {"depth_scale": 4000, "fps": 15}), encoding=encoding)
    recording = open_recording(take)
    assert (recording.frame(0).depth[0, 0], recording.times[3]) == (0.25, 0.2)


def cut(path, keep=0.8):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * keep)])


def zero_tail(path):
    path.write_bytes(path.read_bytes()[:-200] + bytes(200))


def flip_byte(path):
    data = bytearray(path.read_bytes())
    data[-24] ^= 1
    path.write_bytes(data)


def save(path, shape, dtype):
    Image.fromarray(np.zeros(shape, dtype)).save(path)


def trajectory(root, **values):
    (root / "trajectory.json").write_text(json.dumps({"version": 1} | values))


BROKEN = [
    (shutil.rmtree, "does not exist"),
    (lambda t: shutil.rmtree(t / "depth"), "no depth/ folder"),
    (lambda t: [path.unlink() for path in (t / "color").iterdir()], "holds no JPEG or PNG"),
    (lambda t: (t / "depth/000004.png").unlink(), "12 colour images but 11 depth images.*000004.jpg has no partner"),
    (lambda t: (t / "depth/000004.png").rename(t / "depth/000012.png"), "numbered differently.*000004.jpg"),
    (lambda t: (t / "intrinsic.json").unlink(), "intrinsics are missing.*intrinsic_matrix"),
    (lambda t: cut(t / "intrinsic.json"), "intrinsic.json is not valid JSON"),
    (lambda t: set_intrinsics(t, intrinsic_matrix=[50, 0, 31, 0, 60, 23, 0, 0, 1]), "column by column"),
    (lambda t: set_intrinsics(t, depth_scale=0.001), "units per metre, which is 1000"),
    (lambda t: set_intrinsics(t, fps=float("nan")), "fps: .*finite"),
    (lambda t: set_intrinsics(t, width=100_000), "width: .*8192"),
    (lambda t: save(t / "depth/000002.png", (48, 64), np.uint8), "000002.png is an 8-bit"),
    (lambda t: save(t / "depth/000002.png", (24, 32), np.uint16), "000002.png is 32x24.*64x48"),
    (lambda t: cut(t / "color/000002.jpg"), "000002.jpg is corrupt"),
    (lambda t: cut(t / "color/000002.jpg", 0), "000002.jpg is corrupt"),
    (lambda t: zero_tail(t / "color/000002.jpg"), "000002.jpg is corrupt"),
    (lambda t: cut(t / "depth/000002.png"), "000002.png is corrupt"),
    (lambda t: flip_byte(t / "depth/000002.png"), "000002.png is corrupt"),
    (lambda t: trajectory(t, version=2), "trajectory.json: version"),
    (lambda t: trajectory(t, times=[0, 1]), "describes 2 frames, but the folder holds 12"),
    (lambda t: trajectory(t, times=[0] * COUNT), "frame 1 is not after"),
]


@pytest.mark.parametrize(("damage", "message"), BROKEN)
def test_a_broken_recording_gets_one_message(take, damage, message, capfd):
    damage(take)
    with pytest.raises(VCapError, match=message):
        open_recording(take).frame(2)
    assert capfd.readouterr() == ("", "")


def test_limits_on_frames_and_file_size(take, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 200)
    with pytest.raises(VCapError, match=r"000000\.jpg .*over the limit"):
        open_recording(take).frame(0)
    monkeypatch.setattr(folder_module, "MAX_FRAMES", COUNT - 1)
    with pytest.raises(VCapError, match="12 images, over the limit of 11"):
        open_recording(take)


def test_another_format_is_named_as_such(tmp_path):
    (tmp_path / "take.mp4").touch()
    with pytest.raises(VCapError, match=r"take\.mp4 is not a recording"):
        open_recording(tmp_path / "take.mp4")


def test_the_fingerprint_follows_the_files_and_not_the_folder(take):
    before = open_recording(take).fingerprint()
    moved = take.rename(take.with_name("moved"))
    assert open_recording(moved).fingerprint() == before
    cut(moved / "depth/000007.png")
    assert open_recording(moved).fingerprint() != before


def test_a_failed_conversion_leaves_nothing_and_overwrites_nothing(take):
    with pytest.raises(VCapError, match="already exists"):
        convert(open_recording(take), take)
    cut(take / "color/000007.jpg")
    with pytest.raises(VCapError, match="corrupt"):
        convert(open_recording(take), take.with_name("out"))
    assert list(take.parent.iterdir()) == [take]


def test_raised_depth_keeps_a_slope_at_the_right_pixel_centres():
    slope = np.tile(2 + 0.01 * np.arange(8, dtype=np.float32), (4, 1))
    centres = (np.arange(30) + 0.5) / 3.75 - 0.5
    assert upsample_depth(slope, 30, 15)[7] == pytest.approx(2 + 0.01 * centres.clip(0, 7))


def test_raised_depth_invents_nothing_at_edges_and_holes():
    raised = upsample_depth(np.array([[1, 1, 3, 0]], np.float32), 16, 2)
    assert raised[0].tolist() == [1] * 8 + [3] * 4 + [0] * 4
