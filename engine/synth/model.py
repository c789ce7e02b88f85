"""Textured meshes, and what a camera sees of them before lighting."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import Camera
from ..geometry.kernel import kernel
from ..geometry.raster import rasterize

SAMPLES = 2  # along each side of a pixel
SAME_SURFACE = 0.02  # metres of depth, within one pixel
FLAT = 128  # a normal map's value for no tilt
_ENCODED = np.arange(256) / 255
LINEAR = np.where(_ENCODED < 0.04045, _ENCODED / 12.92, ((_ENCODED + 0.055) / 1.055) ** 2.4).astype(np.float32)


def texture(color: np.ndarray, normal_map: np.ndarray | None = None) -> np.ndarray:
    """[H, W, 5] uint8: the sRGB colour, then the normal's tilt along u and against v."""
    texels = np.full((*color.shape[:2], 5), FLAT, np.uint8)
    cv2.mixChannels([color], [texels], [0, 0, 1, 1, 2, 2])
    if normal_map is not None:
        cv2.mixChannels([cv2.resize(normal_map, color.shape[1::-1])], [texels], [0, 3, 1, 4])
    return texels


@dataclass(frozen=True)
class Textures:
    """Textures of any sizes, end to end, as a kernel can take them."""

    texels: np.ndarray  # [N, 5] uint8
    layout: np.ndarray  # [M, 3] int64: each texture's first texel, height and width

    @staticmethod
    def pack(images: list[np.ndarray]) -> "Textures":
        sizes = np.array([image.shape[:2] for image in images], np.int64)
        starts = np.cumsum(sizes.prod(axis=1)) - sizes.prod(axis=1)
        return Textures(np.concatenate([image.reshape(-1, 5) for image in images]), np.column_stack([starts, sizes]))

    def images(self) -> list[np.ndarray]:
        return [self.texels[start : start + h * w].reshape(h, w, 5) for start, h, w in self.layout]


@dataclass(frozen=True)
class Model:
    vertices: np.ndarray  # [V, 3] float32
    normals: np.ndarray  # [V, 3] float32
    uv: np.ndarray  # [V, 2] float32; textures repeat
    faces: np.ndarray  # [F, 3] int32
    materials: np.ndarray  # [F] int32, each face's texture
    textures: Textures


@dataclass(frozen=True)
class Surface:
    """Each pixel's mean over the part of it that is covered; zero where nothing is."""

    alpha: np.ndarray  # [H, W] float32
    depth: np.ndarray  # [H, W] float32
    albedo: np.ndarray  # [H, W, 3] float32, linear
    points: np.ndarray  # [H, W, 3] float32
    normals: np.ndarray  # [H, W, 3] float32, unit


def draw(model: Model, camera: Camera) -> Surface:
    """Anti-aliased. Where a pixel holds two surfaces, the albedo is mixed and the geometry is of one."""
    raster = rasterize(model.vertices, model.faces, camera.window(0, 0, camera.width, camera.height, SAMPLES))
    samples = raster.face, raster.barycentric, raster.depth
    textures = model.textures.texels, model.textures.layout
    alpha, albedo, tilt = _texture(*samples[:2], model.uv, model.faces, model.materials, *textures, LINEAR)
    depth, points, normals = _geometry(*samples, tilt, model.vertices, model.normals, model.uv, model.faces)
    return Surface(alpha, depth, albedo, points, normals)


