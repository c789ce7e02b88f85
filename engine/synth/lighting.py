"""Ambient and directional light, with the performer's shadows, in linear light."""

from dataclasses import dataclass

import numpy as np

from ..camera import Camera, look_at
from ..geometry.kernel import kernel
from ..geometry.raster import rasterize
from ..motion.rotations import FORWARD, UP, X, about
from .model import Model, Surface

SHADOW_TEXEL = 0.008  # metres; the filter below spreads an edge over two, like a lamp's penumbra
SHADOW_SIZE = 384  # texels, enough for a leaping performer
SHADOW_BIAS = 0.012  # metres along the normal and towards the light, against a surface shadowing itself
GLOSS = 24  # the Blinn-Phong exponent of skin and cloth
ENCODING_STEPS = 4095
_LEVELS = np.arange(ENCODING_STEPS + 1) / ENCODING_STEPS
SRGB = np.rint(255 * np.where(_LEVELS < 0.0031308, 12.92 * _LEVELS, 1.055 * _LEVELS ** (1 / 2.4) - 0.055)).astype("u1")


@dataclass(frozen=True)
class Lighting:
    ambient: np.ndarray  # [2, 3] RGB from below and from above
    directions: np.ndarray  # [L, 3] unit, towards each light
    colors: np.ndarray  # [L, 3] RGB
    specular: float  # a highlight's peak, relative to the light

    @staticmethod
    def random(rng: np.random.Generator) -> "Lighting":
        """A key light on the sensor's side, and usually a weaker one from anywhere."""
        angles = [(rng.uniform(-70, 70), rng.uniform(20, 60)), (rng.uniform(60, 300), rng.uniform(10, 65))]
        directions = np.array([about(UP, turn) @ about(X, -rise) @ FORWARD for turn, rise in angles])
        ambient = rng.uniform(0.35, 0.8)
        powers = [ambient * rng.uniform(0.5, 0.9), ambient * 1.15, 1.25 - ambient, rng.uniform(0.1, 0.35)]
        colors = np.array(powers)[:, None] * (1 + rng.normal(0, 0.06, (4, 1)) * [1, 0, -1.3])
        count = 2 if rng.random() < 0.65 else 1
        return Lighting(colors[:2], directions[:count], colors[2:][:count], rng.uniform(0.005, 0.04))


@dataclass(frozen=True)
class Shadows:
    maps: np.ndarray  # [L, S, S] float32, the depth of what each light meets first; 0 for nothing
    map_from_studio: np.ndarray  # [L, 3, 4], to column, row and depth


def cast_shadows(model: Model, lighting: Lighting) -> Shadows:
    """The shadows of one person."""
    middle = model.vertices[::64].mean(axis=0) * [1, 0, 1] + np.array([0, model.vertices[:, 1].max() / 2, 0])
    centre = (SHADOW_SIZE - 1) / 2
    K = np.array([[1 / SHADOW_TEXEL, 0, centre], [0, 1 / SHADOW_TEXEL, centre], [0, 0, 1]])
    maps, matrices = [], []
    for direction in lighting.directions:
        camera = Camera(SHADOW_SIZE, SHADOW_SIZE, K, look_at(middle + 3 * direction, middle, UP), orthographic=True)
        maps.append(rasterize(model.vertices, model.faces, camera).depth)
        projected = camera.project(np.eye(4, 3))
        matrices.append(np.column_stack([(projected[:3] - projected[3]).T, projected[3]]))
    return Shadows(np.array(maps), np.array(matrices))


def shade(surface: Surface, eye: np.ndarray, lighting: Lighting, shadows: Shadows | None, gain: float) -> np.ndarray:
    """[H, W, 3] uint8 sRGB, as seen from `eye` at an exposure of `gain`; black where the surface covers nothing."""
    count = len(lighting.directions)
    shadows = shadows or Shadows(np.zeros((count, 1, 1), np.float32), np.zeros((count, 3, 4)))
    lights = gain * lighting.ambient, lighting.directions, gain * lighting.colors, lighting.specular
    layers = surface.alpha, surface.albedo, surface.points, surface.normals
    return _shade(*layers, np.array(eye), *lights, shadows.maps, shadows.map_from_studio, SRGB)


@kernel
def _shade(
    alpha: np.ndarray,
    albedo: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    eye: np.ndarray,
    ambient: np.ndarray,
    directions: np.ndarray,
    colors: np.ndarray,
    specular: float,
    maps: np.ndarray,
    map_from_studio: np.ndarray,
    srgb: np.ndarray,
) -> np.ndarray:
    image = np.zeros(albedo.shape, np.uint8)
    radiance, mapped, size = np.zeros(3), np.zeros(3), maps.shape[1]
    for y in range(alpha.shape[0]):
        for x in range(alpha.shape[1]):
            if alpha[y, x] == 0:
                continue
            px, py, pz = points[y, x, 0], points[y, x, 1], points[y, x, 2]
            nx, ny, nz = normals[y, x, 0], normals[y, x, 1], normals[y, x, 2]
            vx, vy, vz = eye[0] - px, eye[1] - py, eye[2] - pz
            scale = 1 / np.sqrt(vx * vx + vy * vy + vz * vz)
            vx, vy, vz = vx * scale, vy * scale, vz * scale
            px, py, pz = px + SHADOW_BIAS * nx, py + SHADOW_BIAS * ny, pz + SHADOW_BIAS * nz
            for k in range(3):
                radiance[k] = albedo[y, x, k] * (ambient[0, k] + (ambient[1, k] - ambient[0, k]) * (ny + 1) / 2)
            for light in range(len(directions)):
                lx, ly, lz = directions[light, 0], directions[light, 1], directions[light, 2]
                lit = nx * lx + ny * ly + nz * lz
                if lit <= 0:
                    continue
                for k in range(3):
                    mapped[k] = map_from_studio[light, k, 0] * px + map_from_studio[light, k, 1] * py
                    mapped[k] += map_from_studio[light, k, 2] * pz + map_from_studio[light, k, 3]
                if 1 <= mapped[0] < size - 2 and 1 <= mapped[1] < size - 2:
                    blocked = 0.0
                    for row in range(int(mapped[1] - 0.5), int(mapped[1] - 0.5) + 3):
                        for column in range(int(mapped[0] - 0.5), int(mapped[0] - 0.5) + 3):
                            if 0 < maps[light, row, column] < mapped[2] - SHADOW_BIAS:
                                across, down = 1.5 - abs(column - mapped[0]), 1.5 - abs(row - mapped[1])
                                blocked += min(across, 1.0) * min(down, 1.0) / 4
                    lit *= 1 - blocked
                hx, hy, hz = lx + vx, ly + vy, lz + vz
                facing = max(nx * hx + ny * hy + nz * hz, 0.0) / np.sqrt(hx * hx + hy * hy + hz * hz + 1e-12)
                highlight = specular * facing**GLOSS
                for k in range(3):
                    radiance[k] += colors[light, k] * lit * (albedo[y, x, k] + highlight)
            for k in range(3):
                image[y, x, k] = srgb[int(min(max(radiance[k], 0.0), 1.0) * ENCODING_STEPS + 0.5)]
    return image
