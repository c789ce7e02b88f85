"""A CUDA GPU against the CPU, on 1280x1024 views once around a take: python benchmarks/gpu.py TAKE BANK"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from vcap.engine.camera import Camera
from vcap.engine.capture import Capture, prepare
from vcap.engine.evaluation.metrics import psnr
from vcap.engine.orbit import orbit_cameras
from vcap.engine.rendering import device, view


def timed(capture: Capture, shots: list[tuple[int, Camera]], name: str) -> list[np.ndarray]:
    """The first turn meets each size of picture for the first time."""
    for turn in ("first", "second"):
        images, times = [], []
        for frame, camera in shots:
            capture.render(frame, replace(camera, width=1, height=1))  # reads the frame
            started = time.perf_counter()
            images.append(capture.render(frame, camera))
            between = time.perf_counter()
            capture.render(frame, camera)
            times.append((between - started, time.perf_counter() - between))
        alone, further = 1e3 * np.median(times, axis=0)
        print(f"{name}, {turn} turn: {alone:.1f} ms a view, and {further:.1f} ms for another of its frame")
    return images


def main(take: Path, bank: Path) -> None:
    if not device.can_draw():
        sys.exit("No GPU can draw here. See `vcap doctor`.")
    capture = prepare(take, bank)
    shots = list(dict(orbit_cameras(capture, (1280, 1024), range(min(len(capture.take), 45)))).items())
    with patch.object(view, "draw_layers", None):  # so that falling back on the CPU fails
        drawn = timed(capture, shots, "GPU")
    with patch.object(view, "can_draw", lambda: False), patch.multiple(device, gpu=lambda: None, has_bfloat16=bool):
        exact = timed(capture, shots, "CPU")
    scores = []
    for pair in zip(drawn, exact, strict=True):
        shown = np.maximum(*pair)[..., 3] > 0
        scores.append(psnr(*((each[shown, :3] / 255) * (each[shown, 3:] / 255) for each in pair)))
    print(f"On the performer's pixels: {np.median(scores):.1f} dB in the median view, {min(scores):.1f} in the worst")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
