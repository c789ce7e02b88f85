"""Poses as recordings store them."""

import numpy as np

ARKIT_UP = np.array([0.0, 1.0, 0.0])


def rigid(quaternions: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(x, y, z, w) [..., 4] and [..., 3] to [..., 4, 4]. Raises ValueError unless the quaternions are of unit length.

    Written out, since importing SciPy's rotations would take a third of the time that opening a recording may.
    """
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(quaternions, axis=-1, keepdims=True)
    if not (np.abs(lengths - 1) < 0.01).all():
        raise ValueError("expected a unit quaternion")
    axis, w = np.split(quaternions / lengths, [3], axis=-1)
    cross = np.cross(np.eye(3), axis[..., None, :])
    matrices = np.tile(np.eye(4), (*positions.shape[:-1], 1, 1))
    matrices[..., :3, :3] += 2 * w[..., None] * cross + 2 * cross @ cross
    matrices[..., :3, 3] = positions
    return matrices


def interpolated(times: np.ndarray, known: np.ndarray, quaternions: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Poses [T, 4, 4] at `times`, from those at the increasing times `known`. The first and the last are held."""
    flips = np.cumprod(np.r_[1, np.where((quaternions[1:] * quaternions[:-1]).sum(axis=1) < 0, -1, 1)])
    columns = np.column_stack([quaternions * flips[:, None], positions]).T
    values = np.column_stack([np.interp(times, known, column) for column in columns])
    return rigid(values[:, :4] / np.linalg.norm(values[:, :4], axis=1, keepdims=True), values[:, 4:])
