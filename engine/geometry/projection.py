"""`Camera.project` and its inverse, for kernels and for many points."""

import numpy as np

from ..camera import Camera
from .kernel import kernel

Point = tuple[float, float, float]


def project(camera: Camera, points: np.ndarray) -> np.ndarray:
    """World points [N, 3] to (column, row, depth) [N, 3] in float32."""
    return _project_all(camera.image_from_world, not camera.orthographic, np.ascontiguousarray(points, np.float32))


@kernel
def _affine(m: np.ndarray, x: float, y: float, z: float) -> Point:
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )


@kernel
def to_image(image_from_world: np.ndarray, perspective: bool, x: float, y: float, z: float) -> Point:
    u, v, depth = _affine(image_from_world, x, y, z)
    scale = 1 / max(depth, 1e-6) if perspective else 1.0
    return u * scale, v * scale, depth


@kernel
def to_world(world_from_image: np.ndarray, perspective: bool, u: float, v: float, depth: float) -> Point:
    scale = depth if perspective else 1.0
    return _affine(world_from_image, u * scale, v * scale, depth)


@kernel
def _project_all(image_from_world: np.ndarray, perspective: bool, points: np.ndarray) -> np.ndarray:
    pixels = np.empty((len(points), 3), np.float32)
    for i in range(len(points)):
        at = to_image(image_from_world, perspective, points[i, 0], points[i, 1], points[i, 2])
        pixels[i, 0], pixels[i, 1], pixels[i, 2] = at
    return pixels
