"""Evenly spaced samples of a surface, and the ties between a surface and its samples."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from .skinning import Binding


def oriented(points: np.ndarray, normals: np.ndarray, reach: float) -> np.ndarray:
    """Positions [N, 6] in which surfaces that face apart are 2 x `reach` metres further from each other."""
    return np.hstack([points, reach * normals])


def spread_samples(positions: np.ndarray, spacing: float) -> np.ndarray:
    """Indices of positions [N, D] no nearer than `spacing` to each other, with every position that near to one."""
    tree, covered, chosen = cKDTree(positions), np.zeros(len(positions), bool), []
    for index in range(len(positions)):
        if not covered[index]:
            chosen.append(index)
            covered[tree.query_ball_point(positions[index], spacing)] = True
    return np.array(chosen)


def collapse(faces: np.ndarray, positions: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Triangles over the samples, made by moving every vertex to its nearest sample."""
    moved = cKDTree(positions[samples]).query(positions)[1][faces]
    moved = moved[(moved != np.roll(moved, 1, axis=1)).all(axis=1)]
    return moved[np.unique(np.sort(moved, axis=1), axis=0, return_index=True)[1]].astype(np.int32)


def bind_nearest(positions: np.ndarray, controls: np.ndarray, count: int = 4) -> Binding:
    """Tie each position to its nearest controls, with weights that fall to zero as a control stops being one."""
    distances, indices = cKDTree(controls).query(positions, count + 1, workers=-1)
    weights = (1 - distances[:, :-1] / (distances[:, -1:] + 1e-9)) ** 2 + 1e-9
    return Binding(indices[:, :-1].astype(np.int32), (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))


def adjacency(faces: np.ndarray, count: int) -> sparse.csr_array:
    """Symmetric [count, count], 1 where an edge of the polygons [F, corners] joins two vertices."""
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    edges = sparse.csr_array((np.ones(len(starts), np.float32), (starts, ends)), shape=(count, count))
    return ((edges + edges.T) > 0).astype(np.float32)


def smooth(values: np.ndarray, neighbours: sparse.csr_array, rounds: int) -> np.ndarray:
    """Average values [V, C] with their neighbours', `rounds` times."""
    count = (1 + neighbours.sum(axis=1))[:, None]
    for _ in range(rounds):
        values = (values + neighbours @ values) / count
    return values


def diffuse(values: np.ndarray, trust: np.ndarray, neighbours: sparse.csr_array, fade: float = 1e-6) -> np.ndarray:
    """The smoothest field [V, C] that holds to `values` as firmly as `trust` [V] says; an edge's pull is 1.

    Far from trusted values it falls to zero, over about fade ** -0.5 edges.
    """
    system = sparse.diags_array(neighbours.sum(axis=1) + trust.astype(float) + fade) - neighbours
    factors = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return factors.solve(trust[:, None] * values.astype(float)).astype(np.float32)
