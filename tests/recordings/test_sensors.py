"""What is particular to RealSense, Kinect, video, Stray Scanner, TUM and Depthkit recordings."""

import json
import sqlite3
import wave
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import zstandard

from vcap.engine.errors import VCapError
from vcap.engine.recordings import open_recording
from vcap.engine.recordings.sound import write_sound
from vcap.engine.recordings.stamps import MOST_READS, exposure_times
from vcap.tests.recordings import writers


def numbers_of(recording):
    """Which of the small take's frames each one's colour and depth are."""
    frames = map(recording.frame, range(len(recording)))
    return [(round(each.color[..., 0].mean() / 20), round((each.depth[40, 0] - 3) * 1000)) for each in frames]


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(
    "encoding",
    ["rgb8", "bgr8", "rgba8", "bgra8", "yuyv", "uyvy", "nv12", "m420", "y411", "raw16", "y8", "y16"],
)
def test_each_encoding_that_the_sdk_records(tmp_path, frames, encoding, compress):
    frame = open_recording(writers.realsense_db3(tmp_path, frames[5:6], compress, encoding=encoding)).frame(0)
    expected = writers.packed(frames[5].color, "y8")[..., None] if encoding in ("y8", "y16") else frames[5].color
    lossless = encoding in ("rgb8", "bgr8", "rgba8", "bgra8", "y8", "y16")
    assert np.abs(frame.color - expected.astype(int))[1:-1, 1:-1].max() <= (0 if lossless else 7)
    assert frame.depth == pytest.approx(frames[5].depth)


@pytest.mark.parametrize("compress", [False, True])
def test_mjpeg_as_the_sdk_records_it(tmp_path, frames, compress):
    """The SDK gives a software device's JPEG no length, so the picture is put into its message afterwards."""

    def filled(message):
        jpeg = writers.encoded(frames[5].color, "JPEG")
        empty, data = (zstandard.compress(each) if compress else each for each in (b"", jpeg))
        assert message.endswith(len(empty).to_bytes(4, "little") + empty)
        return message[: -len(empty) - 4] + len(data).to_bytes(4, "little") + data

    source = writers.realsense_db3(tmp_path, frames[5:6], compress, encoding="mjpeg")
    with closing(sqlite3.connect(source.path)) as database, database:
        database.create_function("filled", 1, filled)
        colour = "SELECT id FROM topics WHERE name LIKE '%Color_0/image/data%'"
        database.execute(f"UPDATE messages SET data = filled(data) WHERE topic_id IN ({colour})")
    assert np.abs(open_recording(source).frame(0).color - frames[5].color.astype(int))[1:-1, 1:-1].max() <= 7


def test_a_database_of_whole_zstd_messages(tmp_path, frames):
    source = writers.realsense_db3(tmp_path, frames[:3], compress=False)
    with closing(sqlite3.connect(source.path)) as database, database:
        database.create_function("zstd", 1, zstandard.compress)
        database.execute("UPDATE messages SET data = zstd(data)")
    assert numbers_of(open_recording(source)) == [(0, 0), (1, 1), (2, 2)]


def test_dropped_images_are_counted_and_the_rest_keep_their_partners(tmp_path, frames):
    def shown(number):
        return {"color_lag": 0.01, "kinds": {0: ["depth"], 5: ["color"], 6: []}.get(number, ["depth", "color"])}

    dropped = [(0, b"rgb8"), (5, b"mono16"), (6, b"rgb8"), (6, b"mono16")]
    for source in (
        writers.realsense_db3(tmp_path, frames, shown=shown),
        writers.realsense_bag(tmp_path, frames, dropped=dropped),
    ):
        recording, kept = open_recording(source), [1, 2, 3, 4, 7, 8, 9, 10, 11]
        assert numbers_of(recording) == list(zip(kept, kept))
        assert recording.times * 30 == pytest.approx(np.subtract(kept, 1), abs=0.01)
        assert "1 colour image and 1 depth image" in recording.notes[0]


@pytest.mark.parametrize(("drops", "error"), [(0, 1e-6), (5, 1e-6), (900, 0.012)])
def test_a_long_streams_times_come_from_few_of_its_images(drops, error):
    random, reads = np.random.default_rng(0), []
    counts = np.delete(np.arange(10_000), random.choice(10_000, drops, replace=False))
    exposed = 77 + counts / 29.97
    times = exposure_times(
        exposed - 70 + random.uniform(0, 0.01, len(counts)), 30, lambda i: reads.append(i) or (counts[i], exposed[i])
    )
    assert np.abs(times - exposed).max() < error
    assert len(reads) <= MOST_READS


