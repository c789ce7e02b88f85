"""A view's layers: the bank warped through the surface, the live frame through it too, and the re-rendered points."""

from typing import NamedTuple

import cv2
import numpy as np

from ...models import blender as net
from ..camera import Camera
from ..fusion.performer import Performer
from ..fusion.texture import sample_texture
from ..geometry.image import nearest_set, sample_color
from ..geometry.kernel import kernel, single, unsigned
from ..geometry.projection import Point, project, to_image, to_world
from ..geometry.raster import rasterize
from ..parallel import in_bands
from ..tracking.observation import NORMAL_LENGTH
from .live import Live

# Metres that fill a channel's range.
EDGE_RANGE, MATTE_RANGE, DEPTH_RANGE = 0.02, 0.015, 0.04
HIDDEN_BY = 0.012
USUAL_PIXEL = 0.002
ONE, ONE_LEVEL = single(1), single(1 / 255)


class Drawn(NamedTuple):
    """The surface in the view."""

    faces: np.ndarray
    vertices: np.ndarray
    normals: np.ndarray
    face: np.ndarray
    barycentric: np.ndarray
    depth: np.ndarray  # metres
    nearest: np.ndarray  # pixels just off the surface repeat the nearest one on it, so that the outline can grow
    edge: np.ndarray
    eye: Point


class Sensed(NamedTuple):
    """The frame, as in `Observation` and `Sight`."""

    image_from_world: np.ndarray
    position: Point
    pixel: float
    color: np.ndarray
    outside: np.ndarray
    depth: np.ndarray
    normals: np.ndarray
    front: np.ndarray
    trust: np.ndarray


def draw_layers(
    performer: Performer, live: Live, camera: Camera, pixel: float, memory: np.ndarray | None = None
) -> np.ndarray:
    """[H, W, CHANNELS] float32 for a camera whose pixels are `pixel` metres wide at the performer.

    It lies in the flat `memory` if that is given, with each row's channels apart, where arithmetic is fastest.
    """
    texture, filmed, sensed = performer.texture, live.filmed, None
    metres = float(np.linalg.norm(camera.world_from_camera[:3, 2]))  # an affine camera's depths are in its own units
    layers: np.ndarray = np.ndarray((camera.height, net.CHANNELS, camera.width), np.float32, memory)
    doubts = filmed.doubts if filmed else np.ones_like(live.shape.vertices)
    if filmed:
        seen, sight = filmed.seen, filmed.sight
        images = seen.color, seen.outside, seen.depth, seen.normals, sight.front, sight.trust
        sensor = tuple(seen.camera.position.astype(np.float32))
        sensed = Sensed(seen.camera.image_from_world, sensor, seen.pixel, *images)
    scale, reach = float(np.log2(pixel / USUAL_PIXEL).clip(-1, 1)), int(EDGE_RANGE / pixel) + 3

    def draw(top: int, bottom: int) -> None:
        start, stop = max(top - reach, 0), min(bottom + reach, camera.height)
        band, rows = camera.window(0, start, camera.width, stop - start), (layers[start:], top - start, bottom - start)
        drawn = _draw_surface(performer, live, band, pixel, metres)
        _surface(*rows, drawn, texture.levels, texture.coverage, live.gains, doubts, sensed, scale)
        if filmed and sensed:
            size, clipping = filmed.seen.pixel / pixel, (float(camera.near), float(camera.far))
            front = _splat(project(band, filmed.points), band.width, band.height, size, *clipping)
            _cloud(*rows, drawn, sensed, front, np.linalg.inv(band.image_from_world), not camera.orthographic, metres)

    heights = project(camera, live.shape.vertices[::16])[:, 1]
    in_bands(draw, np.histogram(heights, camera.height, (0, camera.height))[0] + 1)
    return layers.transpose(0, 2, 1)


