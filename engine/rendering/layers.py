"""A view's layers: the bank warped through the surface, the live frame through it too, and the re-rendered points."""

import cv2
import numpy as np

from ...models import blender as net
from ..camera import Camera
from ..fusion.performer import Performer
from ..fusion.texture import paint
from ..geometry.image import nearest_set, sample_color
from ..geometry.kernel import kernel
from ..geometry.raster import rasterize
from .live import Live

# Metres that fill a channel's range.
EDGE_RANGE, MATTE_RANGE, DEPTH_RANGE = 0.02, 0.015, 0.04
HIDDEN_BY = 0.012
USUAL_PIXEL = 0.002


def draw_layers(performer: Performer, live: Live, camera: Camera, pixel: float) -> np.ndarray:
    """[H, W, CHANNELS] float32 for a camera whose pixels are `pixel` metres wide at the performer."""
    surface, shape = performer.surface, live.shape
    raster = rasterize(shape.vertices, live.faces, camera)
    covered = raster.face >= 0
    doubts = live.filmed.doubts if live.filmed else np.ones_like(shape.vertices)
    values = np.column_stack([shape.vertices, shape.normals, live.gains, performer.texture.coverage, doubts])
    attributes = raster.interpolate(values, surface.faces)
    nearest, outside = nearest_set(covered)
    edge = (cv2.distanceTransform(covered.view(np.uint8), cv2.DIST_L2, 3) - outside) * np.float32(pixel / EDGE_RANGE)
    # An affine camera's depths are in its own units.
    metres = float(np.linalg.norm(camera.world_from_camera[:3, 2]))
    eye = camera.position - (1e3 / metres * camera.world_from_camera[:3, 2] if camera.orthographic else 0)

    layers = np.zeros((camera.height, camera.width, net.CHANNELS), np.float32)
    colors = paint(performer.texture.texels, raster.face, raster.barycentric)
    depth = raster.depth * np.float32(metres)
    _bank(layers, colors, attributes, nearest, edge, depth, eye, np.log2(pixel / USUAL_PIXEL))
    if filmed := live.filmed:
        seen = filmed.seen
        image_from_world = seen.camera.K @ seen.camera.camera_from_world[:3]
        sensor = image_from_world, seen.camera.position.copy(), seen.color, seen.outside, seen.pixel, filmed.sight.front
        _live(layers, attributes, nearest, edge, eye, *sensor, filmed.sight.trust, seen.depth)
        front = _splat(
            camera.project(filmed.points), camera.width, camera.height, seen.pixel / pixel, camera.near, camera.far
        )
        rows, columns = np.nonzero(front)
        points = camera.unproject(columns, rows, front[rows, columns])
        ahead = np.where(covered[rows, columns], depth[rows, columns] - front[rows, columns] * metres, DEPTH_RANGE)
        _cloud(layers, rows, columns, points, ahead, eye, *sensor, seen.normals)
    return layers


@kernel
def _within(value: float) -> float:
    return min(max(value, -1), 1)


@kernel
def _towards(point: np.ndarray, eye: np.ndarray) -> tuple[float, float, float]:
    x, y, z = eye[0] - point[0], eye[1] - point[1], eye[2] - point[2]
    scale = 1 / np.sqrt(x * x + y * y + z * z + 1e-12)
    return x * scale, y * scale, z * scale


@kernel
def _project(m: np.ndarray, p: np.ndarray) -> tuple[float, float, float]:
    z = max(m[2, 0] * p[0] + m[2, 1] * p[1] + m[2, 2] * p[2] + m[2, 3], 1e-3)
    u = (m[0, 0] * p[0] + m[0, 1] * p[1] + m[0, 2] * p[2] + m[0, 3]) / z
    return u, (m[1, 0] * p[0] + m[1, 1] * p[1] + m[1, 2] * p[2] + m[1, 3]) / z, z


@kernel
def _bank(
    layers: np.ndarray,
    colors: np.ndarray,
    attributes: np.ndarray,
    nearest: np.ndarray,
    edge: np.ndarray,
    depth: np.ndarray,
    eye: np.ndarray,
    scale: float,
) -> None:
    """Pixels just off the surface repeat the nearest one on it, so that the outline can grow."""
    height, width = edge.shape
    for y in range(height):
        for x in range(width):
            layers[y, x, net.EDGE], layers[y, x, net.SCALE] = _within(edge[y, x]), _within(scale)
            if edge[y, x] > -1:
                i, j = divmod(nearest[y, x], width)
                at = attributes[i, j]
                for k in range(3):
                    layers[y, x, k] = layers[y, x, 3 + k] = layers[y, x, 6 + k] = min(colors[i, j, k] * at[6 + k], 1)
                    layers[y, x, net.STRETCH + k] = at[10 + k]
                ex, ey, ez = _towards(at, eye)
                layers[y, x, net.FACING], layers[y, x, net.COVERAGE] = ex * at[3] + ey * at[4] + ez * at[5], at[9]
                relief = 0.0
                for other in (
                    depth[max(i - 1, 0), j],
                    depth[min(i + 1, height - 1), j],
                    depth[i, max(j - 1, 0)],
                    depth[i, min(j + 1, width - 1)],
                ):
                    relief += other - depth[i, j] if other > 0 else 0
                layers[y, x, net.RELIEF] = _within(relief / DEPTH_RANGE)