@pytest.mark.parametrize("compression", [None, "BZ2"])
def test_a_bag_that_was_never_closed(tmp_path, frames, compression):
    path = writers.realsense_bag(tmp_path, frames, compression).path
    data = path.read_bytes()
    at = data.index(b"index_pos=") + 10
    path.write_bytes((data[:at] + bytes(8) + data[at + 8 :])[: int.from_bytes(data[at : at + 8], "little")])
    assert numbers_of(open_recording(path)) == [(index, index) for index in range(12)]
    assert "at least 1 lost" in open_recording(path).notes[0]


def test_a_long_database_keeps_its_frames_when_a_cut_takes_the_tree_above_them(tmp_path, frames):
    path = writers.realsense_db3(tmp_path, frames, compress=False).path
    with closing(sqlite3.connect(path)) as database, database:
        length = path.stat().st_size
        database.executemany("INSERT INTO messages VALUES (NULL, 1, 0, ?)", [(bytes(3000),)] * 900)
    path.write_bytes(path.read_bytes()[:length])
    assert len(open_recording(path)) >= 11


def test_another_programs_bag_is_told_by_its_topics(tmp_path, frames):
    with pytest.raises(VCapError, match=r"not recorded by the RealSense SDK.*'/camera/sensor_0/Depth_0/image/data'"):
        open_recording(writers.realsense_bag(tmp_path, frames, prefix="/camera"))


def test_a_realsense_without_colour_is_named(tmp_path, frames):
    with pytest.raises(VCapError, match="has no colour images"):
        open_recording(writers.realsense_db3(tmp_path, frames[:2], shown=lambda _: {"kinds": ["depth"]}))


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize("codec", ["MJPG", "NV12", "YUY2", "BGRA"])
def test_a_kinect_whose_first_captures_have_no_colour_and_whose_clock_is_far_along(tmp_path, frames, codec, tagged):
    recording = open_recording(
        writers.kinect(tmp_path, frames, codec=codec, without_color=[0, 1], start=30 * 10**9, tagged=tagged)
    )
    assert numbers_of(recording) == [(index, index) for index in range(2, 12)]
    assert recording.times[-1] == pytest.approx(0.3, abs=0.002)
    assert "2 depth images" in recording.notes[0]


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {"crf": "12", "x264-params": "keyint=7:bframes=3:b-adapt=0:scenecut=0:open-gop=1"}),
        ("libx265", {"crf": "12", "x265-params": "keyint=7:bframes=3:b-adapt=0:scenecut=0:log-level=none"}),
    ],
)
@pytest.mark.parametrize("writer", [writers.stray, writers.loose_video])
def test_a_video_stored_out_of_order_is_read_by_number(tmp_path, frames, writer, codec, options):
    recording = open_recording(writer(tmp_path, frames * 4, codec=codec, options=options))
    for index in np.random.default_rng(0).permutation(48):
        assert recording.frame(index).color[..., 0].mean() == pytest.approx(20 * (index % 12), abs=6)


def test_a_ranges_sound_starts_with_its_first_frame(tmp_path, frames):
    source = replace(writers.loose_video(tmp_path, frames, sound=True), start=6, stop=9)
    assert write_sound(open_recording(source), tmp_path / "sound.wav")
    with wave.open(str(tmp_path / "sound.wav")) as file:
        heard = np.frombuffer(file.readframes(48_000), "<i2") / 2**15
    assert len(heard) == 4800
    assert [heard[:200].max(), heard[-200:].max()] == pytest.approx([0.2, 0.3], abs=0.015)


def test_a_video_whose_tags_are_not_utf8_gives_its_frames_and_sound(tmp_path, frames):
    source = writers.loose_video(tmp_path, frames, sound=True)
    clean, data = numbers_of(open_recording(source)), source.path.read_bytes()
    assert b"VideoHandler" in data
    source.path.write_bytes(data.replace(b"VideoHandler", "Vidéo caméra".encode("latin-1")))
    assert numbers_of(open_recording(source)) == clean
    assert write_sound(open_recording(source), tmp_path / "sound.wav")


def test_a_playlist_under_a_videos_name_is_not_followed(tmp_path, frames):
    source = writers.loose_video(tmp_path, frames)
    source.path.rename(tmp_path / "other.bin")
    source.path.write_text("ffconcat version 1.0\nfile other.bin\n")
    with pytest.raises(VCapError, match="not a video"):
        open_recording(source)


