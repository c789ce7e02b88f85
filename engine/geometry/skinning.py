"""Linear blend skinning."""

from dataclasses import dataclass

import numpy as np

from .kernel import kernel, unsigned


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
        return _gather(self.indices, self.weights, np.ascontiguousarray(values, float), controls)

    def skin(self, points: np.ndarray, posed_from_rest: np.ndarray) -> np.ndarray:
        """Move points [N, 3] by the bones' transforms [J, 4, 4]."""
        matrices = np.ascontiguousarray(posed_from_rest, np.float32)
        return _skin(self.indices, self.weights, np.ascontiguousarray(points, np.float32), matrices, 1.0)

    def turn(self, directions: np.ndarray, posed_from_rest: np.ndarray) -> np.ndarray:
        """Like `skin` for directions [N, 3]; their lengths shrink a little where bones disagree."""
        matrices = np.ascontiguousarray(posed_from_rest, np.float32)
        return _skin(self.indices, self.weights, np.ascontiguousarray(directions, np.float32), matrices, 0.0)

    def turn_normals(self, normals: np.ndarray, posed_from_rest: np.ndarray) -> np.ndarray:
        """`turn`, at length 1."""
        return _at_unit_length(self.turn(normals, posed_from_rest))


@kernel
def _at_unit_length(vectors: np.ndarray) -> np.ndarray:
    for i in range(len(vectors)):
        x, y, z = vectors[i, 0], vectors[i, 1], vectors[i, 2]
        scale = np.float32(1) / np.sqrt(x * x + y * y + z * z + np.float32(1e-24))
        vectors[i, 0], vectors[i, 1], vectors[i, 2] = scale * x, scale * y, scale * z
    return vectors


@kernel
def _blend(indices: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    blended = np.empty((len(indices), values.shape[1]), np.float32)
    for i in range(len(indices)):
        for channel in range(values.shape[1]):
            total = np.float32(0)
            for k in range(indices.shape[1]):
                total += weights[i, k] * values[unsigned(indices[i, k]), channel]
            blended[i, channel] = total
    return blended


@kernel
def _gather(indices: np.ndarray, weights: np.ndarray, values: np.ndarray, controls: int) -> np.ndarray:
    sums = np.zeros((controls, values.shape[1]))
    for i in range(len(indices)):
        for k in range(indices.shape[1]):
            for channel in range(values.shape[1]):
                sums[indices[i, k], channel] += weights[i, k] * values[i, channel]
    return sums


@kernel
def _skin(indices: np.ndarray, weights: np.ndarray, points: np.ndarray, m: np.ndarray, shift: float) -> np.ndarray:
    moved, one = np.empty((len(points), 3), np.float32), np.float32(shift)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        a = b = c = np.float32(0)
        for k in range(indices.shape[1]):
            j, w = unsigned(indices[i, k]), weights[i, k]
            if w > 0:
                a += w * (m[j, 0, 0] * x + m[j, 0, 1] * y + m[j, 0, 2] * z + m[j, 0, 3] * one)
                b += w * (m[j, 1, 0] * x + m[j, 1, 1] * y + m[j, 1, 2] * z + m[j, 1, 3] * one)
                c += w * (m[j, 2, 0] * x + m[j, 2, 1] * y + m[j, 2, 2] * z + m[j, 2, 3] * one)
        moved[i, 0], moved[i, 1], moved[i, 2] = a, b, c
    return moved
