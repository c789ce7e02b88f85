"""Triangles and points to pixels."""

import math
from dataclasses import dataclass

import numpy as np

from ..camera import Camera
from .kernel import kernel, unsigned
from .projection import Point, project

Box = tuple[int, int, int, int]  # left, right, top and bottom, as ranges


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


def rasterize(vertices: np.ndarray, faces: np.ndarray, camera: Camera, backs: bool = True) -> Raster:
    """Draw the int32 triangles [F, 3] of world vertices [V, 3]. Those crossing the near plane are cut.

    A closed surface needs no `backs`. They are drawn anyway if the camera is mirrored, or if it cuts the surface.
    """
    projected, size = project(camera, vertices), (camera.width, camera.height)
    backs = bool(backs or np.linalg.det(camera.image_from_world) < 0)
    drawn, boxes = _worth_drawing(projected, faces, *size, float(camera.near), backs)
    return Raster(*_rasterize(projected, faces, drawn, boxes, *size, not camera.orthographic, float(camera.far)))


def splat(points: np.ndarray, camera: Camera, size: float) -> np.ndarray:
    """The nearest world point's depth at each pixel, or infinity. `size` is as in `footprint`."""
    return _splat(project(camera, points), camera.width, camera.height, size, float(camera.near), float(camera.far))


@kernel
def _worth_drawing(
    projected: np.ndarray, faces: np.ndarray, width: int, height: int, near: float, backs: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The faces whose boxes hold a pixel's centre, and those boxes. Most are tiny, so this avoids branches."""
    around = np.empty((len(projected), 4), np.int32)
    for i in range(len(projected)):
        x, y = projected[i, 0], projected[i, 1]
        backs |= projected[i, 2] < near
        x, y = min(x, width) if x > -1 else -1, min(y, height) if y > -1 else -1
        around[i, 0], around[i, 1], around[i, 2], around[i, 3] = np.ceil(x), np.floor(x), np.ceil(y), np.floor(y)
    drawn, boxes, count = np.empty(len(faces), np.uint32), np.empty((len(faces), 4), np.int32), 0
    for f in range(len(faces)):
        a, b, c = unsigned(faces[f, 0]), unsigned(faces[f, 1]), unsigned(faces[f, 2])
        left = max(min(around[a, 0], around[b, 0], around[c, 0]), 0)
        right = min(max(around[a, 1], around[b, 1], around[c, 1]), width - 1)
        top = max(min(around[a, 2], around[b, 2], around[c, 2]), 0)
        bottom = min(max(around[a, 3], around[b, 3], around[c, 3]), height - 1)
        area = (projected[b, 0] - projected[a, 0]) * (projected[c, 1] - projected[a, 1])
        area -= (projected[c, 0] - projected[a, 0]) * (projected[b, 1] - projected[a, 1])
        ahead = (projected[a, 2] >= near) & (projected[b, 2] >= near) & (projected[c, 2] >= near)
        at = unsigned(count)
        drawn[at], boxes[at, 0], boxes[at, 1], boxes[at, 2], boxes[at, 3] = f, left, right + 1, top, bottom + 1
        count += (left <= right) & (top <= bottom) & ahead & (backs | (area < 0))
    return drawn[:count], boxes.view(np.uint32)


@kernel
def triangle(projected: np.ndarray, faces: np.ndarray, f: int) -> tuple:
    """Its three corners, the last two placed from the first in the image, and twice its area."""
    a, b, c = unsigned(faces[f, 0]), unsigned(faces[f, 1]), unsigned(faces[f, 2])
    ax, ay, az = np.float64(projected[a, 0]), np.float64(projected[a, 1]), np.float64(projected[a, 2])
    bx, by, bz = projected[b, 0] - ax, projected[b, 1] - ay, np.float64(projected[b, 2])
    cx, cy, cz = projected[c, 0] - ax, projected[c, 1] - ay, np.float64(projected[c, 2])
    return ax, ay, az, bx, by, bz, cx, cy, cz, bx * cy - cx * by


@kernel
def hit(corners: tuple, perspective: bool, x: int, y: int) -> Point:
    """The barycentric weights and the depth of a `triangle` at a pixel. Beside it, the depth is infinite."""
    ax, ay, az, bx, by, bz, cx, cy, cz, area = corners
    scale = 1 / area
    u, v = ((x - ax) * cy - cx * (y - ay)) * scale, (bx * (y - ay) - (x - ax) * by) * scale
    least = u if u < v else v
    if (least if least < 1 - u - v else 1 - u - v) < -1e-5:  # the slack leaves no crack along shared edges
        return u, v, np.inf
    if perspective:
        u, v, w = u * az * cz, v * az * bz, (1 - u - v) * bz * cz
        share = 1 / (u + v + w)
        u, v = u * share, v * share
    return u, v, az + u * (bz - az) + v * (cz - az)


@kernel
def _rasterize(
    projected: np.ndarray,
    faces: np.ndarray,
    drawn: np.ndarray,
    boxes: np.ndarray,
    width: int,
    height: int,
    perspective: bool,
    far: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    face = np.full((height, width), -1, np.int32)
    barycentric = np.zeros((height, width, 2), np.float32)
    depth = np.zeros((height, width), np.float32)
    for index in range(len(drawn)):
        f = drawn[index]
        corners = triangle(projected, faces, f)
        if abs(corners[-1]) < 1e-12:
            continue
        for y in range(boxes[index, 2], boxes[index, 3]):
            for x in range(boxes[index, 0], boxes[index, 1]):
                u, v, z = hit(corners, perspective, x, y)
                if z < far and (face[y, x] < 0 or z < depth[y, x]):
                    face[y, x], depth[y, x], barycentric[y, x, 0], barycentric[y, x, 1] = f, z, u, v
    return face, barycentric, depth


@kernel
def footprint(u: float, v: float, size: float, width: int, height: int) -> Box:
    """The pixels of a point whose neighbours, seen square on, are `size` pixels away."""
    radius = 0.8 * max(size, 1)
    if not (-radius < u < width + radius and -radius < v < height + radius):
        return 0, 0, 0, 0
    left, top = max(math.ceil(u - radius), 0), max(math.ceil(v - radius), 0)
    return left, min(int(u + radius + 1), width), top, min(int(v + radius + 1), height)


@kernel
def _splat(projected: np.ndarray, width: int, height: int, size: float, near: float, far: float) -> np.ndarray:
    front = np.full((height, width), np.inf, np.float32)
    for p in range(len(projected)):
        z = projected[p, 2]
        if near < z < far:
            left, right, top, bottom = footprint(projected[p, 0], projected[p, 1], size, width, height)
            for y in range(top, bottom):
                for x in range(left, right):
                    at = unsigned(y), unsigned(x)
                    front[at] = z if z < front[at] else front[at]
    return front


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