def test_depth_images_that_cannot_be_placed_in_a_video_are_refused(tmp_path, frames):
    source = writers.loose_video(tmp_path, frames)
    (tmp_path / "depth/4.png").unlink()
    assert numbers_of(open_recording(source))[3:5] == [(3, 3), (5, 5)]
    (tmp_path / "depth/0.png").unlink()
    with pytest.raises(VCapError, match="12 frames, but there are 10 depth images"):
        open_recording(source)


def test_stray_scanners_newer_columns_and_its_first_format(tmp_path, frames):
    writers.stray(tmp_path, frames)
    header, *rows = (tmp_path / "odometry.csv").read_text().splitlines()
    newer = [f"{row}, {70 + index}, 71, 30, 20, , " for index, row in enumerate(rows)]
    (tmp_path / "odometry.csv").write_text(
        "\n".join([f"{header}, fx, fy, cx, cy, distortion_center_x, distortion_center_y", *newer])
    )
    assert writers.lens_of(open_recording(tmp_path).camera(3)) == [73, 71, 30, 20]
    (tmp_path / "odometry.csv").write_text("\n".join(row.split(", ", 2)[2] for row in rows))
    assert open_recording(tmp_path).camera(5).position == pytest.approx([0.05, 0, 0])
    (tmp_path / "odometry.csv").write_text("\n".join([header, *(f"{n / 10}, {n}{', nan' * 7}" for n in range(12))]))
    assert (open_recording(tmp_path).up, open_recording(tmp_path).fps) == (None, 10)


def test_stray_scanners_tables_as_a_german_spreadsheet_saves_them(tmp_path, frames):
    writers.stray(tmp_path, frames)
    for path in tmp_path.glob("*.csv"):
        path.write_text(path.read_text().replace(",", ";").replace(".", ","))
    camera = open_recording(tmp_path).camera(5)
    assert (camera.position, camera.K[1, 2]) == (pytest.approx([0.05, 0, 0]), 23.5)


def test_a_deleted_depth_image_does_not_shift_stray_scanners_video(tmp_path, frames):
    writers.stray(tmp_path, frames)
    for number in 0, 4:
        (tmp_path / f"depth/{number:06}.png").unlink()
    assert numbers_of(open_recording(tmp_path))[2:4] == [(3, 3), (5, 5)]


def test_a_tum_folder_is_known_by_its_name_or_asks_for_the_lens(shared, tmp_path):
    folder = tmp_path / "rgbd_dataset_freiburg1_xyz"
    for path in (shared / "data/recordings/tum-pair").rglob("*"):
        if path.is_file() and path.suffix != ".json":
            writers.put(folder / path.relative_to(shared / "data/recordings/tum-pair"), path.read_bytes())
    assert writers.lens_of(open_recording(folder).camera(0)) == [517.3, 516.5, 318.6, 255.3]
    with pytest.raises(VCapError, match="--lens"):
        open_recording(folder.rename(tmp_path / "mine"))


@pytest.mark.parametrize(("still", "height"), [("Chae_Demo_Upres.png", 1.7), ("autumn.txt", 1.72)])
def test_real_depthkit_stills_are_as_tall_as_people(shared, still, height):
    frame = open_recording(shared / "data/recordings/depthkit-stills" / still).frame(0)
    rows, columns = np.nonzero(frame.depth)
    points = frame.camera.unproject(columns, rows, frame.depth[rows, columns])
    along = points @ np.linalg.eigh(np.cov(points.T))[1][:, 2]
    assert np.ptp(np.percentile(along, [0.1, 99.9])) == pytest.approx(height, abs=0.1)


def test_several_depthkit_sensors_or_clips_are_named(tmp_path, frames):
    writers.depthkit(tmp_path, frames)
    metadata = json.loads((tmp_path / "take.txt").read_text())
    (tmp_path / "take2.txt").write_text(json.dumps({"perspectives": metadata["perspectives"] * 2}))
    (tmp_path / "take2.mp4").write_bytes((tmp_path / "take.mp4").read_bytes())
    assert len(open_recording(tmp_path / "take.txt")) == 12
    with pytest.raises(VCapError, match="several sensors"):
        open_recording(tmp_path / "take2.mp4")
    with pytest.raises(VCapError, match="holds 2 recordings"):
        open_recording(tmp_path)
