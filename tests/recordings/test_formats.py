"""What holds for every format: the same frames come back, from any path inside, whole or cut or damaged."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from vcap.engine.cache import default_cache
from vcap.engine.contents import recording_key
from vcap.engine.errors import VCapError
from vcap.engine.recordings import limits, open_recording
from vcap.engine.recordings.summary import summarize
from vcap.tests.recordings.writers import WRITERS

every_format = pytest.mark.parametrize("name", WRITERS)
JPEG, HUE, POSED = {"r3d", "record3d_exr"}, {"depthkit", "depthkit_stills"}, {"open3d", "tum", "stray"}


def files_of(source):
    folder = source.path if source.path.is_dir() else source.path.parent
    return sorted(path for path in folder.rglob("*") if path.is_file())


def assert_same(name, found, frames):
    assert len(found) == len(frames)
    for frame, original in zip(found, frames):
        assert np.abs(frame.color - original.color.astype(int)).max() <= (4 if name in JPEG else 0)
        assert np.abs(frame.depth - original.depth).max() < (0.0014 if name in HUE else 1e-6)  # 4 m over 1530 hues
        assert frame.depth.dtype == np.float32
        np.testing.assert_allclose(frame.camera.K, original.camera.K, atol=1e-9)


@every_format
def test_the_frames_come_back_in_any_order_on_any_thread(name, written, frames):
    source, order = written(name), [7, 6, 0, 11, 1, 2, 3, 10, 4, 5, 9, 8]
    before = [(path, path.read_bytes()) for path in files_of(source)]
    recording = open_recording(source)
    with ThreadPoolExecutor(3) as pool:
        assert_same(name, list(pool.map(recording.frame, order)), [frames[index] for index in order])
    assert recording.times == pytest.approx(np.arange(12) / 30, abs=1e-3)
    assert (recording.fps, recording.notes) == (pytest.approx(30, abs=0.01), [])
    pose = frames[9].camera.world_from_camera if name in POSED | JPEG else np.eye(4)
    assert recording.camera(9).world_from_camera == pytest.approx(pose, abs=1e-5)
    assert recording.up == (pytest.approx([0, -1, 0]) if name in {"stray", *JPEG} else None)
    assert [(path, path.read_bytes()) for path in files_of(source)] == before


@every_format
def test_any_file_opens_the_recording_whatever_its_case_and_litter(name, written, frames):
    source = written(name)
    root = source.path if source.path.is_dir() else source.path.parent
    for path in sorted(root.rglob("*"), reverse=True):
        if path.suffix in (".json", ".txt", ".csv", ".log"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        path.rename(path.with_name(path.name.upper()))
    files = files_of(replace(source, path=root))
    for path in files:
        for litter in "Thumbs.db", ".DS_Store", f"._{path.name}":
            path.with_name(litter).write_bytes(b"\0\5\26\7")
    for path in root, files[0], files[len(files) // 2], files[-1], files[-1].with_name("Thumbs.db"):
        recording = open_recording(replace(source, path=path))
        assert len(recording) == 12
        assert_same(name, [open_recording(recording.source).frame(10)], [frames[10]])


@every_format
def test_a_range_is_a_recording_of_its_own(name, written):
    source = written(name)
    whole, part = open_recording(source), open_recording(replace(source, start=4, stop=9))
    assert (len(part), part.times[0], len(open_recording(part.source))) == (5, 0, 5)
    assert (part.frame(1).color == whole.frame(5).color).all()
    assert part.camera(0).world_from_camera == pytest.approx(np.eye(4))
    assert part.camera(4).world_from_camera == pytest.approx(whole.camera(4).world_from_camera, abs=0.01)
    assert recording_key(part, default_cache()) != recording_key(whole, default_cache())
    with pytest.raises(VCapError, match="frames 0 to 11, so the range 4:13"):
        open_recording(replace(source, start=4, stop=13))


@pytest.mark.parametrize("name", ["r3d", "kinect", "realsense_bag", "realsense_db3", "depthkit", "stray"])
def test_a_cut_file_gives_its_whole_frames_and_counts_the_lost(name, frames, tmp_path):
    noise = np.random.default_rng(0).integers(0, 4, (12, 48, 64, 3), np.uint8)  # so that every frame is as large
    frames = [replace(frame, color=frame.color + each) for frame, each in zip(frames, noise)]
    streaming = {"container_options": {"movflags": "faststart"}}
    options = {"depthkit": streaming, "stray": streaming, "realsense_db3": {"compress": False}}.get(name, {})
    source = WRITERS[name](tmp_path, frames, **options)
    path, whole = source.path if source.path.is_file() else source.path / "rgb.mp4", open_recording(source)
    expected, data, counts = [whole.frame(index) for index in range(12)], path.read_bytes(), []
    for share in 0.9, 0.77, 0.6, 0.45, 0.3:
        path.write_bytes(data[: int(share * len(data))])
        recording = open_recording(source)
        assert_same("", [recording.frame(index) for index in range(len(recording))], expected[: len(recording)])
        counts.append(len(recording))
        (note,) = recording.notes
        assert f"cut short: {len(recording)} whole frame" in note
        assert int(note.split()[-2]) == pytest.approx(12 - len(recording), abs=2 if "about" in note else 0)
    assert counts == pytest.approx([10.5, 9, 7, 5, 3], abs=1.6)


@every_format
def test_too_many_frames_are_refused(name, written, monkeypatch):
    source = written(name)
    monkeypatch.setattr(limits, "MAX_FRAMES", 11)
    with pytest.raises(VCapError, match="over the limit of 11"):
        open_recording(source)


@every_format
def test_too_large_an_image_is_refused(name, written, monkeypatch):
    source = written(name)
    monkeypatch.setattr(limits, "MAX_SIDE", 63)
    with pytest.raises(VCapError, match="limit of 1 to 63 pixels"):
        open_recording(source).frame(0)


def mutated(data, random):
    data, at = bytearray(data), int(len(data) * random.random() ** 3)  # headers come first
    match random.integers(6):
        case 0:
            del data[int(len(data) * random.random()) :]
        case 1:
            del data[at : at + random.integers(1, 40)]
        case 2:
            data[at : at + 4] = [b"\xff\xff\xff\x7f", bytes(4), b"\xff" * 4, b"1e99", b"-0.0", b"NaN "][
                random.integers(6)
            ]
        case 3:
            digits = [place for place, byte in enumerate(data[:9000]) if 48 <= byte < 58] or [0]
            at = random.choice(digits)
            data[at : at + 1] = [b"0", b"9", b"-", b"99999999", b"e9", b"e-99", b"e300"][random.integers(7)]
        case _:
            for place in [at, *random.integers(len(data), size=random.integers(8))]:
                data[place] = random.integers(256)
    return bytes(data)


@every_format
@pytest.mark.filterwarnings("error")
def test_damage_gives_frames_or_a_message(name, written, capfd, rounds=80, seed=0):
    source, random, refused = written(name), np.random.default_rng(seed), 0
    files = [path for path in files_of(source) if not any(digit in path.stem[-1] for digit in "3456789")]
    files += [path for path in files if not path.stem[-1].isdigit()] * 5
    for _ in range(rounds):
        path, began = files[random.integers(len(files))], time.process_time()
        data = path.read_bytes()
        path.write_bytes(mutated(data, random))
        try:
            recording = open_recording(source)
            summarize(recording)
            for frame in map(recording.frame, range(len(recording))):
                assert frame.color.shape == (*frame.depth.shape, 3) == (frame.camera.height, frame.camera.width, 3)
                assert np.isfinite(frame.depth).all() and frame.depth.min() >= 0
        except VCapError as error:
            assert "prise d'été" in str(error)
            refused += 1
        assert time.process_time() - began < 30, "a hang"
        path.write_bytes(data)
    assert refused
    assert capfd.readouterr() == ("", "") or name == "record3d_exr"  # OpenEXR prints what it finds wrong


SAMPLES = {  # frames, width, height and median depth
    "depthkit-dkvfx/Test.mov": (48, 512, 424, 0.83),
    "depthkit-stills/Chae_Demo_Upres.txt": (1, 1024, 512, 2.05),
    "depthkit-stills/autumn-poster.png": (1, 2288, 2048, 2.04),
    "k4a-mkv-pyk4a": (1, 1280, 720, 1.44),
    "realsense-bag/single_depth_color_640x480.bag": (1, 640, 480, 1.53),
    "realsense-bag/single_depth_color_640x480.converted.db3": (1, 640, 480, 1.53),
    "record3d-dance/dance.r3d": (120, 720, 960, 2.4),
    "record3d-exr/depth/3.exr": (12, 1440, 1920, 0.38),
    "tum-pair/rgb.txt": (1, 640, 480, 1.18),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_every_real_sample_opens(shared, path):
    summary = summarize(open_recording(shared / "data/recordings" / path))
    assert [summary[key] for key in ("frames", "width", "height")] == list(SAMPLES[path][:3])
    assert summary["median_depth"] == pytest.approx(SAMPLES[path][3], rel=0.1)
