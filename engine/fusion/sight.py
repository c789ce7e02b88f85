"""What one frame shows of the surface."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.image import pick
from ..geometry.mesh import unit
from ..geometry.raster import rasterize
from ..tracking.observation import Observation
from .surface import Shape, Surface

# Lengths are metres.
EDGE = 0.03  # a step in depth at which one part passes in front of another
CLEAR_OF_EDGES = 0.008  # nearer to an edge than this, a pixel may hold the other side's colour
DISAGREEMENT = 0.02  # between the sensor's depth and the surface's, at which a pixel is half trusted
HIDDEN_BY = 0.015
COLOR_BLUR = 0.005  # for the colours of vertices


@dataclass(frozen=True)
class Sight:
    front: np.ndarray  # [h, w], the surface's depth in the frame; 0 off it
    trust: np.ndarray  # [h, w], 0 to 1: that the pixel's colour belongs to the surface there
    pixels: np.ndarray  # [V, 3], the vertices projected
    facing: np.ndarray  # [V], the cosine at which each is seen
    weights: np.ndarray  # [V], the trust at each vertex; 0 for hidden ones
    colors: np.ndarray  # [V, 3], 0 to 1


def look(surface: Surface, shape: Shape, seen: Observation) -> Sight:
    front = rasterize(shape.vertices, surface.faces, seen.camera).depth
    steps = cv2.morphologyEx(front, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > EDGE
    to_step = cv2.distanceTransform((~steps).view(np.uint8), cv2.DIST_L2, 3) + 1
    clear = (np.minimum(to_step, -seen.outside - 0.5) * (seen.pixel / CLEAR_OF_EDGES)).clip(0, 1)
    apart = np.where(seen.depth > 0, (seen.depth - front) / DISAGREEMENT, np.float32(0.8)) ** 2
    trust = (clear / (1 + apart * apart)).astype(np.float32)

    pixels = seen.camera.project(shape.vertices)
    towards = unit(seen.camera.position.astype(np.float32) - shape.vertices)
    facing = np.einsum("vi,vi->v", towards, shape.normals).clip(0)
    inside = (
        (pixels[:, :2] > 0).all(axis=1)
        & (pixels[:, 0] < seen.camera.width - 1)
        & (pixels[:, 1] < seen.camera.height - 1)
    )
    weights = pick(trust, pixels) * (inside & (facing > 0) & (pixels[:, 2] < pick(front, pixels) + HIDDEN_BY))
    colors = pick(cv2.blur(seen.color, (2 * round(COLOR_BLUR / seen.pixel / 2) + 1,) * 2), pixels) / np.float32(255)
    return Sight(front, trust, pixels, facing, weights, colors)
