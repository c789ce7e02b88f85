"""Writing folder recordings."""

import json
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from ..camera import Camera
from ..files import atomic, check_unused
from ..parallel import in_order
from ..progress import Progress, silent, steps
from .open3d import INTRINSICS_FILE, TRAJECTORY_FILE
from .recording import Frame, Recording

MILLIMETRES = 1000.0  # depth units per metre
JPEG_QUALITY = 98  # with full-resolution chroma, a second compression stays under a sensor's noise
EVEN_TIMES = 1e-6  # seconds; times this close to index / fps are not stored


def convert(recording: Recording, out: Path, progress: Progress = silent) -> None:
    """Write any recording as a folder that keeps its poses, times, lenses and up direction."""
    check_unused(out)
    frames = in_order(recording.frame, steps(range(len(recording)), "Converting", progress))
    with atomic(out.resolve()) as folder:
        write_folder(folder, frames, recording.fps, recording.times, recording.up)


def write_folder(
    folder: Path,
    frames: Iterable[Frame],
    fps: float,
    times: np.ndarray | None = None,
    up: np.ndarray | None = None,
    quality: int = JPEG_QUALITY,
    compact: bool = False,
) -> None:
    """Write one or more frames, a few at a time. The caller makes it atomic. Depth past 65.535 m becomes a hole.

    `compact` makes smaller files of the same pixels, several times more slowly.
    """
    for name in "color", "depth":
        (folder / name).mkdir(parents=True)
    chroma = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444 if quality >= JPEG_QUALITY else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
    jpeg = [
        cv2.IMWRITE_JPEG_QUALITY,
        quality,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        chroma,
        cv2.IMWRITE_JPEG_PROGRESSIVE,
        int(compact),
    ]
    png = [cv2.IMWRITE_PNG_COMPRESSION, 9] if compact else []

    def write(numbered: tuple[int, Frame]) -> Camera:
        index, frame = numbered
        color = cv2.cvtColor(frame.color, cv2.COLOR_RGB2BGR)
        millimetres = np.rint(frame.depth * np.float32(MILLIMETRES))
        depth = np.where(millimetres > np.iinfo(np.uint16).max, 0, millimetres).astype(np.uint16)
        (folder / "color" / f"{index:06}.jpg").write_bytes(cv2.imencode(".jpg", color, jpeg)[1].data)
        (folder / "depth" / f"{index:06}.png").write_bytes(cv2.imencode(".png", depth, png)[1].data)
        return frame.camera

    cameras = list(in_order(write, enumerate(frames)))
    matrices = [camera.K.T.ravel().tolist() for camera in cameras]
    intrinsics = {"width": cameras[0].width, "height": cameras[0].height, "intrinsic_matrix": matrices[0]}
    text = json.dumps(intrinsics | {"depth_scale": MILLIMETRES, "fps": fps}, indent=1)
    (folder / INTRINSICS_FILE).write_text(text, encoding="utf-8")

    trajectory: dict[str, object] = {}
    if up is not None:
        trajectory["up"] = up.tolist()
    if times is not None and np.abs(times - np.arange(len(times)) / fps).max() > EVEN_TIMES:
        trajectory["times"] = times.tolist()
    if any(not np.allclose(camera.world_from_camera, np.eye(4)) for camera in cameras):
        trajectory["world_from_camera"] = [camera.world_from_camera.tolist() for camera in cameras]
    if any(matrix != matrices[0] for matrix in matrices):
        trajectory["intrinsic_matrices"] = matrices
    if trajectory:
        (folder / TRAJECTORY_FILE).write_text(json.dumps({"version": 1} | trajectory), encoding="utf-8")
