"""Fitting a jointed skeleton to points that follow it.

A skinned point is linear in the joints' world rotations, so each fit needs only a few sums over the points.
"""

from dataclasses import dataclass

import numpy as np

from ..motion.motion import affine, descent
from ..motion.rotations import from_vectors, inverse, rotate


@dataclass(frozen=True)
class Articulation:
    parents: np.ndarray  # [J], with one root, which is first
    centres: np.ndarray  # [J, 3], the joints at rest
    turns: np.ndarray  # [T, J, 3, 3], in the world, from rest
    places: np.ndarray  # [T, 3], of the root

    def joints(self) -> np.ndarray:
        """[T, J, 3]"""
        steps = rotate(self.turns[:, self.parents], self.centres - self.centres[self.parents])
        steps[:, 0] = self.places
        return descent(self.parents) @ steps

    def posed_from_rest(self) -> np.ndarray:
        """[T, J, 4, 4]"""
        return affine(self.turns, self.joints() - rotate(self.turns, self.centres))


def levers(points: np.ndarray, weights: np.ndarray, parents: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """[N, 3J] for points [N, 3] with weights [N, J]: each is posed at the root plus each joint's turn of its lever."""
    arms, carried = weights[..., None] * (points[:, None] - centres), weights @ descent(parents)
    for joint, parent in enumerate(parents[1:], 1):
        arms[:, parent] += carried[:, joint, None] * (centres[joint] - centres[parent])
    return arms.reshape(len(points), -1)


def side_by_side(turns: np.ndarray) -> np.ndarray:
    """[T, J, 3, C] to [T, 3, JC], which multiplies levers."""
    return turns.transpose(0, 2, 1, 3).reshape(len(turns), 3, -1)


def springs(parents: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    """[3J, 3J] for `fit_poses`. Each joint keeps the directions of its `stiffness` [J, 3, 3] with its parent's."""
    ends = (np.eye(len(parents)) - np.eye(len(parents))[parents])[1:]
    return np.einsum("ej,ek,eab->jakb", ends, ends, stiffness[1:]).reshape(3 * len(parents), -1)


def fit_poses(
    arms: np.ndarray, goals: np.ndarray, trust: np.ndarray, turns: np.ndarray, held: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """The turns and the root's places that bring points with levers `arms` nearest to `goals` [T, N, 3].

    `trust` is [T, N], or [1, N] for every frame; `held` comes from `springs`. Gauss-Newton, starting at `turns`.
    """
    frames, count = turns.shape[:2]
    shares = (trust / trust.sum(axis=1, keepdims=True))[:, None]
    middle, centred = shares @ goals, arms - shares @ arms
    weighted = inverse(shares) * centred
    gram, cross = inverse(centred) @ weighted + held, inverse(goals - middle) @ weighted
    for _ in range(steps):
        excess = (side_by_side(turns) @ gram - cross).reshape(frames, 3, count, 3).transpose(0, 2, 1, 3)
        gradient = np.cross(turns, excess, axis=2).sum(axis=3).reshape(frames, -1, 1)
        half = (turns @ gram.reshape(len(gram), count, 3, -1)).reshape(frames, 3 * count, count, 3)
        moments = (half.swapaxes(1, 2) @ inverse(turns)).reshape(frames, count, count, 3, 3)  # [t, k, j, u_j, u_k]
        hessian = -moments.transpose(0, 2, 4, 1, 3).copy()
        for axis in range(3):
            hessian[:, :, axis, :, axis] += np.einsum("tkjaa->tjk", moments)
        hessian = hessian.reshape(frames, 3 * count, -1)
        hessian += 1e-8 * np.trace(gram[0]) * np.eye(3 * count)
        step = -np.linalg.solve(hessian, gradient).reshape(frames, count, 3)
        turns = from_vectors(step / np.maximum(np.linalg.norm(step, axis=2, keepdims=True) / 0.6, 1)) @ turns
    return turns, (middle - (shares @ arms) @ inverse(side_by_side(turns)))[:, 0]


def fit_centres(
    body: Articulation,
    weights: np.ndarray,
    misses: np.ndarray,
    trust: np.ndarray,
    expected: np.ndarray,
    firmness: float,
) -> np.ndarray:
    """Joints [J, 3] that best remove the `misses` [T, N, 3] of points with this `trust` [N], held near `expected`."""
    carried, shares = (weights @ descent(body.parents))[:, 1:], trust / trust.sum()
    carried -= shares @ carried  # the root's place takes up what all points share
    gaps = (body.turns[:, body.parents] - body.turns)[:, 1:]
    flat = side_by_side(gaps).reshape(3 * len(gaps), -1)
    normal = flat.T @ flat * np.kron(shares * carried.T @ carried, np.ones((3, 3))) / len(gaps)
    pull = np.einsum("tjab,tja->jb", gaps, shares * carried.T @ misses) / len(gaps)
    pull += firmness * (expected - body.centres)[1:]
    step = np.linalg.solve(normal + firmness * np.eye(len(normal)), pull.ravel()).reshape(-1, 3)
    return body.centres + np.vstack([np.zeros(3), step])
