"""A mesh at rest and its skin weights, from the poses of its bones and where its vertices went."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..geometry.sampling import smooth
from ..geometry.skinning import Binding
from .articulation import side_by_side

INFLUENCES = 4  # bones to a vertex, which is what game engines take
CANDIDATES = 8  # bones that a vertex chooses them from


@dataclass(frozen=True)
class Evidence:
    """Means over the frames, which are all that the fits need."""

    bones: np.ndarray  # [J, J, 4, 4], one bone's transform times another's
    vertices: np.ndarray  # [V, J, 4], a vertex's position times a bone's transform
    squares: np.ndarray  # [V], a vertex's position times itself

    @staticmethod
    def gather(posed_from_rest: np.ndarray, positions: np.ndarray) -> "Evidence":
        """From transforms [T, J, 4, 4] and positions [T, V, 3]."""
        frames, count = posed_from_rest.shape[:2]
        rows = side_by_side(posed_from_rest[..., :3, :]).reshape(3 * frames, -1)
        paths = positions.transpose(1, 0, 2).astype(float, order="C").reshape(-1, 3 * frames)
        bones = (rows.T @ rows).reshape(count, 4, count, 4).swapaxes(1, 2)
        squares = np.einsum("vi,vi->v", paths, paths)
        return Evidence(bones / frames, (paths @ rows).reshape(-1, count, 4) / frames, squares / frames)

    def errors(self, rest: np.ndarray, bones: np.ndarray) -> np.ndarray:
        """[V, K, K]: with weights w on `bones` [V, K], a vertex's mean squared error is w' E w."""
        points = np.column_stack([rest, np.ones(len(rest))])
        own = np.einsum("vka,va->vk", np.take_along_axis(self.vertices, bones[..., None], axis=1), points)
        products, pairs = (
            (points[:, :, None] * points[:, None]).reshape(-1, 16, 1),
            np.empty((*bones.shape, bones.shape[1])),
        )
        for part in (slice(start, start + 256) for start in range(0, len(rest), 256)):  # few enough to stay in cache
            chosen = self.bones[bones[part, :, None], bones[part, None]].reshape(-1, bones.shape[1] ** 2, 16)
            pairs[part] = (chosen @ products[part]).reshape(pairs[part].shape)
        return pairs - own[:, :, None] - own[:, None] + self.squares[:, None, None]


def dense(binding: Binding, bones: int) -> np.ndarray:
    """The weights as [V, J]."""
    return binding.blend(np.eye(bones)).astype(float)


def fit_rest(evidence: Evidence, binding: Binding, rest: np.ndarray) -> np.ndarray:
    """The vertices at rest [V, 3] that skin best. They stay at `rest` in whatever way the frames leave open."""
    bones, weights, count = binding.indices, binding.weights.astype(float), len(evidence.bones)
    pairs, shares = bones[:, :, None] * count + bones[:, None], weights[:, :, None] * weights[:, None]
    starts = np.arange(len(rest) + 1) * bones.shape[1] ** 2
    mixer = sparse.csr_array((shares.ravel(), pairs.ravel(), starts), shape=(len(rest), count**2))
    normal = (mixer @ evidence.bones.reshape(-1, 16)).reshape(-1, 4, 4)
    pull = np.einsum("vk,vka->va", weights, evidence.vertices[np.arange(len(rest))[:, None], bones])
    sides = pull[:, :3] - normal[:, :3, 3] + 0.01 * rest
    return np.linalg.solve(normal[:, :3, :3] + 0.01 * np.eye(3), sides[..., None])[..., 0]


def fit_weights(evidence: Evidence, rest: np.ndarray, expected: np.ndarray, firmness: np.ndarray) -> Binding:
    """Weights that skin best, on the bones that `expected` [V, J] favours.

    Straying from it by a whole weight costs as much as an error of `firmness` [V], a length.
    """
    bones = np.argsort(-expected, axis=1)[:, :CANDIDATES]
    prior, vertex = np.take_along_axis(expected, bones, axis=1), np.arange(len(rest))
    stiffness = firmness[:, None] ** 2 * np.where(prior > 1e-4, 1, 1e6)
    free = np.linalg.inv(evidence.errors(rest, bones) + stiffness[:, None] * np.eye(bones.shape[1]))
    weights, slack = np.einsum("vjk,vk->vj", free, firmness[:, None] ** 2 * prior), free.sum(axis=2)
    weights += slack * ((1 - weights.sum(axis=1)) / slack.sum(axis=1))[:, None]
    free -= slack[:, :, None] * slack[:, None] / slack.sum(axis=1)[:, None, None]
    # Drop bones one by one, the negative first and then the least missed. The others take up each one's share.
    kept = np.ones(bones.shape, bool)
    for _ in range(bones.shape[1] - 1):
        loss = np.where(kept, weights * np.abs(weights) / np.maximum(np.einsum("vkk->vk", free), 1e-30), np.inf)
        worst = loss.argmin(axis=1)
        rows = vertex[(loss[vertex, worst] < 0) | (kept.sum(axis=1) > INFLUENCES)]
        column = free[rows, :, worst[rows]]
        shares = column / column[np.arange(len(rows)), worst[rows], None]
        weights[rows] -= shares * weights[rows, worst[rows], None]
        free[rows] -= shares[:, :, None] * column[:, None]
        kept[rows, worst[rows]] = False
    best = Binding.strongest(np.where(kept, weights, 0).clip(0), INFLUENCES)
    return Binding(np.take_along_axis(bones, best.indices, axis=1).astype(np.int32), best.weights)


def spread(weights: np.ndarray, neighbours: sparse.csr_array, rounds: int) -> np.ndarray:
    """Weights [V, J] as the vertices around each one have them."""
    return smooth(weights.astype(np.float32), neighbours, rounds).astype(float)
