"""Linear blend skinning."""

from dataclasses import dataclass

import numpy as np

from .kernel import kernel


@dataclass(frozen=True)
class Binding:
    """Which few controls (bones, or a graph's nodes) move each point, and how much."""

    indices: np.ndarray  # [N, K] int32
    weights: np.ndarray  # [N, K] float32, each row summing to 1

    @staticmethod
    def strongest(dense: np.ndarray, count: int = 4) -> "Binding":
        """Keep each row's `count` largest of the weights [N, controls]."""
        indices = np.argsort(-dense, axis=1)[:, :count]
        weights = np.take_along_axis(dense, indices, axis=1)
        return Binding(indices.astype(np.int32), (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))

    def __getitem__(self, points: np.ndarray) -> "Binding":
        return Binding(self.indices[points], self.weights[points])

    def blend(self, values: np.ndarray) -> np.ndarray:
        """Per-control values [controls, C] to per-point values [N, C]."""
        return _blend(self.indices, self.weights, np.ascontiguousarray(values, np.float32))

    def gather(self, values: np.ndarray, controls: int) -> np.ndarray:
        """Per-point values [N, C] summed onto the controls [controls, C]: the transpose of `blend`."""
        sums = [
            np.bincount(self.indices.ravel(), (self.weights * each[:, None]).ravel(), controls) for each in values.T
        ]
        return np.column_stack(sums)

    def skin(self, points: np.ndarray, posed_from_rest: np.ndarray) -> np.ndarray:
        """Move points [N, 3] by the bones' transforms [J, 4, 4]."""
        matrices = np.ascontiguousarray(posed_from_rest, np.float32)
        return _skin(self.indices, self.weights, np.ascontiguousarray(points, np.float32), matrices, 1.0)

    def turn(self, directions: np.ndarray, posed_from_rest: np.ndarray) -> np.ndarray:
        """Like `skin` for directions [N, 3]; their lengths shrink a little where bones disagree."""
        matrices = np.ascontiguousarray(posed_from_rest, np.float32)
        return _skin(self.indices, self.weights, np.ascontiguousarray(directions, np.float32), matrices, 0.0)


@kernel
def _blend(indices: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    blended = np.zeros((len(indices), values.shape[1]), np.float32)
    for i in range(len(indices)):
        for k in range(indices.shape[1]):
            for channel in range(values.shape[1]):
                blended[i, channel] += weights[i, k] * values[indices[i, k], channel]
    return blended


@kernel
def _skin(indices: np.ndarray, weights: np.ndarray, points: np.ndarray, m: np.ndarray, shift: float) -> np.ndarray:
    moved = np.zeros((len(points), 3), np.float32)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for k in range(indices.shape[1]):
            j, w = indices[i, k], weights[i, k]
            if w > 0:
                for r in range(3):
                    moved[i, r] += w * (m[j, r, 0] * x + m[j, r, 1] * y + m[j, r, 2] * z + m[j, r, 3] * shift)
    return moved
