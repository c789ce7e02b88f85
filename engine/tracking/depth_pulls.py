"""The pulls of a frame's depth, silhouette and floor."""

import numpy as np

from ..body.rig import Posed, Rig
from ..geometry.kernel import kernel
from ..geometry.projection import project
from .observation import NORMAL_LENGTH, Observation
from .pulls import INDEPENDENT, Pulls
from .visibility import OCCLUDER, facings, in_the_open

NORMAL_REACH = 0.035  # metres that a unit's difference of normals counts for, when matching depth to the rig
OUTLINE_WEIGHT = 2.0  # of a point outside the matte, against depth: colour places an edge more exactly
USUAL_RADIUS = 0.07  # metres, of the body's curves: a point turned from the rim lies a little inside the outline
MISFIT = 0.025  # metres at which a patch is half unexplained


def depth_pulls(rig: Rig, posed: Posed, seen: Observation, tolerance: float, facing: np.ndarray | None = None) -> Pulls:
    """Depth and silhouette, both ways. Evidence further off than `tolerance` metres counts for less and less.

    `facing` is from `facings`, if that is known for a pose near this one.
    """
    projected = project(seen.camera, posed.surface)
    facing = facings(rig, posed, seen.camera, seen.pixel) if facing is None else facing
    sample_spacing = 1.4 * rig.spacing
    cloud, outline = seen.samples(sample_spacing)
    lens, position = seen.camera.K, seen.camera.position.copy()
    axes = seen.camera.world_from_camera[:3, :3].copy()
    rows = np.empty((2 * len(projected) + 2 * len(cloud) + len(outline), 5), np.float32)

    area = (rig.spacing / INDEPENDENT) ** 2
    images = seen.depth, seen.normals, seen.scene_depth, seen.outside, seen.frame_bounds
    count, misfit = _rig_to_frame(
        rows, posed.points, posed.normals, projected, facing, *images, lens, axes, tolerance, area
    )
    area = (sample_spacing / INDEPENDENT) ** 2
    count, unexplained = _cloud_to_rig(
        rows, count, posed.points, posed.normals, position, cloud, tolerance, area, rig.spacing
    )
    rim = posed.normals @ axes.astype(np.float32)
    count = _outline_to_rig(rows, count, projected, rim, outline, seen.scene_depth, lens, axes, tolerance, area)
    if seen.floor.seen:
        count = _above_floor(rows, count, seen.floor.height(posed.surface), seen.floor.up, tolerance, area)
    return Pulls(rows[:count, 0].astype(np.int32), rows[:count, 1:4], rows[:count, 4], misfit + unexplained)


@kernel
def _add(rows: np.ndarray, count: int, point: int, x: float, y: float, z: float, distance: float, weight: float) -> int:
    root = np.sqrt(weight)
    rows[count, 0], rows[count, 4] = point, root * distance
    rows[count, 1], rows[count, 2], rows[count, 3] = root * x, root * y, root * z
    return count + 1


@kernel
def _add_in_view(
    rows: np.ndarray,
    count: int,
    point: int,
    x: float,
    y: float,
    z: float,
    axes: np.ndarray,
    distance: float,
    weight: float,
) -> int:
    """`_add` for a direction in the camera's axes."""
    wx = axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z
    wy = axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z
    return _add(rows, count, point, wx, wy, axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z, distance, weight)


@kernel
def _weight(distance: float, tolerance: float) -> float:
    return tolerance**2 / (tolerance**2 + 0.3 * distance**2) ** 2


@kernel
def _unexplained(distance: float) -> float:
    return distance**2 / (distance**2 + MISFIT**2)


@kernel
def _rig_to_frame(
    rows: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    projected: np.ndarray,
    facing: np.ndarray,
    depth: np.ndarray,
    depth_normals: np.ndarray,
    scene_depth: np.ndarray,
    outside: np.ndarray,
    bounds: np.ndarray,
    K: np.ndarray,
    axes: np.ndarray,
    tolerance: float,
    area: float,
) -> tuple[int, float]:
    """Each point goes to the depth on its ray, or back inside the matte."""
    height, width = depth.shape
    count, misfit = 0, 0.0
    for i in range(len(projected)):
        u, v, z = projected[i, 0], projected[i, 1], projected[i, 2]
        if not (bounds[0] < u < bounds[2] and bounds[1] < v < bounds[3] and z > 0.1):
            continue
        x, y = int(min(max(u + 0.5, 2), width - 3)), int(min(max(v + 0.5, 2), height - 3))
        rx, ry = (u - K[0, 2]) / K[0, 0], (v - K[1, 2]) / K[1, 1]
        gx, gy = outside[y, x + 2] - outside[y, x - 2], outside[y + 2, x] - outside[y - 2, x]
        length = np.sqrt(gx * gx + gy * gy) + 1e-6
        gx, gy = gx / length, gy / length
        beyond = (outside[y, x] + gx * (u - x) + gy * (v - y)) * z / K[0, 0]
        if beyond > 0:
            if in_the_open(beyond, scene_depth[y, x], z):
                weight = OUTLINE_WEIGHT * area * _weight(0.5 * beyond, tolerance)
                count = _add_in_view(rows, count, i, gx, gy, -gx * rx - gy * ry, axes, -beyond, weight)
                misfit += 0.5 * area * _unexplained(beyond)
        elif facing[i] > 0.15 and depth[y, x] > 0:
            gap = depth[y, x] - z
            nx, ny, nz = normals[i, 0], normals[i, 1], normals[i, 2]
            agreement = nx * depth_normals[y, x, 0] + ny * depth_normals[y, x, 1] + nz * depth_normals[y, x, 2]
            if agreement > 0.5 * NORMAL_LENGTH:
                distance = -gap * facing[i] * np.sqrt(1 + rx * rx + ry * ry)
                count = _add(rows, count, i, nx, ny, nz, distance, area * facing[i] * _weight(gap, tolerance))
            if gap > 0:
                misfit += area * facing[i] * _unexplained(gap * facing[i])
    return count, misfit