def _draw_surface(performer: Performer, live: Live, camera: Camera, pixel: float, metres: float) -> Drawn:
    raster = rasterize(live.shape.vertices, live.faces, camera, backs=live.cut)
    nearest, outside = nearest_set(covered := raster.face >= 0)
    edge = (cv2.distanceTransform(covered.view(np.uint8), cv2.DIST_L2, 3) - outside) * np.float32(pixel / EDGE_RANGE)
    eye = camera.position - (1e3 / metres * camera.world_from_camera[:3, 2] if camera.orthographic else 0)
    mesh, depth = (performer.surface.faces, live.shape.vertices, live.shape.normals), raster.depth * np.float32(metres)
    return Drawn(*mesh, raster.face, raster.barycentric, depth, nearest, edge, tuple(eye.astype(np.float32)))


@kernel
def _within(value: float) -> float:
    return min(max(value, -1), 1)


@kernel
def _towards(point: Point, eye: Point) -> Point:
    x, y, z = eye[0] - point[0], eye[1] - point[1], eye[2] - point[2]
    scale = ONE / np.sqrt(x * x + y * y + z * z + single(1e-12))
    return x * scale, y * scale, z * scale


@kernel
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _between(values: np.ndarray, a: int, b: int, c: int, u: float, v: float) -> Point:
    """Per-vertex values [V, 3] inside the triangle a, b, c."""
    w = ONE - u - v
    return (
        w * values[a, 0] + u * values[b, 0] + v * values[c, 0],
        w * values[a, 1] + u * values[b, 1] + v * values[c, 1],
        w * values[a, 2] + u * values[b, 2] + v * values[c, 2],
    )


@kernel
def _surface(
    layers: np.ndarray,
    top: int,
    bottom: int,
    drawn: Drawn,
    texels: np.ndarray,
    coverage: np.ndarray,
    gains: np.ndarray,
    doubts: np.ndarray,
    sensed: Sensed | None,
    scale: float,
) -> None:
    """The bank's layers, and the frame's as seen through the surface."""
    faces, vertices, normals, face, barycentric, depth, nearest, edge, eye = drawn
    height, width = edge.shape
    for y in range(top, bottom):
        for k in range(net.CHANNELS):  # a row at a time, which then stays in the processor's cache
            layers[y, k].fill(scale if k == net.SCALE else 0)
        for x in range(width):
            layers[y, net.EDGE, x] = min(max(edge[y, x], -ONE), ONE)
        for x in range(width):
            if edge[y, x] <= -1:
                continue
            i, j = divmod(unsigned(nearest[y, x]), unsigned(width))
            f, u, v = unsigned(face[i, j]), barycentric[i, j, 0], barycentric[i, j, 1]
            a, b, c = unsigned(faces[f, 0]), unsigned(faces[f, 1]), unsigned(faces[f, 2])
            color, gain = sample_texture(texels, f, u, v), _between(gains, a, b, c, u, v)
            point, normal = _between(vertices, a, b, c, u, v), _between(normals, a, b, c, u, v)
            doubt, towards = _between(doubts, a, b, c, u, v), _towards(point, eye)
            for k in range(3):
                level = min(color[k] * gain[k] * ONE_LEVEL, ONE)
                layers[y, k, x] = layers[y, 3 + k, x] = layers[y, 6 + k, x] = level
                layers[y, net.STRETCH + k, x] = doubt[k]
            layers[y, net.FACING, x] = _dot(towards, normal)
            layers[y, net.COVERAGE, x] = (ONE - u - v) * coverage[a] + u * coverage[b] + v * coverage[c]
            row, column, relief = np.int64(i), np.int64(j), 0.0
            for other in (
                depth[max(row - 1, 0), j],
                depth[min(row + 1, height - 1), j],
                depth[i, max(column - 1, 0)],
                depth[i, min(column + 1, width - 1)],
            ):
                relief += other - depth[i, j] if other > 0 else 0
            layers[y, net.RELIEF, x] = _within(relief / DEPTH_RANGE)
            if sensed is None:
                continue
            to_sensor = _towards(point, sensed.position)
            layers[y, net.SENSOR_FACING, x] = facing = _dot(to_sensor, normal)
            layers[y, net.CONFIDENCE, x] = _dot(to_sensor, towards)
            s, t, z = to_image(sensed.image_from_world, True, *point)
            if -0.5 < s < sensed.front.shape[1] - 0.5 and -0.5 < t < sensed.front.shape[0] - 0.5:
                at = unsigned(t + 0.5), unsigned(s + 0.5)
                layers[y, net.OFF_MATTE, x] = _within(sensed.outside[at] * sensed.pixel / MATTE_RANGE)
                if facing > -0.1 and z < sensed.front[at] + HIDDEN_BY and sensed.outside[at] < 0:
                    layers[y, 3, x], layers[y, 4, x], layers[y, 5, x] = sample_color(sensed.color, s, t)
                    layers[y, net.LIVE_TRUST, x], measured = sensed.trust[at], sensed.depth[at]
                    layers[y, net.DEPTH_GAP, x] = _within((measured - z) / DEPTH_RANGE) if measured > 0 else 0


