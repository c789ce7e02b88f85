"""Rotation matrices, any number at once: leading axes broadcast."""

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.mesh import unit

X, UP, FORWARD = np.eye(3)  # a body's own axes; X is its left


def from_vectors(vectors: np.ndarray) -> np.ndarray:
    """Rotation vectors [..., 3], in radians, to matrices [..., 3, 3]."""
    return Rotation.from_rotvec(vectors.reshape(-1, 3).copy()).as_matrix().reshape(*vectors.shape, 3)


def to_quaternions(matrices: np.ndarray) -> np.ndarray:
    """[..., 3, 3] to (x, y, z, w) [..., 4], of either sign."""
    m = np.moveaxis(matrices, (-2, -1), (0, 1))
    trace, turn = m[0, 0] + m[1, 1] + m[2, 2], np.array([m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]])
    # Each row of this is the quaternion times one of its own parts. SciPy would first orthogonalise, 20 times slower.
    outer = np.empty((4, 4, *trace.shape))
    outer[:3, :3], outer[3, :3], outer[:3, 3], outer[3, 3] = m + m.swapaxes(0, 1), turn, turn, 1 + trace
    for axis in range(3):
        outer[axis, axis] += 1 - trace
    best = np.einsum("ii...->i...", outer).argmax(axis=0)
    return unit(np.moveaxis(np.take_along_axis(outer, best[None, None], axis=0)[0], 0, -1))


def to_vectors(matrices: np.ndarray) -> np.ndarray:
    """The inverse of `from_vectors`, with angles up to pi."""
    return Rotation.from_quat(to_quaternions(matrices).reshape(-1, 4)).as_rotvec().reshape(matrices.shape[:-1])


def inverse(rotations: np.ndarray) -> np.ndarray:
    return rotations.swapaxes(-1, -2)


def rotate(rotations: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (rotations @ vectors[..., None])[..., 0]


def about(axis: np.ndarray, degrees: float | np.ndarray) -> np.ndarray:
    """The rotation about a unit axis."""
    return from_vectors(axis * np.radians(degrees)[..., None])


def basis(exact: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The rotation whose first column is along `exact` and whose second is nearest to `rough`."""
    third = unit(np.cross(exact, rough))
    return np.stack(np.broadcast_arrays(unit(exact), np.cross(third, unit(exact)), third), axis=-1)


def between(first: np.ndarray, second: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """The rotation that is `share` of the way from the first to the second."""
    return first @ from_vectors(np.asarray(share)[..., None] * to_vectors(inverse(first) @ second))


def angle_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Radians between vectors [..., 3]."""
    return np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), (first * second).sum(axis=-1))


def swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least rotation that turns one direction [..., 3] to another. Exact opposites turn about some normal."""
    axis = np.cross(unit(start), unit(end))
    axis = np.where(np.abs(axis).max(axis=-1, keepdims=True) > 1e-8, axis, np.cross(start, [1, 1e-3, 2e-3]))
    return from_vectors(unit(axis) * angle_between(start, end)[..., None])


def to_up(direction: np.ndarray) -> np.ndarray:
    """The rotation that takes this unit vector to UP. From Z up, it is the one that Blender's exporters make."""
    return swing(direction, UP) if direction @ UP > -0.99 else about(X, 180)


def nearest(matrices: np.ndarray) -> np.ndarray:
    """The rotation nearest to any matrix; to a sum of rotations, their mean."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right
