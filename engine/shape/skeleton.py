"""A humanoid skeleton and its motion, from a person's meshes alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ..body.skeleton import NAMES, PARENTS
from ..geometry.skinning import Binding
from ..motion.motion import Motion, affine, still_skeleton
from ..motion.rotations import inverse, nearest, rotate, swing
from ..parallel import one_thread_each
from ..progress import Progress, silent, steps
from .articulation import Articulation, fit_centres, fit_poses, levers, side_by_side, springs
from .body_match import match_body
from .meshes import Meshes
from .rigging import Skin, leaf_tips
from .weights import Evidence, dense, fit_rest, fit_weights, spread

POINTS, FRAMES = 3500, 200  # the most that the joints are placed from
ROUNDS = 14
ANCHOR = 1e-3  # how firmly a joint keeps its place in the body, as a share of the vertices turned by a radian
SMOOTHNESS = 0.012  # metres of error that count as much as a weight unlike the body's
LOOSE = 0.008  # metres from its skinning, beyond which a point is taken for cloth and counts for less
# Square metres with which each joint is held. The spine's are hard to tell apart, and would zigzag.
STIFFNESS = springs(PARENTS, np.array([np.eye(3) * (1e-5 if "Spine" in name else 1e-7) for name in NAMES]))


@dataclass(frozen=True)
class _Fit:
    """In metres on an average person."""

    body: Articulation
    rest: np.ndarray  # [N, 3]
    weights: np.ndarray  # [N, J]
    trust: np.ndarray  # [N]

    def arms(self) -> np.ndarray:
        return levers(self.rest, self.weights, PARENTS, self.body.centres)

    def misses(self, paths: np.ndarray) -> np.ndarray:
        return paths - self.arms() @ inverse(side_by_side(self.body.turns)) - self.body.places[:, None]

    def following(self, paths: np.ndarray, turns: np.ndarray, steps: int) -> "_Fit":
        turns, places = fit_poses(self.arms(), paths, self.trust[None], turns, STIFFNESS, steps)
        return replace(self, body=replace(self.body, turns=turns, places=places))

    def begun_on(self, paths: np.ndarray) -> "_Fit":
        """Posed on these paths [T, N, 3], from each bone's own best turn."""
        around = np.exp(-np.linalg.norm(self.rest[:, None] - self.body.centres, axis=2) / 0.05)
        shares = (self.weights**2 + 1e-3 * around).T[..., None]
        arms = shares * (self.rest - (shares * self.rest).sum(1, keepdims=True) / shares.sum(1, keepdims=True))
        turns = nearest((inverse(paths) @ np.hstack(list(arms))).reshape(len(paths), 3, -1, 3).swapaxes(1, 2))
        return self.following(paths, turns, 6)


def fit_skeleton(meshes: Meshes, progress: Progress = silent) -> Motion:
    """Rotations, and the root's translation, in the meshes' axes and units. At rest it stands in an A-pose."""
    welded, _ = meshes.welded()
    with one_thread_each():
        rounds = steps(range(ROUNDS + 1), "Fitting the skeleton", progress)
        next(rounds)
        match = match_body(welded.vertices, welded.faces)
        chosen = np.random.default_rng(0).permutation(np.unique(welded.faces))[:POINTS]
        paths, middle = welded.vertices[:, chosen].astype(float) / match.unit, len(match.frames) // 2
        anchors, some = match.body.joints()[middle] / match.unit, paths[:: -(-len(paths) // FRAMES)]
        neighbours = _neighbours(some[:: -(-len(some) // 4)])
        usual, body = spread(match.weights[chosen], neighbours, 1), replace(match.body, centres=anchors)
        fit = _Fit(body, paths[match.frames[middle]], usual, np.ones(len(chosen))).begun_on(some)
        for _ in rounds:
            fit = _improved(fit, some, 0.8 * spread(fit.weights, neighbours, 1) + 0.2 * usual, anchors)
        parts = [fit.begun_on(paths[start : start + FRAMES]).body for start in range(0, len(paths), FRAMES)]
    turns, places = np.concatenate([part.turns for part in parts]), np.concatenate([part.places for part in parts])
    rest_from_template = nearest((inverse(turns[match.frames]) @ match.body.turns).sum(axis=0))
    fit = replace(fit, body=replace(fit.body, turns=turns, places=places))
    return _as_motion(fit, rest_from_template, match.unit, meshes.frame_time)


def _neighbours(paths: np.ndarray) -> sparse.csr_array:
    """Points that are near each other in all these frames."""
    flat = np.hstack(list(paths))
    near = cKDTree(flat).query(flat, 6)[1][:, 1:]
    starts = np.arange(0, near.size + 1, near.shape[1])
    links = sparse.csr_array((np.ones(near.size, np.float32), near.ravel(), starts), shape=(len(flat), len(flat)))
    return links.maximum(links.T)


def _improved(fit: _Fit, paths: np.ndarray, expected: np.ndarray, anchors: np.ndarray) -> _Fit:
    evidence = Evidence.gather(fit.body.posed_from_rest(), paths)
    binding = fit_weights(evidence, fit.rest, expected, np.full(len(expected), SMOOTHNESS))
    fit = replace(fit, rest=fit_rest(evidence, binding, fit.rest), weights=dense(binding, len(NAMES)))
    for _ in range(2):
        misses = fit.misses(paths)
        trust = 1 / (1 + np.einsum("tni,tni->n", misses, misses) / len(misses) / LOOSE**2) ** 0.75
        centres = fit_centres(fit.body, fit.weights, misses, trust, anchors, ANCHOR)
        fit = replace(fit, body=replace(fit.body, centres=centres), trust=trust).following(paths, fit.body.turns, 1)
    return fit


def _as_motion(fit: _Fit, rest_from_template: np.ndarray, scale: float, frame_time: float) -> Motion:
    body = fit.body
    rise = body.turns[:, 0].mean(axis=0) @ rest_from_template[0][:, 2]
    up = np.eye(3)[np.abs(rise).argmax()] * np.sign(rise[np.abs(rise).argmax()])
    axes = rest_from_template @ swing(up, np.array([0.0, 0, 1]))
    offsets = scale * rotate(inverse(axes[PARENTS]), body.centres - body.centres[np.maximum(PARENTS, 0)])
    tips = leaf_tips(
        Skin(scale * fit.rest, Binding.strongest(fit.weights), affine(axes, scale * body.centres)), PARENTS
    )
    skeleton = replace(still_skeleton(tuple(NAMES), PARENTS, body.centres, frame_time), offsets=offsets, tips=tips)
    return skeleton.posed(body.turns @ axes, scale * body.places)
