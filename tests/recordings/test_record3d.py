"""Record3D files, old and new, and converting them."""

import json
import wave
import zipfile
from io import BytesIO

import av
import lzfse
import numpy as np
import pytest
from PIL import Image

from vcap.engine.errors import VCapError
from vcap.engine.recordings import Source, open_recording, sources
from vcap.engine.recordings.sound import write_sound
from vcap.engine.recordings.writer import convert

# The phone looks 30 degrees down from (1, 2, 3), then moves half a metre along its own line of sight.
COS, SIN = np.cos(np.radians(30)), 0.5
DOWN = [-np.sin(np.radians(15)), 0, 0, np.cos(np.radians(15))]
STILL = [0, 0, 0, 1, 0, 0, 0]
COMMON = {"w": 48, "h": 64, "fps": 30, "K": [50, 0, 0, 0, 50, 0, 24, 32, 1]}
OLD = COMMON | {"initPose": [*DOWN, 1, 2, 3], "poses": [STILL, [0, 0, 0, 1, 0, 0, -0.5]]}
NEW = COMMON | {
    "initPose": STILL,
    "poses": [[*DOWN, 1, 2, 3], [*DOWN, 1, 2 - SIN / 2, 3 - COS / 2]],
    "dw": 12,
    "dh": 16,
    "frameTimestamps": [7, 7.1],
    "perFrameIntrinsicCoeffs": [[50, 50, 24, 32], [52, 53, 25, 33]],
}


def make(path, metadata, changes=(), top=""):
    color, depth = BytesIO(), np.full((16, 12), 1.5, "<f4")
    Image.new("RGB", (48, 64), (200, 100, 0)).save(color, "JPEG")
    depth[0, 0] = np.nan
    members = {"metadata": json.dumps(metadata)}
    for index in range(2):
        members |= {f"rgbd/{index}.jpg": color.getvalue(), f"rgbd/{index}.depth": lzfse.compress(depth.tobytes())}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | dict(changes)).items():
            if data is not None:
                archive.writestr(top + name, data)
    return path


@pytest.mark.parametrize("metadata", [OLD, NEW, NEW | {"initPose": NEW["poses"][0]}])
def test_poses_are_opencv_from_the_first_frame_and_up_is_gravitys(tmp_path, metadata):
    recording = open_recording(make(tmp_path / "Danse é.R3D", metadata))
    assert recording.camera(0).world_from_camera == pytest.approx(np.eye(4))
    assert recording.camera(1).position == pytest.approx([0, 0, 0.5])
    assert recording.up == pytest.approx([0, -COS, -SIN])


@pytest.mark.parametrize("top", ["", "zipped again/"])
def test_depth_fills_the_colour_image_and_nan_is_a_hole(tmp_path, top):
    frame = open_recording(make(tmp_path / "a.r3d", OLD, top=top)).frame(1)
    expected = np.full((64, 48), 1.5)
    expected[:4, :4] = 0
    assert frame.depth == pytest.approx(expected)
    assert frame.color[9, 9].tolist() == pytest.approx([200, 100, 0], abs=2)


def test_converting_keeps_poses_times_lenses_and_up(tmp_path):
    source = open_recording(make(tmp_path / "a.r3d", NEW))
    convert(source, tmp_path / "out")
    copy = open_recording(tmp_path / "out")
    assert copy.times == pytest.approx([0, 0.1])
    assert copy.up == pytest.approx(source.up)
    assert copy.camera(1).K.tolist() == [[52, 0, 25], [0, 53, 33], [0, 0, 1]]
    assert copy.camera(1).world_from_camera == pytest.approx(source.camera(1).world_from_camera)
    assert copy.frame(1).depth == pytest.approx(source.frame(1).depth)
    assert copy.frame(1).color == pytest.approx(source.frame(1).color.astype(float), abs=2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metadata": None}, "no metadata"),
        ({"metadata": json.dumps(OLD | {"K": None})}, "metadata of .*: K: "),
        ({"metadata": json.dumps(OLD | {"poses": [STILL]})}, "2 frames but only 1 poses"),
        ({"rgbd/1.conf": lzfse.compress(bytes(7))}, r"1\.conf in .* is corrupt"),
        ({"rgbd/1.depth": lzfse.compress(bytes(768))[:-9]}, r"1\.depth in .* is corrupt"),
        ({"rgbd/1.depth": lzfse.compress(bytes(700))}, r"1\.depth in .* is corrupt"),
        ({"rgbd/1.depth": b"bvx2" + bytes(40) + b"bvx$"}, r"1\.depth in .* is corrupt"),
        ({"rgbd/1.jpg": b"\xff\xd8"}, r"1\.jpg in .* is corrupt"),
        ({"rgbd/1.jpg": bytes(20_000)}, r"1\.jpg in .* over the limit"),
        ({"rgbd/1.depth": lzfse.compress(bytes(20_000))}, r"1\.depth in .* over the limit"),
    ],
)
def test_a_broken_file_gets_one_message(tmp_path, monkeypatch, changes, message):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(VCapError, match=message):
        open_recording(make(tmp_path / "a.r3d", OLD, changes)).frame(1)


