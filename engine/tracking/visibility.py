"""What the sensor can see of a posed rig."""

from typing import Any

import numpy as np

from ..body.rig import Posed, Rig
from ..camera import Camera
from ..geometry.kernel import kernel
from ..geometry.projection import project
from ..geometry.raster import rasterize

HIDDEN_BY = 0.03  # metres behind the rig's front at which a point is hidden
OCCLUDER = 0.08  # metres in front of a point at which something else may be hiding it


def facings(rig: Rig, posed: Posed, camera: Camera, pixel: float, front: np.ndarray | None = None) -> np.ndarray:
    """The cosine [N] at which the camera sees each of the surface's points; 0 for hidden ones.

    `front` is the performer's depth in this camera, if it has been drawn.
    """
    surface, scale = posed.surface, 1.0
    if front is None:
        scale = min(pixel / (0.6 * rig.spacing), 1)
        front = rasterize(surface, rig.faces, camera.window(0, 0, camera.width, camera.height, scale)).depth
    return _facing(surface, posed.normals, project(camera, surface), camera.position.copy(), front, scale)


@kernel
def _facing(
    points: np.ndarray, normals: np.ndarray, projected: np.ndarray, eye: np.ndarray, front: np.ndarray, scale: float
) -> np.ndarray:
    facing = np.zeros(len(points), np.float32)
    for i in range(len(points)):
        x, y = (projected[i, 0] + 0.5) * scale, (projected[i, 1] + 0.5) * scale
        if 0 <= x < front.shape[1] and 0 <= y < front.shape[0]:
            nearest = front[int(y), int(x)]
            if nearest == 0 or projected[i, 2] < nearest + HIDDEN_BY:
                dx, dy, dz = eye[0] - points[i, 0], eye[1] - points[i, 1], eye[2] - points[i, 2]
                toward = dx * normals[i, 0] + dy * normals[i, 1] + dz * normals[i, 2]
                facing[i] = max(toward / np.sqrt(dx * dx + dy * dy + dz * dz), 0)
    return facing


@kernel
def in_the_open(beyond: Any, sensed: Any, z: Any) -> Any:
    """Whether a point at depth z, `beyond` metres outside the matte, would have been seen if it were really there.

    Something may hide it; and far from the matte, depth at its own distance may be a limb that the matte lost.
    Takes numbers, or arrays of them.
    """
    return (sensed == 0) | (sensed > z - OCCLUDER + (beyond > 0.02) * (OCCLUDER + 0.04))