@kernel
def _above_floor(
    rows: np.ndarray, count: int, heights: np.ndarray, up: np.ndarray, tolerance: float, area: float
) -> int:
    for i in np.flatnonzero(heights < 0):
        weight = 0.25 * area * _weight(heights[i], tolerance)
        count = _add(rows, count, int(i), up[0], up[1], up[2], -heights[i], weight)
    return count


@kernel
def _nearest(table: np.ndarray, query: np.ndarray, scratch: np.ndarray) -> int:
    """The column of table [D, N] nearest to query [D], for an even D. It is laid out so that the loops vectorise."""
    scratch[:] = 0
    for d in range(0, len(table), 2):
        first, second, a, b = table[d], table[d + 1], query[d], query[d + 1]
        for i in range(len(scratch)):
            scratch[i] += (first[i] - a) * (first[i] - a) + (second[i] - b) * (second[i] - b)
    bits, least = scratch.view(np.int32), np.int32(2**31 - 1)  # positive floats sort as their bits do
    for i in range(len(bits)):
        least = min(least, np.int32((bits[i] & ~0x3FFF) | np.int32(i)))
    return int(least & 0x3FFF)


@kernel
def _cloud_to_rig(
    rows: np.ndarray,
    count: int,
    points: np.ndarray,
    normals: np.ndarray,
    eye: np.ndarray,
    cloud: np.ndarray,
    tolerance: float,
    area: float,
    spacing: float,
) -> tuple[int, float]:
    """Each sensed point draws the nearest point that faces the sensor, hidden or not: this finds stray limbs."""
    toward = np.zeros(len(normals), np.float32)
    for i in range(len(normals)):
        for d in range(3):
            toward[i] += (eye[d] - points[i, d]) * normals[i, d]
    front = np.flatnonzero(toward > 0)[:0x3FFF]
    if not len(front):
        return count, area * len(cloud)
    table, scratch, query = (
        np.empty((6, len(front)), np.float32),
        np.empty(len(front), np.float32),
        np.empty(6, np.float32),
    )
    for column, i in enumerate(front):
        for d in range(3):
            table[d, column], table[3 + d, column] = points[i, d], NORMAL_REACH * normals[i, d]
    misfit = 0.0
    for sample in cloud:
        for d in range(3):
            query[d], query[3 + d] = sample[d], NORMAL_REACH * sample[3 + d]
        i = front[_nearest(table, query, scratch)]
        dx, dy, dz = sample[0] - points[i, 0], sample[1] - points[i, 1], sample[2] - points[i, 2]
        gap = np.sqrt(dx * dx + dy * dy + dz * dz) + 1e-9
        nx, ny, nz = normals[i, 0] + sample[3], normals[i, 1] + sample[4], normals[i, 2] + sample[5]
        length = np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-9
        distance, far = (dx * nx + dy * ny + dz * nz) / length, max(gap - spacing, 0)
        off = max(abs(distance), far)
        misfit += area * _unexplained(off)
        weight = 0.5 * area * _weight(0.7 * off, tolerance)
        count = _add(rows, count, i, nx / length, ny / length, nz / length, distance, weight)
        if far > 0:
            count = _add(rows, count, i, dx / gap, dy / gap, dz / gap, far, weight)
    return count, misfit


@kernel
def _outline_to_rig(
    rows: np.ndarray,
    count: int,
    projected: np.ndarray,
    view_normals: np.ndarray,
    outline: np.ndarray,
    scene_depth: np.ndarray,
    K: np.ndarray,
    axes: np.ndarray,
    tolerance: float,
    area: float,
) -> int:
    """The matte's outline draws the rig's rim out to it, which is all there is where depth is missing."""
    rx, ry = (projected[:, 0] - K[0, 2]) / K[0, 0], (projected[:, 1] - K[1, 2]) / K[1, 1]
    rim = np.flatnonzero(np.abs(view_normals[:, 0] * rx + view_normals[:, 1] * ry + view_normals[:, 2]) < 0.3)[:0x3FFF]
    if not len(rim):
        return count
    pixel = np.abs(projected[rim, 2]).mean() / K[0, 0] + 1e-9
    table, scratch, query = np.empty((4, len(rim)), np.float32), np.empty(len(rim), np.float32), np.empty(4, np.float32)
    table[:2], table[2:] = projected[rim, :2].T, view_normals[rim, :2].T * (NORMAL_REACH / pixel)
    for sample in outline:
        u, v, gx, gy = sample[0], sample[1], sample[2], sample[3]
        query[0], query[1], query[2], query[3] = u, v, gx * NORMAL_REACH / pixel, gy * NORMAL_REACH / pixel
        i = rim[_nearest(table, query, scratch)]
        dx, dy = (u - projected[i, 0]) * pixel, (v - projected[i, 1]) * pixel
        turned = view_normals[i, 0] * rx[i] + view_normals[i, 1] * ry[i] + view_normals[i, 2]
        short = dx * gx + dy * gy - 0.5 * USUAL_RADIUS * turned**2
        occluded = 0 < scene_depth[int(v + 2 * gy), int(u + 2 * gx)] < projected[i, 2] - OCCLUDER
        if short > 0 and not occluded and gx * view_normals[i, 0] + gy * view_normals[i, 1] > 0.7:
            weight = area * _weight(0.5 * max(short, abs(dx * gy - dy * gx) - 0.01), tolerance)
            count = _add_in_view(rows, count, i, gx, gy, -gx * rx[i] - gy * ry[i], axes, short, weight)
    return count
