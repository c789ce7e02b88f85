"""What one frame shows of the surface."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.image import pick
from ..geometry.kernel import kernel
from ..geometry.mesh import unit
from ..geometry.raster import rasterize
from ..tracking.observation import Observation
from .surface import Shape, Surface

# Lengths are metres.
APART = 0.045  # at rest, between neighbouring pixels that show different parts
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


def look(surface: Surface, shape: Shape, seen: Observation, seam: float = 0) -> Sight:
    """Pixels within `seam` metres of where two parts meet in the picture are not trusted at all."""
    raster = rasterize(shape.vertices, surface.faces, seen.camera)
    front, one_part = raster.depth, _one_part(raster.face, surface.faces, surface.vertices)
    to_seam = cv2.distanceTransform(one_part, cv2.DIST_L2, 3) + 1 - seam / seen.pixel
    clear = (np.minimum(to_seam, -seen.outside - 0.5) * (seen.pixel / CLEAR_OF_EDGES)).clip(0, 1)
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


@kernel
def _one_part(face: np.ndarray, faces: np.ndarray, at_rest: np.ndarray) -> np.ndarray:
    """0 where a pixel and its neighbour show parts that only meet in this picture, and 1 elsewhere."""
    same = np.ones(face.shape, np.uint8)
    for y in range(1, face.shape[0]):
        for x in range(1, face.shape[1]):
            for other in (face[y - 1, x], face[y, x - 1]):
                if other >= 0 and face[y, x] >= 0 and other != face[y, x]:
                    a, b, squared = faces[other, 0], faces[face[y, x], 0], 0.0
                    for k in range(3):
                        squared += (at_rest[a, k] - at_rest[b, k]) ** 2
                    if squared > APART**2:
                        same[y, x] = 0
    return same