@kernel
def _splat(projected: np.ndarray, width: int, height: int, size: float, near: float, far: float) -> np.ndarray:
    """The nearest point's depth at each pixel, or infinity. `size` is the points' spacing in pixels, seen square on."""
    front = np.full((height, width), np.inf, np.float32)
    radius = 0.8 * max(size, 1)
    for p in range(len(projected)):
        u, v, z = projected[p, 0], projected[p, 1], projected[p, 2]
        if near < z < far and -radius < u < width + radius and -radius < v < height + radius:
            for y in range(max(int(np.ceil(v - radius)), 0), min(int(v + radius + 1), height)):
                for x in range(max(int(np.ceil(u - radius)), 0), min(int(u + radius + 1), width)):
                    at = unsigned(y), unsigned(x)
                    front[at] = z if z < front[at] else front[at]
    return front


@kernel
def _cloud(
    layers: np.ndarray,
    top: int,
    bottom: int,
    drawn: Drawn,
    sensed: Sensed,
    splatted: np.ndarray,
    world_from_image: np.ndarray,
    perspective: bool,
    metres: float,
) -> None:
    """Each splatted pixel looks its colour up in the frame, which keeps it sharp whatever the points' size."""
    image_from_world, sensor, pixel, color, outside, _, normals, front, _ = sensed
    face, depth, eye = drawn.face, drawn.depth, drawn.eye
    for y in range(top, bottom):
        for x in range(splatted.shape[1]):
            if splatted[y, x] == np.inf:
                continue
            ahead = depth[y, x] - splatted[y, x] * metres if face[y, x] >= 0 else DEPTH_RANGE
            point = to_world(world_from_image, perspective, x, y, splatted[y, x])
            u, v, z = to_image(image_from_world, True, *point)
            if ahead > -DEPTH_RANGE and -0.5 < u < front.shape[1] - 0.5 and -0.5 < v < front.shape[0] - 0.5:
                i, j, towards = unsigned(v + 0.5), unsigned(u + 0.5), _towards(point, eye)
                layers[y, 6, x], layers[y, 7, x], layers[y, 8, x] = sample_color(color, u, v)
                layers[y, net.CLOUD_COVER, x], layers[y, net.CLOUD_AHEAD, x] = 1, _within(ahead / DEPTH_RANGE)
                normal = normals[i, j, 0], normals[i, j, 1], normals[i, j, 2]
                layers[y, net.CLOUD_FACING, x] = _dot(towards, normal) / NORMAL_LENGTH
                layers[y, net.CLOUD_CLEAR, x] = _within(-outside[i, j] * pixel / (0.5 * MATTE_RANGE))
                layers[y, net.CLOUD_STRAY, x] = _within((front[i, j] - z) / DEPTH_RANGE) if front[i, j] > 0 else 1
                layers[y, net.CONFIDENCE, x] = _dot(_towards(point, sensor), towards)
