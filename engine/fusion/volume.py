"""Fusing the bank's depth into one signed-distance volume, in the rest pose."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ..body.hands import HANDS, hand_distances
from ..body.rig import Rig
from ..body.skeleton import Pose
from ..camera import Camera
from ..geometry.kernel import kernel
from ..geometry.raster import rasterize
from ..geometry.sampling import bind_nearest
from ..geometry.skinning import Binding
from ..geometry.surface_nets import surface_net
from ..parallel import WORKERS, in_order
from ..tracking.observation import NORMAL_LENGTH, Observation
from ..tracking.visibility import in_the_open

# Lengths are metres.
VOXEL = 0.006
CELL = 2 * VOXEL  # eight voxels, which move as one
TRUNCATION = 0.02
PRIOR_WEIGHT = 0.04  # of the body's surface, against 1 for one square-on view
EMPTY_WEIGHT = 0.1  # of a view that sees through a voxel
CARVING_SLACK = 0.002  # left outside the silhouettes
PADDING, FINGER_PADDING = 0.003, 0.0025  # on the body where it stands in, which keeps thin parts in one piece
SAME_PART = 0.05  # at rest, depth says nothing of voxels further than this from the part that it belongs to
FINGER = 0.006  # half of one's width: the truncation on hands, whose fingers a deeper one would wear away
SILHOUETTES = 16  # that are enough to shape a hand
MISSES = 8  # of each voxel's distances outside the silhouettes, the largest are kept
LABEL_SPACING = 0.012
CORNERS = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * VOXEL


@dataclass(frozen=True)
class View:
    """A frame, and how the rig lies in it."""

    seen: Observation
    pose: Pose
    offsets: np.ndarray  # [N, 3], of the rig's surface points


@dataclass(frozen=True)
class StandIn:
    """The body whose surface is used where the views cannot be."""

    rig: Rig
    held: np.ndarray  # [ANGLES], the pose that the views show, in which its parts may touch
    restless: np.ndarray  # [J], 0 to 1: bones that move too much for the views to agree on them


def fuse_surface(rig: Rig, stand_in: StandIn, views: list[View], reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and quads of the surface that the views show within `reach` of the rig, and the stand-in's elsewhere.

    Voxels are carried forward into each view, so the rest pose need not be one that was filmed.
    """
    body = stand_in.rig
    origin = rig.surface.min(axis=0) - reach - 3 * CELL
    occupied = np.zeros(np.ceil((rig.surface.max(axis=0) + reach + 3 * CELL - origin) / CELL).astype(int), bool)
    occupied[tuple(((rig.surface - origin) / CELL).round().astype(int).T)] = True
    distance = ndimage.distance_transform_edt(~occupied) * CELL
    cells = np.argwhere(distance < reach)
    centres = (origin + cells * CELL).astype(np.float32)
    ties = bind_nearest(centres, rig.surface)

    sums = np.zeros((len(cells), 8, 2 + MISSES), np.float32)  # weighted distance, weight, and the worst misses
    sums[..., 2:] = -TRUNCATION
    hands = ties.blend(rig.surface_binding.blend(HANDS[:, None]))
    limits = TRUNCATION + hands[:, 0] * (FINGER - TRUNCATION)
    prepared = list(in_order(lambda view: _prepare(rig, view), views))

    def integrate(part: slice) -> None:
        for arguments in prepared:
            _integrate(sums[part], centres[part], limits[part], ties.indices[part], ties.weights[part], *arguments)

    size = len(cells) // (4 * WORKERS) + 1
    list(in_order(integrate, [slice(start, start + size) for start in range(0, len(cells), size)]))

    air = _open_air(rig, origin, occupied.shape)
    near = ties if body is rig else bind_nearest(centres, body.surface)
    planes = near.blend(np.column_stack([body.normals, -(body.normals * body.surface).sum(axis=1)]))
    prior = planes[:, :3] @ CORNERS.T + ((planes[:, :3] * centres).sum(axis=1) + planes[:, 3])[:, None]
    least = np.maximum(distance[tuple(cells.T)] - rig.spacing, VOXEL)[:, None]
    prior = np.where(air[tuple(cells.T)][:, None], np.maximum(prior, least), prior)
    prior = prior.clip(-TRUNCATION, TRUNCATION)
    fused = _decided(sums, prior, hands * (len(views) >= SILHOUETTES), limits[:, None], len(views))
    restless = ties.blend(rig.surface_binding.blend(stand_in.restless[:, None]))
    fused += restless * (_with_fingers(body, near, centres, prior - PADDING) - fused)
    fused = np.where(_taken(stand_in, near, centres)[:, None], np.maximum(prior, fused), fused)
    vertices, quads = surface_net(_solid(fused, cells, air))
    return (origin - VOXEL / 2 + vertices * VOXEL).astype(np.float32), quads


