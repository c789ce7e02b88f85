"""Triangles and points to pixels. The nearest wins by an atomic minimum, so the order of the threads never shows."""

import math

import numpy as np
import torch
from numba import cuda
from torch import Tensor

from ..camera import Camera
from ..geometry.projection import to_image
from ..geometry.raster import footprint, hit, triangle
from .launcher import MOST, empty, gpu_kernel, launch, uploaded


def project(camera: Camera, points: np.ndarray) -> Tensor:
    projected = empty(len(points), 3)
    launch(
        _project, len(points), uploaded(camera.image_from_world), not camera.orthographic, uploaded(points), projected
    )
    return projected


def rasterize(vertices: np.ndarray, faces: np.ndarray, camera: Camera, backs: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The fields of `Raster`."""
    size, projected = (camera.height, camera.width), project(camera, vertices)
    keys, mesh = empty(*size, dtype=torch.int64).fill_(MOST), (projected, uploaded(faces), not camera.orthographic)
    backs = bool(backs or np.linalg.det(camera.image_from_world) < 0)
    launch(_draw, len(faces), keys, *mesh, float(camera.near), float(camera.far), backs, projected[:, 2].amin(0, True))
    raster = empty(*size, dtype=torch.int32), empty(*size, 2), empty(*size)
    launch(_resolve, keys.numel(), keys, *mesh, *raster)
    return raster


def splat(points: np.ndarray, camera: Camera, size: float) -> Tensor:
    front = empty(camera.height, camera.width).fill_(np.inf)
    launch(_splat, len(points), front, project(camera, points), size, float(camera.near), float(camera.far))
    return front


def outline(face: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """Each pixel's nearest covered one, and its distance inside the outline in pixels, for those within `reach`."""
    across, nearest, inside = torch.empty_like(face), torch.empty_like(face), empty(*face.shape)
    launch(_along_rows, face.numel(), face, reach, across)
    launch(_along_columns, face.numel(), face, reach, across, nearest, inside)
    return nearest, inside


@gpu_kernel
def _project(image_from_world: np.ndarray, perspective: bool, points: np.ndarray, projected: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < len(points):
        at = to_image(image_from_world, perspective, points[i, 0], points[i, 1], points[i, 2])
        projected[i, 0], projected[i, 1], projected[i, 2] = at


@gpu_kernel
def _draw(
    keys: np.ndarray,
    projected: np.ndarray,
    faces: np.ndarray,
    perspective: bool,
    near: float,
    far: float,
    backs: bool,
    closest: np.ndarray,
) -> None:
    """A key is a depth above a face's index. The bits of positive floats sort as they do."""
    f = cuda.grid(1)
    if f >= len(faces):
        return
    corners = ax, ay, az, bx, by, bz, cx, cy, cz, area = triangle(projected, faces, f)
    if min(az, bz, cz) < near or abs(area) < 1e-12 or not (backs or closest[0] < near or area < 0):
        return
    height, width = keys.shape
    left, right = max(ax + min(bx, cx, 0.0), 0.0), min(ax + max(bx, cx, 0.0), width - 1.0)
    top, bottom = max(ay + min(by, cy, 0.0), 0.0), min(ay + max(by, cy, 0.0), height - 1.0)
    if left <= right and top <= bottom:
        for y in range(math.ceil(top), int(bottom) + 1):
            for x in range(math.ceil(left), int(right) + 1):
                z = hit(corners, perspective, x, y)[2]
                if z < far:
                    cuda.atomic.min(keys, (y, x), np.int64(np.float32(z - near).view(np.int32)) << 32 | f)


@gpu_kernel
def _resolve(
    keys: np.ndarray,
    projected: np.ndarray,
    faces: np.ndarray,
    perspective: bool,
    face: np.ndarray,
    barycentric: np.ndarray,
    depth: np.ndarray,
) -> None:
    y, x = divmod(cuda.grid(1), keys.shape[1])
    if y < len(keys):
        face[y, x], depth[y, x] = -1, 0
        if keys[y, x] != MOST:
            face[y, x] = f = keys[y, x] & 0xFFFFFFFF
            barycentric[y, x, 0], barycentric[y, x, 1], depth[y, x] = hit(
                triangle(projected, faces, f), perspective, x, y
            )


@gpu_kernel
def _splat(front: np.ndarray, projected: np.ndarray, size: float, near: float, far: float) -> None:
    p = cuda.grid(1)
    if p < len(projected) and near < projected[p, 2] < far:
        left, right, top, bottom = footprint(projected[p, 0], projected[p, 1], size, front.shape[1], front.shape[0])
        for y in range(top, bottom):
            for x in range(left, right):
                cuda.atomic.min(front, (y, x), projected[p, 2])


@gpu_kernel
def _along_rows(face: np.ndarray, reach: int, across: np.ndarray) -> None:
    """The step to the row's nearest pixel that is on the outline's other side, or `reach`."""
    y, x = divmod(cuda.grid(1), face.shape[1])
    if y < len(face):
        covered, found = face[y, x] >= 0, reach
        for step in range(reach - 1, 0, -1):
            if x + step < face.shape[1] and (face[y, x + step] >= 0) != covered:
                found = step
            if x >= step and (face[y, x - step] >= 0) != covered:
                found = -step
        across[y, x] = found


@gpu_kernel
def _along_columns(face: np.ndarray, reach: int, across: np.ndarray, nearest: np.ndarray, inside: np.ndarray) -> None:
    """By the chamfers that the CPU uses: OpenCV's inside, and `nearest_set`'s outside."""
    y, x = divmod(cuda.grid(1), face.shape[1])
    if y < len(face):
        covered, least, index = face[y, x] >= 0, 1e6, y * face.shape[1] + x
        straight, slanted = (955, 1369) if covered else (1000, 1400)
        for row in range(max(y - reach, 0), min(y + reach + 1, len(face))):
            step = across[row, x] if (face[row, x] >= 0) == covered else 0
            long, short = max(abs(step), abs(row - y)), min(abs(step), abs(row - y))
            distance = straight * (long - short) + slanted * short
            if step < reach and distance < least:
                least, index = distance, index if covered else row * face.shape[1] + x + step
        nearest[y, x], inside[y, x] = index, (least if covered else -least) / 1000
