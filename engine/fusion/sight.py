"""What one frame shows of the surface."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.image import nearest_pixel
from ..geometry.kernel import kernel
from ..geometry.projection import project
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
    raster = rasterize(shape.vertices, surface.faces, seen.camera, backs=False)
    to_seam = cv2.distanceTransform(_one_part(raster.face, surface.faces, surface.vertices), cv2.DIST_L2, 3)
    trust = _trust(to_seam, 1 - seam / seen.pixel, seen.outside, seen.depth, raster.depth, seen.pixel)
    pixels, eye = project(seen.camera, shape.vertices), seen.camera.position.astype(np.float32)
    blurred = cv2.blur(seen.color, (2 * round(COLOR_BLUR / seen.pixel / 2) + 1,) * 2)
    at_vertices = _at_vertices(shape.vertices, shape.normals, pixels, eye, raster.depth, trust, blurred)
    return Sight(raster.depth, trust, pixels, *at_vertices)


@kernel
def _trust(
    to_seam: np.ndarray, extra: float, outside: np.ndarray, depth: np.ndarray, front: np.ndarray, pixel: float
) -> np.ndarray:
    trust = np.zeros_like(depth)
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            if outside[y, x] < 0:
                clear = min(to_seam[y, x] + extra, -outside[y, x] - 0.5) * pixel / CLEAR_OF_EDGES
                apart = ((depth[y, x] - front[y, x]) / DISAGREEMENT if depth[y, x] > 0 else 0.8) ** 2
                trust[y, x] = min(max(clear, 0), 1) / (1 + apart * apart)
    return trust


@kernel
def _at_vertices(
    vertices: np.ndarray,
    normals: np.ndarray,
    pixels: np.ndarray,
    eye: np.ndarray,
    front: np.ndarray,
    trust: np.ndarray,
    color: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Sight`'s facing, weights and colors."""
    facing, weights = np.empty(len(pixels), np.float32), np.zeros(len(pixels), np.float32)
    colors = np.empty_like(vertices)
    for i in range(len(pixels)):
        x, y, z = eye[0] - vertices[i, 0], eye[1] - vertices[i, 1], eye[2] - vertices[i, 2]
        toward = x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2]
        facing[i] = toward / np.sqrt(x * x + y * y + z * z) if toward > 0 else 0
        row, column = nearest_pixel(front, pixels[i, 0], pixels[i, 1])
        inside = 0 < pixels[i, 0] < front.shape[1] - 1 and 0 < pixels[i, 1] < front.shape[0] - 1
        if inside and toward > 0 and pixels[i, 2] < front[row, column] + HIDDEN_BY:
            weights[i] = trust[row, column]
        for k in range(3):
            colors[i, k] = color[row, column, k] / np.float32(255)
    return facing, weights, colors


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
