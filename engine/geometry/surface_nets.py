"""A quad mesh of a volume's zero level."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from .sampling import adjacency

SMALLEST_PIECE = 0.01  # of the vertices; smaller loose pieces are noise


def surface_net(volume: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices [V, 3] in voxels, and quads [Q, 4] facing the positive side. The volume's border must be positive.

    Each cell that the surface crosses has one vertex, so the quads are all about a voxel wide. Both are in order
    along the last axis: if that is up, a row of pixels finds its data close together in memory.
    """
    flat, inside = volume.ravel(), volume.ravel() < 0
    strides = np.array(volume.strides) // volume.itemsize
    cells, crossings = [], []
    for axis in range(3):
        along, u, v = np.roll(strides, -axis)
        starts = np.flatnonzero(inside[:-along] != inside[along:])
        crossing = np.column_stack(np.unravel_index(starts, volume.shape)).astype(np.float32)
        crossing[:, axis] += flat[starts] / (flat[starts] - flat[starts + along])
        around = starts[:, None] - [0, u, u + v, v]
        cells.append(np.where(inside[starts, None], around, around[:, ::-1]))
        crossings.append(crossing)
    layers, within = np.divmod(np.concatenate(cells), volume.shape[2])[::-1]
    corners = np.unique(layers * volume.size + within, return_inverse=True)[1].ravel()
    sums = [np.bincount(corners, np.repeat(column, 4)) for column in np.concatenate(crossings).T]
    vertices, quads = np.column_stack(sums) / np.bincount(corners)[:, None], corners.reshape(-1, 4)

    pieces = connected_components(adjacency(quads, len(vertices)), directed=False)[1]
    kept = (np.bincount(pieces) > SMALLEST_PIECE * len(vertices))[pieces]
    quads = (np.cumsum(kept) - 1)[quads[kept[quads[:, 0]]]]
    return vertices[kept].astype(np.float32), quads[np.argsort(quads.min(axis=1), kind="stable")].astype(np.int32)


def triangles(quads: np.ndarray) -> np.ndarray:
    """[2Q, 3]: quad q is triangles 2q and 2q + 1."""
    return np.ascontiguousarray(quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