@kernel
def _texture(
    face: np.ndarray,
    barycentric: np.ndarray,
    uv: np.ndarray,
    faces: np.ndarray,
    materials: np.ndarray,
    texels: np.ndarray,
    layout: np.ndarray,
    linear: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = face.shape[0] // SAMPLES, face.shape[1] // SAMPLES
    alpha = np.zeros((height, width), np.float32)
    albedo, tilt = np.zeros((height, width, 3), np.float32), np.zeros((height, width, 2), np.float32)
    for y in range(height):
        for x in range(width):
            count, red, green, blue, across, upwards = 0, 0.0, 0.0, 0.0, 0.0, 0.0
            for sample in range(SAMPLES**2):
                row, column = y * SAMPLES + sample // SAMPLES, x * SAMPLES + sample % SAMPLES
                f = face[row, column]
                if f < 0:
                    continue
                count += 1
                a, b, c, m = faces[f, 0], faces[f, 1], faces[f, 2], materials[f]
                p, q = barycentric[row, column, 0], barycentric[row, column, 1]
                u = uv[a, 0] + p * (uv[b, 0] - uv[a, 0]) + q * (uv[c, 0] - uv[a, 0])
                v = uv[a, 1] + p * (uv[b, 1] - uv[a, 1]) + q * (uv[c, 1] - uv[a, 1])
                start, rows, columns = layout[m, 0], layout[m, 1], layout[m, 2]
                s, t = max((u - np.floor(u)) * columns - 0.5, 0.0), max((v - np.floor(v)) * rows - 0.5, 0.0)
                left, top = min(int(s), columns - 1), min(int(t), rows - 1)
                for dy in range(2):
                    for dx in range(2):
                        weight = (s - left if dx else 1 - s + left) * (t - top if dy else 1 - t + top)
                        texel = start + min(top + dy, rows - 1) * columns + min(left + dx, columns - 1)
                        red += weight * linear[texels[texel, 0]]
                        green += weight * linear[texels[texel, 1]]
                        blue += weight * linear[texels[texel, 2]]
                across += texels[texel, 3]
                upwards += texels[texel, 4]
            if count:
                alpha[y, x] = count / SAMPLES**2
                albedo[y, x, 0], albedo[y, x, 1], albedo[y, x, 2] = red / count, green / count, blue / count
                tilt[y, x, 0], tilt[y, x, 1] = across / count / FLAT - 1, upwards / count / FLAT - 1
    return alpha, albedo, tilt


@kernel
def _geometry(
    face: np.ndarray,
    barycentric: np.ndarray,
    depths: np.ndarray,
    tilt: np.ndarray,
    vertices: np.ndarray,
    smooth: np.ndarray,
    uv: np.ndarray,
    faces: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = tilt.shape[:2]
    depth = np.zeros((height, width), np.float32)
    points, normals = np.zeros((height, width, 3), np.float32), np.zeros((height, width, 3), np.float32)
    tangent, bitangent = np.zeros(3), np.zeros(3)
    for y in range(height):
        for x in range(width):
            count, total, a, b, c = 0, 0.0, 0, 0, 0
            for sample in range(SAMPLES**2):
                row, column = y * SAMPLES + sample // SAMPLES, x * SAMPLES + sample % SAMPLES
                f = face[row, column]
                if f < 0 or abs(depths[row, column] * count - total) > SAME_SURFACE * count:
                    continue
                count, total = count + 1, total + depths[row, column]
                a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
                p, q = barycentric[row, column, 0], barycentric[row, column, 1]
                for k in range(3):
                    points[y, x, k] += (1 - p - q) * vertices[a, k] + p * vertices[b, k] + q * vertices[c, k]
                    normals[y, x, k] += (1 - p - q) * smooth[a, k] + p * smooth[b, k] + q * smooth[c, k]
            if not count:
                continue
            depth[y, x] = total / count
            du1, dv1, du2, dv2 = uv[b, 0] - uv[a, 0], uv[b, 1] - uv[a, 1], uv[c, 0] - uv[a, 0], uv[c, 1] - uv[a, 1]
            along_u = along_v = length = 1e-30
            for k in range(3):
                first, second = vertices[b, k] - vertices[a, k], vertices[c, k] - vertices[a, k]
                tangent[k], bitangent[k] = first * dv2 - second * dv1, first * du2 - second * du1
                along_u, along_v = along_u + tangent[k] ** 2, along_v + bitangent[k] ** 2
            weight = count if du1 * dv2 > du2 * dv1 else -count
            along_u, along_v = weight * tilt[y, x, 0] / np.sqrt(along_u), weight * tilt[y, x, 1] / np.sqrt(along_v)
            for k in range(3):
                normals[y, x, k] += along_u * tangent[k] + along_v * bitangent[k]
                length += normals[y, x, k] ** 2
            for k in range(3):
                points[y, x, k] /= count
                normals[y, x, k] /= np.sqrt(length)
    return depth, points, normals