class Stream(BytesIO):
    """Makes zipfile write each member's sizes after its data, as phones do."""

    def seek(self, *_):
        raise OSError


@pytest.mark.parametrize("target", [BytesIO, Stream])
@pytest.mark.parametrize("wide", [False, True])
def test_frames_open_with_a_given_lens_when_a_cut_took_the_metadata(tmp_path, target, wide):
    path, data = make(tmp_path / "a.r3d", OLD), target()
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in reversed(whole.namelist()):
            with archive.open(name, "w", force_zip64=wide) as member:
                member.write(whole.read(name))
    path.write_bytes(data.getvalue()[: data.getvalue().index(b"metadata") + 40])
    with pytest.raises(VCapError, match=r"cut short after 2 whole frames and has no metadata.*--lens"):
        open_recording(path)
    assert open_recording(Source(path, focal=(50, 50))).frame(1).depth[9, 9] == 1.5


def test_an_unzipped_file_from_the_face_id_camera(tmp_path):
    depth = lzfse.compress(np.full((64, 48), 0.5, "<f4").tobytes())
    metadata = COMMON | {"poses": [STILL, STILL], "initPose": STILL, "cameraType": 0}
    with zipfile.ZipFile(make(tmp_path / "a.r3d", metadata, {"rgbd/0.depth": depth, "rgbd/1.depth": None})) as archive:
        archive.extractall(tmp_path / "a")
    recording = open_recording(tmp_path / "a/rgbd/0.jpg")
    assert (len(recording), recording.up, recording.frame(0).depth.max()) == (1, None, 0.5)
    assert "1 colour image" in recording.notes[0]


def test_confidence_takes_floating_samples_out_of_an_edge(tmp_path):
    depth, confidence = np.tile(np.float32([1] * 5 + [1.7] + [3] * 6), (16, 1)), np.full((16, 12), 2, np.uint8)
    members = {f"rgbd/{index}.depth": lzfse.compress(depth.tobytes()) for index in (0, 1)}
    members["rgbd/0.conf"] = lzfse.compress(confidence.tobytes())
    confidence[:, 4:7] = 1, 0, 1
    members["rgbd/1.conf"] = lzfse.compress(confidence.tobytes())
    recording = open_recording(make(tmp_path / "a.r3d", OLD, members))
    assert [np.unique(recording.frame(index).depth.round(3)).size for index in (0, 1)] == [3, 2]


def test_the_floor_of_a_real_handheld_take_stays_level_and_still(shared):
    recording = open_recording(shared / "data/recordings/record3d-dance/dance.r3d")
    floors = []
    for frame in map(recording.frame, (0, 30, 90)):
        rows, columns = np.mgrid[:960:4, :720:4]
        heights = frame.camera.unproject(columns, rows, frame.depth[::4, ::4]) @ recording.up
        counts, levels = np.histogram(heights, np.arange(-2, -0.5, 0.02))
        floors.append(levels[counts.argmax()])
        assert counts.max() > 4 * np.median(counts[counts > 0])  # a tilted floor would spread over many levels
    assert np.ptp(floors) < 0.04


def test_sound_is_written_for_the_length_of_the_frames(tmp_path):
    tone, m4a = np.sin(np.arange(48_000) * 2 * np.pi * 450 / 48_000).astype(np.float32) / 2, BytesIO()
    with av.open(m4a, "w", "ipod") as container:
        stream = container.add_stream("aac", 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
        frame.rate, frame.pts = 48_000, 0
        container.mux(stream.encode(frame) + stream.encode())
    assert not write_sound(open_recording(make(tmp_path / "a.r3d", OLD)), tmp_path / "a.wav")
    assert write_sound(open_recording(make(tmp_path / "b.r3d", OLD, {"sound.m4a": m4a.getvalue()})), tmp_path / "b.wav")
    with wave.open(str(tmp_path / "b.wav")) as file:
        heard = np.frombuffer(file.readframes(48_000), "<i2") / 2**15
    assert len(heard) == 2 * 48_000 / 30
    assert np.corrcoef(heard, tone[: len(heard)])[0, 1] > 0.95
