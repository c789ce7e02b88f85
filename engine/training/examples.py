"""Running a case through the real pipeline, mistakes included, to get what the blender learns from."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..camera import Camera
from ..camera_file import read_cameras
from ..capture import Capture
from ..evaluation.case import true_view
from ..rendering.layers import draw_layers
from ..rendering.view import frame_performer
from .shards import quantize

Truth = tuple[int, np.ndarray]  # a frame, and its true RGBA [H, W, 4] in uint8


def case_examples(case: Path, capture: Capture) -> list[np.ndarray]:
    """A quantized pair for each camera of the case, and one for the sensor itself."""
    pairs = []
    for camera, truths in _true_views(case, capture):
        framing = frame_performer(capture.performer, capture.live(truths[0][0]), camera)
        if framing is None:
            continue
        views = []
        for frame, image in truths:
            layers = draw_layers(capture.performer, capture.live(frame), framing.camera, framing.pixel)
            true = cv2.resize(image[framing.box], framing.size, interpolation=cv2.INTER_AREA) / np.float32(255)
            views.append(np.dstack([layers[: framing.size[1], : framing.size[0]], true]))
        pairs.append(quantize(np.stack([views[0], views[-1]])))
    return pairs


def _true_views(case: Path, capture: Capture) -> Iterator[tuple[Camera, list[Truth]]]:
    """Each camera with its true pictures: two consecutive frames where the case has them, else one."""
    by_camera: dict[bytes, list] = {}
    for view in sorted(read_cameras(case / "cameras.json"), key=lambda view: view.frame):
        by_camera.setdefault(view.camera.world_from_camera.tobytes(), []).append(view)
    for views in by_camera.values():
        truths = [(view.frame, true_view(case, view)) for view in views[:2]]
        yield views[0].in_world(capture.take), truths

    masks = sorted((case / "truth/take_mask").iterdir())
    frame, mask = int(masks[len(masks) // 2].stem), np.array(Image.open(masks[len(masks) // 2]))
    yield capture.take.camera(frame), [(frame, np.dstack([capture.take.frame(frame).color, mask]))]
