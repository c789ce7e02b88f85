"""Running a case through the real pipeline, mistakes included, to get what the blender learns from."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ..camera import Camera
from ..camera_file import read_cameras
from ..capture import Capture
from ..detection.own_mattes import read_matte
from ..evaluation.case import true_view
from ..preparation import Footage
from ..rendering.layers import draw_layers
from ..rendering.view import frame_performer
from .shards import quantize

Truth = tuple[int, np.ndarray]  # a frame, and its true RGBA [H, W, 4] in uint8


def case_examples(case: Path, capture: Capture) -> list[np.ndarray]:
    """A quantized pair for each camera of the case, and one for the sensor itself."""
    pairs = []
    for camera, truths in _true_views(case, capture):
        framing = frame_performer(capture.live(truths[0][0]), camera)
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

    frame, image = sensor_view(case, capture.footage, 0.5)
    yield capture.take.camera(frame), [(frame, image)]


def sensor_view(case: Path, take: Footage, share: float) -> Truth:
    """The frame at this share of the take, as its own true view: with the case's mask, or else with our matte."""
    frame = take.detections.found[int(share * len(take.detections.found))]
    image, mask = matted_frame(take, frame), case / f"truth/take_mask/{frame:06}.png"
    if mask.is_file():
        image[..., 3] = 255 * read_matte(mask, *image.shape[1::-1])
    return frame, image


def matted_frame(footage: Footage, frame: int) -> np.ndarray:
    """[H, W, 4] uint8."""
    color, matte = footage.recording.frame(frame).color, footage.detections[frame].matte
    image = np.dstack([color, np.zeros_like(color[..., 0])])
    image[matte.corner[1] :, matte.corner[0] :, 3][: matte.mask.shape[0], : matte.mask.shape[1]] = 255 * matte.mask
    return image
