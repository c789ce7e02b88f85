"""Folder recordings: as people save them, and as they break."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from vcap.engine.cache import default_cache
from vcap.engine.contents import recording_key
from vcap.engine.errors import VCapError
from vcap.engine.recordings import Source, open_recording, sources
from vcap.engine.recordings.summary import summarize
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
    (lambda t: [save(path, (64, 64), np.uint16) for path in (t / "depth").iterdir()], "not show the same view"),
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


def test_too_large_a_file_is_refused(take, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 200)
    with pytest.raises(VCapError, match=r"000000\.jpg .*over the limit"):
        open_recording(take).frame(0)


def test_another_format_is_named_as_such(tmp_path):
    (tmp_path / "take.mp4").touch()
    with pytest.raises(VCapError, match=r"take\.mp4 is not a recording"):
        open_recording(tmp_path / "take.mp4")


def test_the_key_follows_the_files_and_not_the_folder(take):
    before = recording_key(open_recording(take), default_cache())
    moved = take.rename(take.with_name("moved"))
    assert recording_key(open_recording(moved), default_cache()) == before
    cut(moved / "depth/000007.png")
    assert recording_key(open_recording(moved), default_cache()) != before


def test_a_failed_conversion_leaves_nothing_and_overwrites_nothing(take):
    with pytest.raises(VCapError, match="already exists"):
        convert(open_recording(take), take)
    cut(take / "color/000007.jpg")
    with pytest.raises(VCapError, match="corrupt"):
        convert(open_recording(take), take.with_name("out"))
    assert list(take.parent.iterdir()) == [take]


def test_an_image_with_no_partner_is_left_out_and_counted(take):
    for name in "depth/000004.png", "color/000007.jpg", "color/000008.jpg":
        (take / name).unlink()
    recording = open_recording(take)
    assert (recording.times * 30).round().tolist() == [0, 1, 2, 3, 5, 6, 9, 10, 11]
    assert recording.frame(6).depth[0, 0] == pytest.approx(1.009)
    assert recording.notes == ["Left out 1 colour image and 2 depth images of take for want of a partner."]


def test_a_half_written_last_frame_is_counted_as_lost(take):
    cut(take / "depth/000011.png")
    assert open_recording(take).notes == ["take is cut short: 11 whole frames read, 1 lost."]


@pytest.mark.parametrize(
    ("color", "depth"),
    [
        ("frame-{:06}.color.jpg", "frame-{:06}.depth.png"),
        ("{}.JPG", "{}.png"),
        ("rgb{}.png", "Depth ({}).tiff"),
        ("images/colour_{}.bmp", "images/depth_{}.pgm"),
    ],
)
def test_colour_and_depth_in_one_folder(tmp_path, color, depth):
    make(tmp_path, color, depth, range(1, 13), "unrelated.json")
    first = tmp_path / color.format(1)
    save(first.with_name("frame-000001.mask.png"), (48, 64), np.uint8)
    assert_in_order(open_recording(Source(first, field_of_view=60)))


def test_two_folders_of_any_names_with_the_lens_and_the_unit_given(tmp_path):
    make(tmp_path, "left/{}.jpg", "z/{}.png", intrinsic="unrelated.json")
    source = Source(tmp_path / "left/3.jpg", depth=tmp_path / "z", field_of_view=90, depth_unit=0.002, fps=12)
    recording = open_recording(source)
    assert pytest.approx(np.array([[32, 0, 31.5], [0, 32, 23.5], [0, 0, 1]])) == recording.camera(0).K
    assert (recording.frame(0).depth[0, 0], recording.times[6]) == (2, 0.5)
    assert recording_key(open_recording(replace(source, depth_unit=0.001)), default_cache()) != recording_key(
        recording, default_cache()
    )
    with pytest.raises(VCapError, match=r"intrinsics are missing.*--lens"):
        open_recording(replace(source, field_of_view=None))
    with pytest.raises(VCapError, match=r"centre \(640, 360\) is outside the 64x48"):
        open_recording(replace(source, focal=(600, 600), centre=(640, 360)))


def test_floating_point_depth_is_in_metres_and_nothing_is_unpickled(take):
    for path in list((take / "depth").iterdir()):
        depth = np.array(Image.open(path)) / 1000
        depth[1, :3] = np.nan, -1, 1e10
        np.save(path.with_suffix(".npy"), depth)
        path.unlink()
    assert_in_order(open_recording(take))
    assert not open_recording(take).frame(0).depth[1, :3].any()
    np.save(take / "depth/000002.npy", np.full((48, 64), None))
    with pytest.raises(VCapError, match="corrupt"):
        open_recording(take).frame(2)


def test_second_copies_of_frames_and_another_programs_calibration_are_passed_over(take):
    for path in list((take / "depth").iterdir()):
        np.save(path.with_suffix(".npy"), np.zeros((48, 64)))
    (take / "intrinsic.json").write_text('{"fx": 50, "fy": 50}')
    assert_in_order(open_recording(Source(take, focal=(50, 50))))


def test_names_that_are_times_are_paired_by_time(tmp_path):
    make(tmp_path, "rgb/{:.3f}.png", "depth/{:.3f}5.png", 100.01 + np.arange(COUNT) / 8)
    (tmp_path / "depth/100.0105.png").rename(tmp_path / "depth/99.0.png")
    recording = open_recording(tmp_path)
    assert (len(recording), recording.fps, recording.frame(0).depth[0, 0]) == (11, 8, pytest.approx(1.001))


@pytest.mark.parametrize(
    ("color", "depth"),
    [("take2_Color_{}.500.png", "take2_Depth_{}.900.png"), ("color/{}000.png", "depth/{}007.png")],
)
def test_times_in_names_may_be_in_milliseconds_or_less(tmp_path, color, depth):
    make(tmp_path, color, depth, 1612345678901 + 40 * np.arange(COUNT))
    assert_in_order(open_recording(tmp_path))
    assert open_recording(tmp_path).fps == 25


def test_a_video_or_a_document_in_a_folder_of_frames_opens_the_frames(take):
    (take / "preview.mp4").touch()
    (take / "notes.docx").write_bytes(b"PK\3\4")
    assert [open_recording(take / name).path for name in ("preview.mp4", "notes.docx")] == [take, take]


def test_depth_that_no_sensor_could_measure_is_remarked_on(take):
    set_intrinsics(take, depth_scale=50)
    assert "20 m, so the depth unit may be wrong" in summarize(open_recording(take))["notes"][0]
