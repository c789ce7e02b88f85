"""The sample, written into each format and read back: how its frames and its renders differ from the original's.

python benchmarks/formats.py SCRATCH [NAME...]

A format that returns the very same frames is not rendered. Contact sheets are left in SCRATCH.
"""

import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vcap.engine.camera import Camera
from vcap.engine.evaluation.stages import evaluate
from vcap.engine.recordings import Frame, Source, open_recording
from vcap.engine.shots import write_png
from vcap.tests.recordings import writers

SAMPLES = Path(__file__).parents[1] / "samples"
LEVEL = writers.FLIP  # an ARKit world with no measured gravity, as the original has none
SIDEWAYS = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])  # the turned sensor from the upright


def from_elsewhere(frames: list[Frame], scale: float, tilt: float, baseline: float) -> tuple[list[Frame], dict]:
    """With the depth that a coarser camera beside the colour's would have measured."""
    pose, camera = np.eye(4), frames[0].camera
    pose[:3] = np.column_stack([Rotation.from_euler("x", tilt, degrees=True).as_matrix(), [baseline, 0, 0]])
    other = replace(camera.window(-120, -120, camera.width + 240, camera.height + 240, scale), world_from_camera=pose)
    moved = []
    for frame in frames:
        rows, columns = np.nonzero(frame.depth)
        u, v, z = other.project(camera.unproject(columns, rows, frame.depth[rows, columns])).T
        pixel = v.round().astype(int) * other.width + u.round().astype(int)
        nearest = np.full(other.width * other.height, np.inf)
        np.minimum.at(nearest, pixel, z)
        front = z < nearest[pixel] + 0.03
        total, count = (np.bincount(pixel, weights, len(nearest)) for weights in (z * front, front))
        moved.append(replace(frame, depth=(total / np.maximum(count, 1)).reshape(other.height, -1).astype(np.float32)))
    return moved, {"depth_lens": writers.lens_of(other), "color_from_depth": pose}


def realsense_unaligned(folder: Path, frames: list[Frame]) -> Source:
    frames, placement = from_elsewhere(frames, 0.7, 0.3, 0.015)  # a D435's proportions
    return writers.realsense_db3(folder, frames, **placement)


def kinect_unaligned(folder: Path, frames: list[Frame]) -> Source:
    frames, placement = from_elsewhere(frames, 0.8, -5, -0.032)
    camera, pose = frames[0].camera, placement["color_from_depth"]
    cameras = [
        writers.kinect_camera("D0", frames[0].depth.shape[::-1], placement["depth_lens"]),
        writers.kinect_camera("PV0", (camera.width, camera.height), writers.lens_of(camera), pose=pose),
    ]
    return writers.kinect(folder, frames, cameras, "MJPG")


def r3d_lidar(folder: Path, frames: list[Frame]) -> Source:
    coarse = [cv2.resize(each.depth, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_NEAREST_EXACT) for each in frames]
    return writers.r3d(folder, [replace(frame, depth=depth) for frame, depth in zip(frames, coarse)], LEVEL)


def sideways(folder: Path, frames: list[Frame]) -> Source:
    camera, (fx, fy, cx, cy) = frames[0].camera, writers.lens_of(frames[0].camera)
    turned = Camera(camera.height, camera.width, np.array([[fy, 0, cy], [0, fx, camera.width - 1 - cx], [0, 0, 1]]))
    cameras = json.loads((SAMPLES / "cameras.json").read_text())
    for view in cameras["cameras"]:
        view["sensor_from_camera"] = (SIDEWAYS @ view["sensor_from_camera"]).tolist()
    (folder.parent / "cameras.json").write_text(json.dumps(cameras))
    return writers.open3d(folder, [Frame(np.rot90(each.color), np.rot90(each.depth), turned) for each in frames])


WAYS: dict[str, Callable[[Path, list[Frame]], Source]] = writers.WRITERS | {
    "r3d": partial(writers.r3d, arkit_from_world=LEVEL),
    "record3d_exr": partial(writers.record3d_exr, arkit_from_world=LEVEL),
    "depthkit": partial(writers.depthkit, clips=(1, 8)),
    "depthkit_h264": partial(writers.depthkit, clips=(1, 4), codec="libx264", options={"crf": "12"}),
    **{way.__name__: way for way in (realsense_unaligned, kinect_unaligned, r3d_lidar, sideways)},
}
del WAYS["depthkit_stills"]  # the pixels of the lossless video


def main(scratch: Path, names: list[str]) -> None:
    recordings = {part: open_recording(SAMPLES / part) for part in ("take", "bank")}
    frames = {part: list(map(each.frame, range(len(each)))) for part, each in recordings.items()}
    original = evaluate(SAMPLES, None).scores["output"]["psnr"]
    print(f"{'original':20} {original:.2f} dB", flush=True)
    for name in names or WAYS:
        case, same = scratch / name, True
        shutil.copytree(SAMPLES, case, ignore=shutil.ignore_patterns("take", "bank"))
        for part, expected in frames.items():
            (case / part).mkdir()
            read = open_recording(WAYS[name](case / part, expected))
            assert len(read) == len(expected), read.notes
            for found, frame in zip(map(read.frame, range(len(read))), expected):
                same = same and np.array_equal(found.color, frame.color) and np.array_equal(found.depth, frame.depth)
        if same:
            print(f"{name:20} the same frames", flush=True)
        else:
            result = evaluate(case, None)
            write_png(scratch / f"{name}.png", result.sheet)
            print(f"{name:20} {result.scores['output']['psnr'] - original:+.2f} dB", flush=True)
        shutil.rmtree(case)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
