"""A furnished room, with a clear space around the origin."""

import cv2
import numpy as np

from . import patterns
from .model import Model, Textures, texture

CELL = 0.4  # metres; surfaces are cut this fine, because a triangle that passes behind the sensor is not drawn
CLEAR = 1.25  # metres around the origin that no furniture enters
CEILING = 3.2  # metres
FLOOR, WALL, BOOKS, PICTURE, WOOD, CLOTH = range(6)

Panel = tuple[np.ndarray, np.ndarray, np.ndarray, int]  # a corner, two edges whose cross product faces out, a texture


def random_room(sensor_distance: float, rng: np.random.Generator) -> Model:
    """It reaches past a sensor that stands `sensor_distance` metres along +Z."""
    back, left, right = -rng.uniform(1.9, 3.0), -rng.uniform(2.0, 3.2), rng.uniform(2.0, 3.2)
    walls = _box([left, 0, back], [right, CEILING, sensor_distance + 1], WALL)
    panels = [(corner, b, a, FLOOR if np.cross(b, a)[1] > 0 else WALL) for corner, a, b, _ in walls]
    x = left + rng.uniform(0, 0.5)
    while x < right - 0.6:
        piece = (_shelves, _table, _sofa)[rng.integers(3)]
        width = min(rng.uniform(0.7, 1.5), right - x)
        panels += piece(x, x + width, back, min(back + rng.uniform(0.4, 0.9), -CLEAR))
        if piece is not _shelves:
            bottom = rng.uniform(1.2, 1.5)
            panels += _box([x + 0.1, bottom, back], [x + width - 0.1, bottom + 0.7, back + 0.03], PICTURE)
        x += width + rng.uniform(0.15, 1.0)
    for sign in -1, 1:
        x, z, half = sign * (CLEAR + rng.uniform(0.3, 0.5)), rng.uniform(-0.9, 0.3), rng.uniform(0.15, 0.28)
        panels += _box([x - half, 0, z - half], [x + half, rng.uniform(0.4, 1.1), z + half], WOOD + (sign > 0))
    return _model(panels, _textures(rng))


def _box(low: list[float], high: list[float], material: int) -> list[Panel]:
    edges = np.diag(np.subtract(high, low))
    panels = []
    for axis in range(3):
        a, b = edges[(axis + 1) % 3], edges[(axis + 2) % 3]
        panels += [(np.array(low), b, a, material), (low + edges[axis], a, b, material)]
    return panels


def _shelves(left: float, right: float, back: float, front: float) -> list[Panel]:
    panels = _box([left + 0.03, 0, back], [right - 0.03, 1.75, front - 0.08], BOOKS)
    for height in np.arange(6) * 0.35:
        panels += _box([left, height, back], [right, height + 0.04, front], WOOD)
    for x in left - 0.01, right - 0.03:
        panels += _box([x, 0, back], [x + 0.04, 1.8, front + 0.005], WOOD)
    return panels


def _table(left: float, right: float, back: float, front: float) -> list[Panel]:
    panels = _box([left, 0.7, back], [right, 0.75, front], WOOD)
    panels += _box([left + 0.2, 0.75, back + 0.1], [left + 0.5, 1.0, back + 0.3], PICTURE)
    for x in left + 0.02, right - 0.08:
        for z in back + 0.02, front - 0.08:
            panels += _box([x, 0, z], [x + 0.06, 0.7, z + 0.06], WOOD)
    return panels


def _sofa(left: float, right: float, back: float, front: float) -> list[Panel]:
    panels = _box([left, 0.05, back], [right, 0.42, front], CLOTH)
    panels += _box([left, 0.42, back], [right, 0.85, back + 0.2], CLOTH)
    for x in left - 0.02, right - 0.12:
        panels += _box([x, 0, back], [x + 0.14, 0.6, front + 0.01], CLOTH)
    return panels


def _textures(rng: np.random.Generator) -> Textures:
    """In the order of the materials. Each covers a square metre."""
    size = patterns.TILE, patterns.TILE
    wood = np.array([170, 130, 90]) * rng.uniform(0.55, 1.2) + rng.uniform(-8, 8, 3)
    boards = wood * rng.uniform(0.85, 1.1, (1, 8, 1))
    floor = boards if rng.random() < 0.6 else (patterns.plaid(rng) * 0.3 + rng.uniform(30, 130))
    wall = 0.3 * patterns.random_color(rng) + rng.uniform(100, 165)
    books = np.array([[patterns.random_color(rng) for _ in range(24)] for _ in range(3)])
    floor, wall, books, wood = (
        cv2.resize(np.clip(image, 0, 255).astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)
        for image in (floor, wall[None, None], books, 0.85 * wood[None, None])
    )
    images = floor, wall, books, patterns.printed(rng), wood, patterns.plain(rng)
    return Textures.pack([texture(image) for image in images])


def _model(panels: list[Panel], textures: Textures) -> Model:
    vertices, normals, uv, faces, materials, count = [], [], [], [], [], 0
    for corner, a, b, material in panels:
        rows, columns = (int(np.linalg.norm(edge) / CELL) + 2 for edge in (a, b))
        points = corner + np.linspace(0, 1, rows)[:, None, None] * a + np.linspace(0, 1, columns)[:, None] * b
        points, normal = points.reshape(-1, 3), np.cross(a, b) / np.linalg.norm(np.cross(a, b))
        index = count + np.arange(rows * columns).reshape(rows, columns)
        quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1).reshape(-1, 4)
        vertices.append(points)
        normals.append(np.tile(normal, (len(points), 1)))
        uv.append(points[:, ([2, 1], [0, 2], [0, 1])[np.abs(normal).argmax()]])
        faces.append(quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
        materials.append(np.full(2 * len(quads), material))
        count += len(points)
    places, directions, coordinates = (
        np.ascontiguousarray(np.concatenate(a), np.float32) for a in (vertices, normals, uv)
    )
    triangles, surfaces = (np.ascontiguousarray(np.concatenate(a), np.int32) for a in (faces, materials))
    return Model(places, directions, coordinates, triangles, surfaces, textures)