@kernel
def _live(
    layers: np.ndarray,
    attributes: np.ndarray,
    nearest: np.ndarray,
    edge: np.ndarray,
    eye: np.ndarray,
    image_from_world: np.ndarray,
    sensor: np.ndarray,
    color: np.ndarray,
    outside: np.ndarray,
    pixel: float,
    front: np.ndarray,
    trust: np.ndarray,
    depth: np.ndarray,
) -> None:
    height, width = edge.shape
    for y in range(height):
        for x in range(width):
            if edge[y, x] <= -1:
                continue
            i, j = divmod(nearest[y, x], width)
            at = attributes[i, j]
            (sx, sy, sz), (ex, ey, ez) = _towards(at, sensor), _towards(at, eye)
            facing = sx * at[3] + sy * at[4] + sz * at[5]
            layers[y, x, net.SENSOR_FACING], layers[y, x, net.CONFIDENCE] = facing, sx * ex + sy * ey + sz * ez
            u, v, z = _project(image_from_world, at)
            if -0.5 < u < front.shape[1] - 0.5 and -0.5 < v < front.shape[0] - 0.5:
                i, j = int(v + 0.5), int(u + 0.5)
                layers[y, x, net.OFF_MATTE] = _within(outside[i, j] * pixel / MATTE_RANGE)
                if facing > -0.1 and z < front[i, j] + HIDDEN_BY and outside[i, j] < 0:
                    layers[y, x, 3], layers[y, x, 4], layers[y, x, 5] = sample_color(color, u, v)
                    layers[y, x, net.LIVE_TRUST] = trust[i, j]
                    layers[y, x, net.DEPTH_GAP] = _within((depth[i, j] - z) / DEPTH_RANGE) if depth[i, j] > 0 else 0


@kernel
def _splat(projected: np.ndarray, width: int, height: int, size: float, near: float, far: float) -> np.ndarray:
    """The nearest point's depth at each pixel. `size` is the points' spacing, in pixels, when seen square on."""
    front = np.zeros((height, width), np.float32)
    radius = 0.8 * max(size, 1)
    for p in range(len(projected)):
        u, v, z = projected[p, 0], projected[p, 1], projected[p, 2]
        if near < z < far and -radius < u < width + radius and -radius < v < height + radius:
            for y in range(max(int(np.ceil(v - radius)), 0), min(int(v + radius + 1), height)):
                for x in range(max(int(np.ceil(u - radius)), 0), min(int(u + radius + 1), width)):
                    if front[y, x] == 0 or z < front[y, x]:
                        front[y, x] = z
    return front


@kernel
def _cloud(
    layers: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    points: np.ndarray,
    ahead: np.ndarray,
    eye: np.ndarray,
    image_from_world: np.ndarray,
    sensor: np.ndarray,
    color: np.ndarray,
    outside: np.ndarray,
    pixel: float,
    front: np.ndarray,
    normals: np.ndarray,
) -> None:
    """Each splatted pixel looks its colour up in the frame, which keeps it sharp whatever the points' size."""
    for p in range(len(points)):
        y, x, point = rows[p], columns[p], points[p]
        u, v, z = _project(image_from_world, point)
        if ahead[p] > -DEPTH_RANGE and -0.5 < u < front.shape[1] - 0.5 and -0.5 < v < front.shape[0] - 0.5:
            i, j = int(v + 0.5), int(u + 0.5)
            (sx, sy, sz), (ex, ey, ez) = _towards(point, sensor), _towards(point, eye)
            layers[y, x, 6], layers[y, x, 7], layers[y, x, 8] = sample_color(color, u, v)
            layers[y, x, net.CLOUD_COVER], layers[y, x, net.CLOUD_AHEAD] = 1, _within(ahead[p] / DEPTH_RANGE)
            layers[y, x, net.CLOUD_FACING] = ex * normals[i, j, 0] + ey * normals[i, j, 1] + ez * normals[i, j, 2]
            layers[y, x, net.CLOUD_CLEAR] = _within(-outside[i, j] * pixel / (0.5 * MATTE_RANGE))
            layers[y, x, net.CLOUD_STRAY] = _within((front[i, j] - z) / DEPTH_RANGE) if front[i, j] > 0 else 1
            layers[y, x, net.CONFIDENCE] = sx * ex + sy * ey + sz * ez
