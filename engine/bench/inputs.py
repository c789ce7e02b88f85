"""Large and long recordings, made from a short one by playing it back and forth."""

import json
import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..files import atomic
from ..parallel import in_order
from ..recordings import Frame, Recording
from ..recordings.open3d import INTRINSICS_FILE, TRAJECTORY_FILE
from ..recordings.writer import write_folder

QUALITY = 92  # of the JPEG files, as a sensor's software saves them
PER_FRAME = "world_from_camera", "intrinsic_matrices"  # in a trajectory


def back_and_forth(length: int, count: int) -> list[int]:
    """`count` frames of a recording of `length`, with no jump."""
    return np.resize([*range(length), *range(length - 2, 0, -1)], count).tolist()


def write_played(recording: Recording, out: Path, count: int, size: tuple[int, int] | None = None) -> None:
    """With a `size`, frames are scaled to its height, and the room is stretched out to its width."""

    def read(index: int) -> Frame:
        frame = recording.frame(index)
        return _enlarged(frame, *size) if size else frame

    with atomic(out) as folder:
        frames = in_order(read, back_and_forth(len(recording), count))
        write_folder(folder, frames, recording.fps, up=recording.up, quality=QUALITY)


def _enlarged(frame: Frame, width: int, height: int) -> Frame:
    scale = height / frame.camera.height
    left = round((frame.camera.width - width / scale) / 2)
    warp = np.array([[scale, 0, (scale - 1) / 2 - scale * left], [0, scale, (scale - 1) / 2]])
    color = cv2.warpAffine(frame.color, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    depth = cv2.warpAffine(frame.depth, warp, (width, height), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    return Frame(color, depth, replace(frame.camera.window(left, 0, 1, 1, scale), width=width, height=height))


def link_played(short: Path, out: Path, count: int) -> None:
    """`short` is a folder that `write_played` made. The frames are hard links, which take no space."""
    with atomic(out) as folder:
        for kind in ("color", "depth"):
            files = sorted((short / kind).iterdir())
            order = back_and_forth(len(files), count)
            (folder / kind).mkdir(parents=True)
            for number, index in enumerate(order):
                os.link(files[index], folder / kind / f"{number:06}{files[index].suffix}")
        os.link(short / INTRINSICS_FILE, folder / INTRINSICS_FILE)
        if (short / TRAJECTORY_FILE).exists():
            stored = json.loads((short / TRAJECTORY_FILE).read_bytes())
            stored |= {key: [stored[key][index] for index in order] for key in PER_FRAME if key in stored}
            (folder / TRAJECTORY_FILE).write_text(json.dumps(stored))
