"""One picture: frame the performer, draw the layers, blend them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import torch

from ...models.blender import CHANNELS, MULTIPLE
from ..camera import Camera
from ..fusion.performer import Performer
from ..geometry.projection import project
from .device import can_draw, infer, moved, on_gpu
from .layers import draw_layers
from .live import Live

# Metres a pixel, at the performer. Other views are drawn within this range and resized.
FINEST, COARSEST = (0.0009, 0.0013), 0.0035  # the finest is half of the recording's pixel, within these limits
SIZE_STEP = 2 * MULTIPLE  # pixels; torch compiles, and keeps, code for each size that it meets
BORDER = 0.024  # metres around the performer
LARGEST_SIDE = 4096  # pixels drawn, whatever a camera inside the performer asks for
SUPERSAMPLING = 12  # pixels drawn along one of the image's, however far away the performer is

Blend = Callable[[torch.Tensor], torch.Tensor]

_kept = threading.local()


@dataclass(frozen=True)
class Framing:
    """The part of a camera's image that the performer is in."""

    box: tuple[slice, slice]  # rows and columns of the image
    camera: Camera  # draws that part, padded at the right and the bottom for the network
    size: tuple[int, int]  # width and height of the drawing without the padding
    pixel: float  # metres


def frame_performer(live: Live, camera: Camera) -> Framing | None:
    """None when the camera does not see them."""
    points = live.shape.vertices[::4]
    points = np.vstack([points, live.filmed.points[::16]]) if live.filmed else points
    finest = float(np.clip(live.filmed.seen.pixel / 2 if live.filmed else np.inf, *FINEST))
    return frame_points(points, camera, BORDER, (finest, COARSEST), SIZE_STEP)


def frame_points(
    points: np.ndarray, camera: Camera, margin: float, pixel_range: tuple[float, float], multiple: int
) -> Framing | None:
    """Around world points [N, 3], with `margin` metres to spare. None when the camera does not see them."""
    projected = project(camera, points).T
    columns, rows, depths = projected.compress((projected[2] > camera.near) & (projected[2] < camera.far), axis=1)
    if not len(depths):
        return None
    units = np.linalg.norm(camera.world_from_camera[:3, :2] / np.diag(camera.K)[:2], axis=0).prod() ** 0.5
    pixel = float(units * (1 if camera.orthographic else np.median(depths[:: len(depths) // 2000 + 1])))
    border = margin / units / (1 if camera.orthographic else depths) + 2
    corners = [[(each - border).min() for each in (columns, rows)], [(each + border).max() for each in (columns, rows)]]
    left, top, right, bottom = np.clip(corners, 0, (camera.width, camera.height)).astype(int).ravel().tolist()
    if left >= right or top >= bottom:
        return None
    width, height = right - left, bottom - top
    scale = min(pixel / float(np.clip(pixel, *pixel_range)), LARGEST_SIDE / max(width, height), SUPERSAMPLING)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    stretch = np.array(size) / (width, height)
    window = camera.window(left, top, width, height)
    lens = np.vstack([window.K[:2] * stretch[:, None], window.K[2]])
    lens[:2, 2] += (stretch - 1) / 2
    padded = replace(window, K=lens, width=size[0] + -size[0] % multiple, height=size[1] + -size[1] % multiple)
    return Framing((slice(top, bottom), slice(left, right)), padded, size, pixel / scale)


def render_view(performer: Performer, live: Live, camera: Camera, blend: Blend) -> np.ndarray:
    """[H, W, 4] uint8: sRGB with straight alpha."""
    image = np.zeros((camera.height, camera.width, 4), np.uint8)
    if framing := frame_performer(live, camera):
        drawn = on_gpu(partial(_blended_on_gpu, performer, live, framing, blend)) if can_draw() else None
        if drawn is None:
            layers = draw_layers(performer, live, framing.camera, framing.pixel, _memory(framing.camera))
            drawn = _cropped(infer(blend, torch.from_numpy(layers).permute(2, 0, 1)[None])[0], framing)
        _place(drawn, image[framing.box])
    return image


def _blended_on_gpu(performer: Performer, live: Live, framing: Framing, blend: Blend) -> np.ndarray:
    from ..gpu import layers

    drawn = layers.draw_layers(performer, live, framing.camera, framing.pixel)
    return _cropped(moved(blend, drawn.device)(drawn[None])[0], framing)


def _memory(camera: Camera) -> np.ndarray:
    """For the layers, kept from one of a thread's views to the next: clearing fresh memory takes as long as drawing."""
    size = CHANNELS * camera.width * camera.height
    if not size <= len(getattr(_kept, "memory", ())) < 4 * size:
        _kept.memory = np.empty(size + size // 4, np.float32)
    return _kept.memory


def paste(drawn: torch.Tensor, framing: Framing, image: np.ndarray) -> None:
    """Put straight RGBA [4, h, w], as the framing's camera drew it, in its place in the uint8 image."""
    _place(_cropped(drawn, framing), image[framing.box])


def _cropped(drawn: torch.Tensor, framing: Framing) -> np.ndarray:
    """[h, w, 4] without the padding. What need not be averaged down leaves a GPU as uint8, a quarter of the bytes."""
    planes, columns = drawn[:, : framing.size[1], : framing.size[0]].clamp(0, 1), framing.box[1]
    if planes.is_cpu:
        return cv2.merge(list(planes.numpy()))
    if framing.size[0] <= columns.stop - columns.start:
        planes = planes.mul_(255).round_().byte()
    return planes.permute(1, 2, 0).contiguous().cpu().numpy()


def _place(drawn: np.ndarray, target: np.ndarray) -> None:
    size = target.shape[1::-1]
    if size[0] < drawn.shape[1]:
        drawn[..., :3] *= drawn[..., 3:]
        drawn = np.asarray(cv2.resize(drawn, size, interpolation=cv2.INTER_AREA), np.float32)
        drawn[..., :3] /= drawn[..., 3:] + 1e-6
    levels = drawn if drawn.dtype == np.uint8 else cv2.convertScaleAbs(drawn, alpha=255)
    pixels = cv2.resize(levels, size, interpolation=cv2.INTER_CUBIC)
    target[:] = cv2.copyTo(pixels, pixels[..., 3].copy())
