"""Skinning a mesh sequence to its skeleton."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..camera import transform
from ..geometry.mesh import unit, vertex_normals
from ..geometry.sampling import adjacency, bind_nearest, diffuse
from ..geometry.skinning import Binding
from ..motion.motion import Motion
from ..motion.rotations import rotate
from .meshes import Meshes
from .weights import INFLUENCES, Evidence, dense, fit_rest, fit_weights, spread

# Lengths here are in sizes, of which a standing person is about one tall.
NEARNESS = 0.3  # of a vertex's distance from a bone, that counts like an error in following it
BLEND = 0.02  # over which one bone's weight gives way to the next, before the frames say otherwise
LOOSE = 0.006  # of error in skinning, at which a vertex is taken for cloth
FIRMNESS = 0.002, 0.015  # of error that a weight unlike its neighbours' must save: on flesh, and on cloth
SOFTENING = 0.02  # over which cloth's weights are smoothed
ROUNDS = 8


@dataclass(frozen=True)
class Skin:
    rest: np.ndarray  # [V, 3] float32
    binding: Binding
    world_from_joints: np.ndarray  # [J, 4, 4], the pose that `rest` is in

    def posed_from_rest(self, motion: Motion) -> np.ndarray:
        """[T, J, 4, 4]"""
        return motion.world_from_joints() @ np.linalg.inv(self.world_from_joints)

    def size(self) -> float:
        return size_of(self.rest)


def size_of(points: np.ndarray) -> float:
    """About a standing person's height, whatever the axes."""
    return float(2 * np.linalg.norm(points - (points.min(axis=0) + points.max(axis=0)) / 2, axis=1).max())


def fit_skin(meshes: Meshes, motion: Motion) -> Skin:
    """The rest pose is the most ordinary of the frames, since skinning is truest near it."""
    welded, groups = meshes.welded()
    local = motion.parent_from_joints()[:, 1:]
    frame = int(((local - local.mean(axis=0)) ** 2).sum(axis=(1, 2, 3)).argmin())
    world = motion.world_from_joints()
    rest, count = welded.vertices[frame].astype(float), len(motion.names)
    evidence, size = Evidence.gather(world @ np.linalg.inv(world[frame]), welded.vertices), size_of(rest)

    costs = _wander(evidence) + NEARNESS * _distances(rest, welded.faces, motion, world[frame])
    neighbours = adjacency(welded.faces, len(rest))
    edges = np.linalg.norm(np.subtract(*rest[np.array(neighbours.nonzero())]), axis=1)
    lengths = np.bincount(neighbours.nonzero()[0], edges**2, len(rest)) + 1e-6 * size**2
    expected = diffuse(np.eye(count)[costs.argmin(axis=1)], lengths / (2 * BLEND * size) ** 2, neighbours)
    if connected_components(neighbours, directed=False)[0] > 1:
        # Separate pieces that lie together, as a shirt on a body, must bend together.
        paths = np.hstack(list(welded.vertices[:: -(-len(welded) // 3)]))
        expected = bind_nearest(paths, paths, min(12, len(rest) - 1)).blend(expected)
    expected = expected.clip(0) / expected.clip(0).sum(axis=1, keepdims=True)
    # Where skinning explains the frames, they are believed. On cloth, sharp weights would tear in other poses.
    weights, allowed, loose = expected, expected > 2e-4, np.ones(len(rest))
    for _ in range(ROUNDS):
        prior = (0.9 * spread(weights, neighbours, 2) + 0.1 * expected + 2e-4) * allowed
        binding = fit_weights(evidence, rest, prior, size * np.interp(loose, [0, 1], FIRMNESS))
        rest, weights = fit_rest(evidence, binding, rest), dense(binding, count)
        squares = np.einsum("vj,vjk,vk->v", binding.weights, evidence.errors(rest, binding.indices), binding.weights)
        loose = (spread(np.sqrt(squares.clip(0))[:, None], neighbours, 8)[:, 0] / (LOOSE * size)).clip(0, 1) ** 2
    soft = spread(weights, neighbours, int(np.clip((SOFTENING * size / np.median(edges)) ** 2, 1, 40)))
    weights += loose[:, None] * (soft - weights)
    if count > INFLUENCES:
        weights = (weights - np.sort(weights, axis=1)[:, -INFLUENCES - 1, None]).clip(0) + 1e-6 * weights
    binding = Binding.strongest(weights, INFLUENCES)
    rest = fit_rest(evidence, binding, rest)
    return Skin(rest[groups].astype(np.float32), binding[groups], world[frame])


def leaf_tips(skin: Skin, parents: np.ndarray) -> dict[int, np.ndarray]:
    """An End Site for each joint that has no child, at the far end of what it moves."""
    weights, tips = dense(skin.binding, len(parents)), {}
    for joint in sorted(set(range(len(parents))) - set(parents)):
        moved = skin.rest[weights[:, joint] >= 0.5 * weights[:, joint].max()]
        moved = transform(np.linalg.inv(skin.world_from_joints[joint]), moved.astype(float))
        along = unit(moved.mean(axis=0))
        tips[joint] = along * np.percentile(moved @ along, 95)
    return tips


def _wander(evidence: Evidence) -> np.ndarray:
    """[V, J]: how far each vertex strays, as each bone sees it."""
    own = np.einsum("jjab->jab", evidence.bones)
    middles = evidence.vertices[..., :3] - own[:, :3, 3]
    squares = evidence.squares[:, None] - 2 * evidence.vertices[..., 3] + own[:, 3, 3]
    return np.sqrt((squares - (middles**2).sum(axis=2)).clip(0))


def _distances(points: np.ndarray, faces: np.ndarray, motion: Motion, world: np.ndarray) -> np.ndarray:
    """[V, J] to each joint's bones. A bone outside the surface, such as an arm beside the waist, counts as further."""
    joints, normals = world[:, :3, 3], vertex_normals(points.astype(np.float32), faces)
    normals *= 1 if ((points - points.mean(axis=0)) * normals).sum() > 0 else -1
    bones = [(joint, joints[joint]) for joint in range(len(joints))]
    bones += [(parent, joints[joint]) for joint, parent in enumerate(motion.parents) if parent >= 0]
    bones += [(joint, joints[joint] + rotate(world[joint, :3, :3], tip)) for joint, tip in motion.tips.items()]
    distances = np.full((len(points), len(joints)), np.inf)
    for joint, end in bones:
        along = end - joints[joint]
        shares = ((points - joints[joint]) @ along / (along @ along + 1e-30)).clip(0, 0.95)
        outwards = points - joints[joint] - shares[:, None] * along
        facing = (unit(outwards) * normals).sum(axis=1)
        distances[:, joint] = np.minimum(distances[:, joint], np.linalg.norm(outwards, axis=1) * (2 - facing))
    return distances