def _decided(sums: np.ndarray, prior: np.ndarray, hands: np.ndarray, limits: np.ndarray, views: int) -> np.ndarray:
    """The distances [C, 8] that the views and the body agree on. With many views, a few bad mattes carve nothing."""
    body, fingers = sums[..., 2 + min(views // 12, 2)], sums[..., 2 + min(views // 5, MISSES - 1)]
    hull = body + hands * (fingers - body) - CARVING_SLACK
    # Sensors lose fingers, and the body's lie otherwise, but enough silhouettes leave little else.
    expected, weight = (prior + hands * (hull - prior)).clip(-limits, limits), PRIOR_WEIGHT * max(views / 8, 1)
    return np.maximum((sums[..., 0] + weight * expected) / (sums[..., 1] + weight), hull)


def _with_fingers(body: Rig, near: Binding, centres: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The cells' distances [C, 8] to the body, with bare hands in place of its own."""
    share = near.blend(body.surface_binding.blend(HANDS[:, None]))
    cells = np.flatnonzero(share > 0.05)
    bare = hand_distances(body, (centres[cells, None] + CORNERS).reshape(-1, 3)).reshape(-1, 8) - FINGER_PADDING
    distances[cells] += share[cells] * (bare.clip(-TRUNCATION, TRUNCATION) - distances[cells])
    return distances


def _taken(stand_in: StandIn, near: Binding, centres: np.ndarray) -> np.ndarray:
    """The cells that lie in another part's space in the held pose, as those beside an arm that hung by the body do."""
    body = stand_in.rig
    if np.array_equal(stand_in.held, body.rest_angles):
        return np.zeros(len(centres), bool)
    posed = body.pose(Pose.at_origin(stand_in.held))
    motions = near.blend(body.surface_binding.blend(posed.world_from_rest[:, :3].reshape(-1, 12))).reshape(-1, 3, 4)
    moved = np.einsum("nij,nj->ni", motions[..., :3], centres) + motions[..., 3]
    gaps, nearest = cKDTree(posed.points[: len(body.normals)]).query(moved, workers=-1)
    return np.linalg.norm(body.surface[nearest] - centres, axis=1) > gaps + CELL


def _open_air(rig: Rig, origin: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The cells that can be seen, well clear of the rig, along some axis."""
    cells, air = (rig.surface - origin) / CELL, np.zeros(shape, bool)
    for axis in range(3):
        order = np.roll([0, 1, 2], 2 - axis)  # `axis` comes last
        width, height, length = np.array(shape)[order]
        for way in (1, -1):
            points = cells[:, order] * [1, 1, way] + [0, 0, length]
            front = rasterize(points, rig.faces, Camera(width, height, np.eye(3), orthographic=True)).depth
            front = ndimage.minimum_filter(np.where(front > 0, front, np.inf), 3).T
            air.transpose(order)[:] |= way * np.arange(length) + length < front[..., None] - 1
    return air


def _solid(values: np.ndarray, cells: np.ndarray, air: np.ndarray) -> np.ndarray:
    """The voxels as one volume, in which whatever the outside does not reach is inside."""
    shape = air.shape
    volume = np.empty((shape[0], 2, shape[1], 2, shape[2], 2), np.float32)
    volume[:] = np.where(air, TRUNCATION, -TRUNCATION)[:, None, :, None, :, None]
    volume[cells[:, 0], :, cells[:, 1], :, cells[:, 2], :] = values.reshape(-1, 2, 2, 2)
    volume = ndimage.gaussian_filter(volume.reshape(2 * np.array(shape)), 0.55, radius=1)
    spaces = ndimage.label(volume > 0)[0]
    volume[(spaces > 0) & (spaces != spaces[0, 0, 0])] = -VOXEL
    return volume


def _prepare(rig: Rig, view: View) -> tuple:
    seen, posed = view.seen, rig.pose(view.pose, view.offsets)
    camera_from_world = seen.camera.camera_from_world
    motions = rig.surface_binding.blend((camera_from_world @ posed.world_from_rest)[:, :3].reshape(-1, 12))
    motions[:, 3::4] += np.einsum("nij,nj->ni", motions.reshape(-1, 3, 4)[..., :3], view.offsets)

    # For each pixel, the place at rest of the nearest rig point, and how far away that point is.
    step = max(round(LABEL_SPACING / seen.pixel), 1)
    depth = ndimage.grey_dilation(seen.depth[::step, ::step], 3)
    depth = np.where(seen.depth[::step, ::step] > 0, seen.depth[::step, ::step], depth)
    rows, columns = np.nonzero(depth)
    points = seen.camera.unproject(columns * step, rows * step, depth[rows, columns])
    gaps, nearest = cKDTree(posed.points[: len(rig.normals)]).query(points)
    parts = np.zeros((*depth.shape, 4), np.float32)
    parts[rows, columns] = np.column_stack([rig.surface[nearest], gaps])
    floor = (
        np.append(seen.floor.up, -seen.floor.level) @ seen.camera.world_from_camera if seen.floor.seen else np.eye(4)[3]
    )
    images = seen.depth, seen.normals, seen.scene_depth, seen.outside, parts
    return motions, seen.camera.K, camera_from_world[:3, :3].copy(), seen.frame_bounds, floor, step, *images


@kernel
def _integrate(
    sums: np.ndarray,
    centres: np.ndarray,
    limits: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    motions: np.ndarray,
    K: np.ndarray,
    camera_from_world: np.ndarray,
    bounds: np.ndarray,
    floor: np.ndarray,
    step: int,
    depth: np.ndarray,
    normals: np.ndarray,
    scene_depth: np.ndarray,
    outside: np.ndarray,
    parts: np.ndarray,
) -> None:
    height, width = depth.shape
    m, turn = np.empty(12, np.float32), camera_from_world
    for c in range(len(centres)):
        m[:] = 0
        for k in range(indices.shape[1]):
            for e in range(12):
                m[e] += weights[c, k] * motions[indices[c, k], e]
        for corner in range(8):
            px, py = centres[c, 0] + CORNERS[corner, 0], centres[c, 1] + CORNERS[corner, 1]
            pz = centres[c, 2] + CORNERS[corner, 2]
            z = m[8] * px + m[9] * py + m[10] * pz + m[11]
            rx, ry = (m[0] * px + m[1] * py + m[2] * pz + m[3]) / z, (m[4] * px + m[5] * py + m[6] * pz + m[7]) / z
            u, v = K[0, 0] * rx + K[0, 2], K[1, 1] * ry + K[1, 2]
            if not (z > 0.1 and bounds[0] < u < bounds[2] and bounds[1] < v < bounds[3]):
                continue
            x, y = int(min(max(u + 0.5, 0), width - 1)), int(min(max(v + 0.5, 0), height - 1))
            beyond, value, weight = outside[y, x] * z / K[0, 0], TRUNCATION, 0.0
            buried = -(floor[0] * rx + floor[1] * ry + floor[2]) * z - floor[3]
            if buried > -CARVING_SLACK:
                beyond = max(beyond, buried + CARVING_SLACK)
            elif beyond > 0 and not in_the_open(beyond, scene_depth[y, x], z):
                continue
            miss = min(beyond, TRUNCATION)
            if miss > sums[c, corner, -1]:
                for rank in range(2, 2 + MISSES):
                    miss, sums[c, corner, rank] = min(miss, sums[c, corner, rank]), max(miss, sums[c, corner, rank])
            if beyond > 0.5 * TRUNCATION:
                value, weight = min(beyond, TRUNCATION), EMPTY_WEIGHT
            elif depth[y, x] > 0:
                gap = depth[y, x] - z
                if gap > 3 * TRUNCATION:
                    weight = EMPTY_WEIGHT
                elif gap > -1.5 * TRUNCATION:
                    cosine = 0.0
                    for a in range(3):
                        cosine -= normals[y, x, a] / NORMAL_LENGTH * (turn[0, a] * rx + turn[1, a] * ry + turn[2, a])
                    i, j = (
                        min((y + step // 2) // step, len(parts) - 1),
                        min((x + step // 2) // step, parts.shape[1] - 1),
                    )
                    apart = (px - parts[i, j, 0]) ** 2 + (py - parts[i, j, 1]) ** 2 + (pz - parts[i, j, 2]) ** 2
                    if gap > TRUNCATION or apart < (SAME_PART + parts[i, j, 3]) ** 2:
                        value = min(max(gap * cosine, -TRUNCATION), TRUNCATION)
                        weight = cosine**2 * min(1, 1.5 + gap / TRUNCATION)
            sums[c, corner, 0] += weight * min(max(value, -limits[c]), limits[c])
            sums[c, corner, 1] += weight
