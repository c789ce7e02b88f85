"""How fast each format opens and reads.

python benchmarks/reading.py SCRATCH [NAME...]

The first run writes the recordings into SCRATCH, which takes minutes and 4 GB; later runs only measure.

- open: a new process imports the engine, opens 10,000 frames of 640x480, and reads the middle one.
- read: 60 frames of 1280x720 with a sensor's noise, on one thread and then on all cores.
"""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from vcap.engine.camera import Camera
from vcap.engine.parallel import in_order
from vcap.engine.recordings import Frame, Source, open_recording
from vcap.tests.recordings import writers

LONG, SHORT = 10_000, 60
LENS = np.array([[900, 0, 640], [0, 900, 360], [0, 0, 1.0]])
BASELINE = np.array([[1, 0, 0, 0.015], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
OPEN = """
import sys, time
began = time.perf_counter()
from pathlib import Path
from vcap.engine.recordings import Source, open_recording
recording = open_recording(Source(Path(sys.argv[1]), field_of_view=70))
recording.frame(len(recording) // 2)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(len(recording), time.perf_counter() - began, time.process_time(), int(peak.split()[1]) / 1024)
"""
H264 = {"codec": "libx264", "options": {"crf": "18", "preset": "superfast", "g": "60"}}


def kinect(folder: Path, frames: list[Frame]) -> Source:
    """With the distortion of a real one."""
    size, depth_size = frames[0].color.shape[1::-1], frames[0].depth.shape[::-1]
    focal, bends = frames[0].camera.K[0, 0], (0.33, -2.49, 0, 0, 1.45, 0.21, -2.3, 1.38)
    cameras = [
        writers.kinect_camera("D0", depth_size, (0.79 * depth_size[0],) * 2 + tuple(np.divide(depth_size, 2)), bends),
        writers.kinect_camera("PV0", size, (focal, focal, size[0] / 2, size[1] / 2), bends, BASELINE),
    ]
    return writers.kinect(folder, frames, cameras, "MJPG")


def realsense_db3(folder: Path, frames: list[Frame]) -> Source:
    """Past the first frames, the SDK's rows are copied, with new numbers and times."""
    height, width = frames[0].depth.shape
    lens = (0.5 * width, 0.5 * width, width / 2, height / 2)
    source = writers.realsense_db3(folder, frames[:SHORT], depth_lens=lens, color_from_depth=BASELINE)
    with closing(sqlite3.connect(source.path)) as database, database:
        query = "SELECT topic_id, name, data FROM messages, topics WHERE topics.id = topic_id AND name LIKE '%/image/%'"
        rows = {topic: (name, data) for topic, name, data in database.execute(query)}
        for number in range(SHORT, len(frames)):
            text = f"Frame number={number};timestamp={5000 + number / 0.03}\0".encode()
            for topic, (name, data) in rows.items():
                data = data[:4] + len(text).to_bytes(4, "little") + text if name.endswith("metadata") else data
                database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", (topic, number * 10**9 // 30, data))
    return source


# name: (the writer, the depth's size beside colour of 1280x720)
WAYS = {
    "realsense_bag": (partial(writers.realsense_bag, chunk_bytes=768 * 1024, baseline=0.015), (1280, 720)),
    "realsense_db3": (realsense_db3, (1280, 720)),
    "kinect": (kinect, (640, 576)),
    "r3d": (writers.r3d, (256, 144)),
    "record3d_exr": (writers.record3d_exr, (256, 144)),
    "stray": (partial(writers.stray, **H264), (256, 144)),
    "depthkit": (partial(writers.depthkit, **H264), (1280, 720)),
    "tum": (writers.tum, (1280, 720)),
    "open3d": (writers.open3d, (1280, 720)),
    "loose_video": (partial(writers.loose_video, **H264), (1280, 720)),
}


def short_frames(depth_size: tuple[int, int]) -> list[Frame]:
    take, random, frames = open_recording(Path(__file__).parents[1] / "samples/take"), np.random.default_rng(0), []
    for frame in map(take.frame, range(SHORT // 3)):
        color = cv2.resize(frame.color, (1280, 720)) + random.normal(0, 2, (720, 1280, 3))
        depth = cv2.resize(frame.depth, depth_size, interpolation=cv2.INTER_NEAREST)
        depth *= random.normal(1, 0.002, depth.shape).astype(np.float32)
        frames.append(Frame(color.clip(0, 255).astype(np.uint8), depth, Camera(1280, 720, LENS)))
    return frames * 3


def write(name: str, folder: Path) -> None:
    writer, depth_size = WAYS[name]
    (folder / "short").mkdir(parents=True)
    (folder / "long").mkdir()
    short = writer(folder / "short", short_frames(depth_size))
    depth = np.full({1280: (480, 640), 640: (288, 320), 256: (192, 256)}[depth_size[0]], 2, np.float32)
    flat = Frame(np.full((480, 640, 3), 99, np.uint8), depth, Camera(640, 480, LENS / [[2], [2], [1]]))
    encode, known = writers.encoded, dict[tuple, bytes]()

    def once(image: np.ndarray, kind: str = "PNG") -> bytes:
        key = image.shape, image.dtype, kind
        return known.get(key) or known.setdefault(key, encode(image, kind))

    with patch.object(writers, "encoded", once):
        long = writer(folder / "long", [flat] * LONG)
    (folder / "paths.json").write_text(json.dumps([str(short.path), str(long.path)]))


def main(scratch: Path, names: list[str]) -> None:
    print("Format | Open, s | CPU, s | MB | Read on one thread, fps | On all cores | CPU, ms a frame")
    for name in names or WAYS:
        if not (scratch / name).exists():
            write(name, scratch / name)
        short, long = json.loads((scratch / name / "paths.json").read_text())
        recording, rates = open_recording(Source(Path(short), field_of_view=70)), []
        recording.frame(len(recording) - 1)  # compiles the kernels, once for all time
        for each in map, in_order:
            began, used = time.perf_counter(), time.process_time()
            rates.append(sum(1 for _ in each(recording.frame, range(len(recording)))) / (time.perf_counter() - began))
        work = 1000 * (time.process_time() - used) / len(recording)
        count, seconds, cpu, peak = map(float, subprocess.check_output([sys.executable, "-c", OPEN, long]).split())
        assert count > 0.99 * LONG
        print(
            f"{name} | {seconds:.2f} | {cpu:.2f} | {peak:.0f} | {rates[0]:.0f} | {rates[1]:.0f} | {work:.0f}",
            flush=True,
        )
    print(f"The load average was {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
