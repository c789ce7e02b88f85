"""A view's layers: the bank warped through the surface, the live frame through it too, and the re-rendered points."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...models import blender as net
from ..camera import Camera
from ..fusion.performer import Performer
from ..fusion.texture import sample_texture
from ..geometry.image import nearest_set, sample_color
from ..geometry.kernel import kernel, single, unsigned
from ..geometry.projection import Point, project, to_image, to_world
from ..geometry.raster import Box, rasterize, splat
from ..parallel import in_bands
from ..tracking.observation import NORMAL_LENGTH
from .live import Live

# Metres that fill a channel's range.
EDGE_RANGE, MATTE_RANGE, DEPTH_RANGE = 0.02, 0.015, 0.04
HIDDEN_BY = 0.012
USUAL_PIXEL = 0.002
ONE, ONE_LEVEL = single(1), single(1 / 255)


class Drawn(NamedTuple):
    """The surface in the view: a `Raster`, and its outline."""

    face: Any
    barycentric: Any
    depth: Any
    nearest: Any  # pixels just off the surface repeat the nearest one on it, so that the outline can grow
    inside: Any  # pixels from the outline, negative outside it


class Paint(NamedTuple):
    """The surface in the frame."""

    faces: np.ndarray
    vertices: np.ndarray
    normals: np.ndarray
    texels: np.ndarray
    coverage: np.ndarray
    gains: np.ndarray
    doubts: np.ndarray


class Lens(NamedTuple):
    eye: Point
    perspective: bool
    metres: float  # in a unit of depth, which for an affine camera is its own
    scale: float  # the layer of that name
    edge_step: float  # of the edge's layer, from a pixel to the next
    reach: int  # pixels beyond which the outline does not matter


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


def ingredients(
    performer: Performer, live: Live, camera: Camera, pixel: float, placed: Callable[[np.ndarray], Any] = np.asarray
) -> tuple[Paint, Sensed | None, Lens]:
    """What the kernels read, with each array `placed` where they run."""
    texture, shape, filmed, sensed = performer.texture, live.shape, live.filmed, None
    doubts = filmed.doubts if filmed else np.ones_like(shape.vertices)
    mesh = performer.surface.faces, shape.vertices, shape.normals
    paint = Paint(*map(placed, (*mesh, texture.levels, texture.coverage, live.gains, doubts)))
    if filmed:
        seen, sight = filmed.seen, filmed.sight
        images = seen.color, seen.outside, seen.depth, seen.normals, sight.front, sight.trust
        sensor = tuple(seen.camera.position.astype(np.float32))
        sensed = Sensed(placed(seen.camera.image_from_world), sensor, seen.pixel, *map(placed, images))
    metres = float(np.linalg.norm(camera.world_from_camera[:3, 2]))
    eye = camera.position - (1e3 / metres * camera.world_from_camera[:3, 2] if camera.orthographic else 0)
    scale, step = single(np.log2(pixel / USUAL_PIXEL).clip(-1, 1)), single(pixel / EDGE_RANGE)
    lens = Lens(tuple(eye.astype(np.float32)), not camera.orthographic, single(metres), scale, step, int(1 / step) + 3)
    return paint, sensed, lens


def draw_layers(
    performer: Performer, live: Live, camera: Camera, pixel: float, memory: np.ndarray | None = None
) -> np.ndarray:
    """[H, W, CHANNELS] float32 for a camera whose pixels are `pixel` metres wide at the performer.

    It lies in the flat `memory` if that is given, with each row's channels apart, where arithmetic is fastest.
    """
    paint, sensed, lens = ingredients(performer, live, camera, pixel)
    layers: np.ndarray = np.ndarray((camera.height, net.CHANNELS, camera.width), np.float32, memory)

    def draw(top: int, bottom: int) -> None:
        start, stop = max(top - lens.reach, 0), min(bottom + lens.reach, camera.height)
        band, box = camera.window(0, start, camera.width, stop - start), (0, camera.width, top - start, bottom - start)
        raster = rasterize(live.shape.vertices, live.faces, band, backs=live.cut)
        nearest, outside = nearest_set(covered := raster.face >= 0)
        inside = cv2.distanceTransform(covered.view(np.uint8), cv2.DIST_L2, 3) - outside
        drawn = Drawn(raster.face, raster.barycentric, raster.depth, nearest, inside)
        surface_layers(layers[start:], box, drawn, paint, lens, sensed)
        if live.filmed and sensed:
            front = splat(live.filmed.points, band, sensed.pixel / pixel)
            cloud_layers(layers[start:], box, drawn, lens, sensed, front, np.linalg.inv(band.image_from_world))

    heights = project(camera, live.shape.vertices[::16])[:, 1]
    in_bands(draw, np.histogram(heights, camera.height, (0, camera.height))[0] + 1)
    return layers.transpose(0, 2, 1)


@kernel
def _within(value: float) -> float:
    return min(max(value, -1), 1)


@kernel
def _towards(point: Point, eye: Point) -> Point:
    x, y, z = eye[0] - point[0], eye[1] - point[1], eye[2] - point[2]
    scale = ONE / math.sqrt(x * x + y * y + z * z + single(1e-12))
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
def surface_layers(layers: np.ndarray, box: Box, drawn: Drawn, paint: Paint, lens: Lens, sensed: Sensed | None) -> None:
    """The bank's layers [H, CHANNELS, W], and the frame's as seen through the surface."""
    face, barycentric, depth, nearest, inside = drawn
    faces, vertices, normals, texels, coverage, gains, doubts = paint
    (height, width), eye, columns = inside.shape, lens.eye, range(unsigned(box[0]), unsigned(box[1]))
    for y in range(box[2], box[3]):
        for k in range(net.CHANNELS):  # a row at a time, which then stays in the processor's cache
            blank = lens.scale if k == net.SCALE else single(0)
            for x in columns:
                layers[y, k, x] = blank
        for x in columns:
            layers[y, net.EDGE, x] = min(max(inside[y, x] * lens.edge_step, -ONE), ONE)
        for x in columns:
            if layers[y, net.EDGE, x] <= -1:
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
            layers[y, net.RELIEF, x] = _within(relief * lens.metres / DEPTH_RANGE)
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
def cloud_layers(
    layers: np.ndarray,
    box: Box,
    drawn: Drawn,
    lens: Lens,
    sensed: Sensed,
    splatted: np.ndarray,
    world_from_image: np.ndarray,
) -> None:
    """Each splatted pixel looks its colour up in the frame, which keeps it sharp whatever the points' size."""
    image_from_world, sensor, pixel, color, outside, _, normals, front, _ = sensed
    face, depth, eye = drawn.face, drawn.depth, lens.eye
    for y in range(box[2], box[3]):
        for x in range(unsigned(box[0]), unsigned(box[1])):
            if splatted[y, x] == np.inf:
                continue
            ahead = (depth[y, x] - splatted[y, x]) * lens.metres if face[y, x] >= 0 else DEPTH_RANGE
            point = to_world(world_from_image, lens.perspective, x, y, splatted[y, x])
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
