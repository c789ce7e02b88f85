"""A view's layers, a pixel to each thread."""

import numpy as np
from numba import cuda
from torch import Tensor

from ...models.blender import CHANNELS
from ..camera import Camera
from ..fusion.performer import Performer
from ..rendering.layers import Drawn, Lens, Paint, Sensed, cloud_layers, ingredients, surface_layers
from ..rendering.live import Live
from .launcher import empty, gpu_kernel, launch, uploaded
from .raster import outline, rasterize, splat


def draw_layers(performer: Performer, live: Live, camera: Camera, pixel: float) -> Tensor:
    """[CHANNELS, H, W]."""
    paint, sensed, lens = ingredients(performer, live, camera, pixel, uploaded)
    raster = rasterize(live.shape.vertices, live.faces, camera, live.cut)
    drawn, layers = Drawn(*raster, *outline(raster[0], lens.reach)), empty(CHANNELS, camera.height, camera.width)
    shared = camera.height * camera.width, layers.transpose(0, 1), drawn, paint, lens
    if live.filmed:
        front = splat(live.filmed.points, camera, live.filmed.seen.pixel / pixel)
        launch(_filmed, *shared, sensed, front, uploaded(np.linalg.inv(camera.image_from_world)))
    else:
        launch(_bridged, *shared)
    return layers


@gpu_kernel
def _bridged(layers: np.ndarray, drawn: Drawn, paint: Paint, lens: Lens) -> None:
    y, x = divmod(cuda.grid(1), layers.shape[2])
    if y < len(layers):
        surface_layers(layers, (x, x + 1, y, y + 1), drawn, paint, lens, None)


@gpu_kernel
def _filmed(
    layers: np.ndarray,
    drawn: Drawn,
    paint: Paint,
    lens: Lens,
    sensed: Sensed,
    front: np.ndarray,
    world_from_image: np.ndarray,
) -> None:
    y, x = divmod(cuda.grid(1), layers.shape[2])
    if y < len(layers):
        surface_layers(layers, (x, x + 1, y, y + 1), drawn, paint, lens, sensed)
        cloud_layers(layers, (x, x + 1, y, y + 1), drawn, lens, sensed, front, world_from_image)
