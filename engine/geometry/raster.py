"""Triangles to pixels."""

from dataclasses import dataclass

import numpy as np

from ..camera import Camera
from .kernel import kernel


@dataclass(frozen=True)
class Raster:
    """The nearest triangle at each pixel's centre."""

    face: np.ndarray  # [H, W] int32, -1 where there is none
    barycentric: np.ndarray  # [H, W, 2] float32, the weights of the face's second and third corners
    depth: np.ndarray  # [H, W] float32, 0 where there is none

    def interpolate(self, values: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Per-vertex values [V, C] to an image [H, W, C], zero where no triangle is.

        `faces` [F, 3] may index other vertices than those drawn, as texture coordinates do.
        """
        return _interpolate(self.face, self.barycentric, np.ascontiguousarray(values, np.float32), faces)


def rasterize(vertices: np.ndarray, faces: np.ndarray, camera: Camera) -> Raster:
    """Draw both sides of the int32 triangles [F, 3] of world vertices [V, 3]. Those crossing the near plane are cut."""
    projected = camera.project(vertices.astype(np.float32, copy=False))
    size = camera.width, camera.height
    return Raster(*_rasterize(projected, faces, *size, not camera.orthographic, float(camera.near), float(camera.far)))


@kernel
def _rasterize(
    projected: np.ndarray, faces: np.ndarray, width: int, height: int, perspective: bool, near: float, far: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    face = np.full((height, width), -1, np.int32)
    barycentric = np.zeros((height, width, 2), np.float32)
    depth = np.zeros((height, width), np.float32)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        ax, ay, az = float(projected[a, 0]), float(projected[a, 1]), float(projected[a, 2])
        bx, by, bz = float(projected[b, 0]), float(projected[b, 1]), float(projected[b, 2])
        cx, cy, cz = float(projected[c, 0]), float(projected[c, 1]), float(projected[c, 2])
        left, right = np.ceil(max(min(ax, bx, cx), 0.0)), np.floor(min(max(ax, bx, cx), width - 1.0))
        top, bottom = np.ceil(max(min(ay, by, cy), 0.0)), np.floor(min(max(ay, by, cy), height - 1.0))
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if left > right or top > bottom or area == 0 or min(az, bz, cz) < near:
            continue
        scale = 1 / area
        for y in range(int(top), int(bottom) + 1):
            for x in range(int(left), int(right) + 1):
                u = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) * scale
                v = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) * scale
                if u < -1e-5 or v < -1e-5 or u + v > 1 + 1e-5:  # the slack leaves no crack along shared edges
                    continue
                if perspective:
                    z = 1 / ((1 - u - v) / az + u / bz + v / cz)
                    u, v = u * z / bz, v * z / cz
                else:
                    z = az + u * (bz - az) + v * (cz - az)
                if z < far and (face[y, x] < 0 or z < depth[y, x]):
                    face[y, x], depth[y, x], barycentric[y, x, 0], barycentric[y, x, 1] = f, z, u, v
    return face, barycentric, depth


@kernel
def _interpolate(face: np.ndarray, barycentric: np.ndarray, values: np.ndarray, faces: np.ndarray) -> np.ndarray:
    image = np.zeros((face.shape[0], face.shape[1], values.shape[1]), np.float32)
    for y in range(face.shape[0]):
        for x in range(face.shape[1]):
            f = face[y, x]
            if f >= 0:
                a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
                u, v = barycentric[y, x, 0], barycentric[y, x, 1]
                for k in range(values.shape[1]):
                    image[y, x, k] = (
                        values[a, k] + u * (values[b, k] - values[a, k]) + v * (values[c, k] - values[a, k])
                    )
    return image
