"""The pulls of the pose model's keypoints: rough, but they reach from afar."""

import numpy as np

from ..body.rig import Posed
from ..camera import Camera
from ..detection.keypoints import NAMES, Keypoints
from ..geometry.kernel import kernel
from .pulls import Pulls

# Metres by which the pose model is usually off, across the view; along it, more.
KEYPOINT_ERROR = np.array(
    [0.06 if name.endswith("hip") else 0.045 if name.endswith(("shoulder", "knee")) else 0.03 for name in NAMES]
)
MEASURED_ERROR, INFERRED_ERROR = 0.06, 0.16
HIDDEN_TRUST, LEAST_TRUST = 0.4, 0.02  # of a point in plain view: hidden ones are the model's guesses


def keypoint_pulls(posed: Posed, keypoints: Keypoints, camera: Camera, tolerance: float = 2) -> Pulls:
    """Keypoints further off than `tolerance` times their usual error count for less and less."""
    along = np.where(keypoints.measured, MEASURED_ERROR, INFERRED_ERROR)
    trusts = LEAST_TRUST + keypoints.confidence**3 * np.where(keypoints.measured, 1, HIDDEN_TRUST)
    first, frame = len(posed.normals), camera.world_from_camera
    return Pulls(*_keypoints(posed.points, first, keypoints.points, trusts, KEYPOINT_ERROR, along, frame, tolerance))


@kernel
def _keypoints(
    points: np.ndarray,
    first: int,
    targets: np.ndarray,
    trusts: np.ndarray,
    across: np.ndarray,
    along: np.ndarray,
    world_from_camera: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    count = 3 * len(targets)
    directions, distances, misfit = np.zeros((count, 3), np.float32), np.zeros(count, np.float32), 0.0
    for k in range(len(targets)):
        ray = targets[k] - world_from_camera[:3, 3]
        ray /= np.sqrt((ray * ray).sum())
        right = np.cross(world_from_camera[:3, 1], ray)
        axes = (right / across[k], np.cross(ray, right) / across[k], ray / along[k])
        gap = targets[k] - points[first + k]
        errors = np.array([(axis * gap).sum() for axis in axes])
        sideways = errors[0] ** 2 + errors[1] ** 2
        trust = trusts[k]
        misfit += trust * sideways / (sideways + 9)
        for i in range(3):
            weight = np.sqrt(trust / (1 + (sideways + (errors[2] ** 2 if i == 2 else 0)) / tolerance**2))
            directions[3 * k + i], distances[3 * k + i] = weight * axes[i], weight * errors[i]
    return (first + np.arange(count) // 3).astype(np.int32), directions, distances, misfit
