"""Finding the person in a mesh sequence of any pose, size and axes, by laying the body template on a few frames."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import cKDTree

from ..body.skeleton import NAMES, PARENTS
from ..body.template import load_template
from ..errors import VCapError
from ..geometry.mesh import unit, vertex_normals
from ..geometry.sampling import adjacency, oriented
from ..motion.extremities import HUMAN, rank_extremities
from ..motion.rotations import inverse, nearest
from .articulation import Articulation, fit_poses, levers, side_by_side, springs
from .weights import dense

FRAMES = 5  # that the template is laid on
POINTS = 1500  # of the mesh, that it is laid on
SPACING = 0.035  # metres between the template's points
MODES = 12  # of the template's shape
READINGS = 8  # of which ends are the head, hands and feet, that are tried
BANDS = [np.arange(0, reach, 0.05) for reach in (0.11, 0.41, 0.41, 0.31, 0.31)]  # statures from each of those ends
SLIDE = 0.001  # of the height, by which pieces that are joined move on each other
FACING = 0.05  # metres that count as much as a unit of difference between normals
LEAST_LIKENESS = 0.06  # metres between the surfaces, on average, beyond which the mesh is no person
NO_PERSON = (
    "The meshes are not recognisably one person, with a head, two arms and two legs. "
    "Give their skeleton instead of having one fitted."
)


@dataclass(frozen=True)
class Match:
    """The template on some frames. Its rest pose is the A-pose, in the template's axes and the meshes' units."""

    frames: np.ndarray  # [N]
    body: Articulation
    weights: np.ndarray  # [V, J], of the meshes' vertices
    unit: float  # what a metre on an average person is, in the meshes' units


def match_body(vertices: np.ndarray, faces: np.ndarray) -> Match:
    """For vertices [T, V, 3] of which no two always coincide."""
    frames = np.unique(np.linspace(0, len(vertices) - 1, FRAMES + 2)[1:-1].round().astype(int))
    graph = _surface_graph(vertices[:: max(len(vertices) // 8, 1)], faces)
    areas = np.bincount(faces.ravel(), np.repeat(_areas(vertices[0], faces), 3), vertices.shape[1])
    if not areas.sum() > 0:
        raise VCapError(NO_PERSON)
    chosen = np.random.default_rng(0).choice(len(areas), POINTS, p=areas / areas.sum())
    normals = np.array([vertex_normals(frame, faces) for frame in vertices[frames]])
    normals *= 1 if ((vertices[frames[0]] - vertices[frames[0]].mean(axis=0)) * normals[0]).sum(1) @ areas > 0 else -1

    fits = []
    for _, ends in rank_extremities(lambda vertex: dijkstra(graph, indices=vertex))[:READINGS]:
        distances = dijkstra(graph, indices=ends)
        size = distances[:, ends].sum() / HUMAN.sum() / _template().stature
        for order in ([0, 1, 2, 3, 4], [0, 2, 1, 4, 3], [0, 1, 2, 4, 3], [0, 2, 1, 3, 4]):
            marks = _bands(distances[order], ends[order], areas) @ vertices[frames] / size
            fits.append(_Fit(vertices[frames][:, chosen] / size, normals[:, chosen], marks, size))
    for rounds, survivors in (1, 12), (3, 4), (8, 1), (20, 1):
        fits = sorted(fits, key=lambda fit: fit.improve(rounds))[:survivors]
    if not fits or fits[0].gap > LEAST_LIKENESS:
        raise VCapError(NO_PERSON)
    return fits[0].match(frames, vertices[frames], normals)


def _areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    a, b, c = vertices[faces].transpose(1, 0, 2).astype(float)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1)


def _surface_graph(vertices: np.ndarray, faces: np.ndarray) -> sparse.csr_array:
    """Lengths of the edges, and of bridges between separate pieces, such as clothes, where they stay together."""
    paths = vertices.transpose(1, 0, 2).reshape(vertices.shape[1], -1) / np.sqrt(len(vertices))
    edges = adjacency(faces, len(paths))
    links = [np.array(edges.nonzero())]
    count, pieces = connected_components(edges, directed=False)
    if count > 1:
        near = cKDTree(paths).query(paths, min(8, len(paths)))[1]
        pairs = np.array([np.repeat(np.arange(len(paths)), near.shape[1]), near.ravel()])
        # Pieces meet at their rims and do not slide there. A hand that rests on a hip is neither.
        sides = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2)).astype(np.int64)
        keys, uses = np.unique(sides[:, 0] * len(paths) + sides[:, 1], return_counts=True)
        rim = np.concatenate(np.divmod(keys[uses == 1], len(paths)))
        meets = np.isin(pairs[0], rim) | ~np.isin(pieces[pairs[0]], pieces[rim])
        pairs = pairs[:, meets & (pieces[pairs[0]] != pieces[pairs[1]])]
        slides = np.linalg.norm(vertices[:, pairs[0]] - vertices[:, pairs[1]], axis=2).std(axis=0)
        links.append(pairs[:, slides < SLIDE * np.ptp(vertices[0], axis=0).max()])
    while True:
        starts, ends = np.unique(np.hstack(links), axis=1)
        lengths = np.linalg.norm(paths[starts] - paths[ends], axis=1) + 1e-12
        graph = sparse.csr_array((lengths, (starts.astype(np.int32), ends.astype(np.int32))), shape=edges.shape)
        graph = graph.maximum(graph.T)
        count, pieces = connected_components(graph, directed=False)
        if count == 1:
            return graph
        main = pieces == np.bincount(pieces).argmax()
        gaps, near = cKDTree(paths[main]).query(paths[~main])
        order = np.argsort(gaps)
        closest = order[np.unique(pieces[~main][order], return_index=True)[1]]
        links.append(np.array([np.flatnonzero(~main)[closest], np.flatnonzero(main)[near[closest]]]))


def _bands(distances: np.ndarray, ends: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """[B, V]: averages over bands at even `distances` [5, V] from the ends. Each lands in the middle of its limb."""
    statures = distances / (distances[:, ends].sum() / HUMAN.sum())
    rows = np.vstack([np.exp(-(((row - at[:, None]) / 0.025) ** 2)) for row, at in zip(statures, BANDS, strict=True)])
    rows = rows * areas + 1e-30
    return rows / rows.sum(axis=1, keepdims=True)


class _Template:
    """Levers of the template's points and bands. Their first mode is the mean body, which also scales it."""

    def __init__(self) -> None:
        template = load_template()
        rig, graph = template.mean, _surface_graph(template.mean.surface[None], template.mean.faces)
        count, x, z = len(rig.normals), rig.surface[:, 0], rig.surface[:, 2]
        toes = [np.where((side * x > 0) & (z < z.min() + 0.05), rig.surface[:, 1], 1).argmin() for side in (1, -1)]
        hands = [(side * x - rig.surface[:, 1] * (side * x > 0.4)).argmax() for side in (1, -1)]
        ends = np.array([z.argmax(), *hands, *toes])
        distances = dijkstra(graph, indices=ends)
        self.stature = distances[:, ends].sum() / HUMAN.sum()
        kept, weights = rig.samples(SPACING), dense(rig.surface_binding, len(NAMES))
        self.points = np.concatenate([rig.surface[None], template.point_modes[:count, :, :MODES].transpose(2, 0, 1)])
        self.joints = np.concatenate([rig.skeleton.joints[None], template.joint_modes[..., :MODES].transpose(2, 0, 1)])
        self.all_arms = np.array([levers(p, weights, PARENTS, j) for p, j in zip(self.points, self.joints)])
        self.all_facing, self.weights = (weights[..., None] * rig.normals[:, None]).reshape(count, -1), weights
        self.arms = np.concatenate([self.all_arms[:, kept], _bands(distances, ends, np.ones(count)) @ self.all_arms], 1)
        self.facing = self.all_facing[kept]
        stiffness = np.array([_stiffness(name, axes[0]) for name, axes in zip(NAMES, rig.skeleton.axes, strict=True)])
        self.springs = springs(PARENTS, stiffness)


_template = cache(_Template)


def _stiffness(name: str, hinge: np.ndarray) -> np.ndarray:
    """[3, 3], in square metres."""
    if name.endswith(("ForeArm", "Leg")) and not name.endswith("UpLeg"):
        return 1e-7 * np.eye(3) + 2e-5 * np.outer(hinge, hinge)
    return np.eye(3) * (
        1e-6 if name.endswith(("Arm", "Leg", "Hand", "Foot")) else 3e-5 if "Spine" not in name else 3e-4
    )


class _Fit:
    """Iterated closest points, in metres, begun from the bands."""

    def __init__(self, points: np.ndarray, normals: np.ndarray, marks: np.ndarray, size: float) -> None:
        self.template, self.points, self.marks, self.size = _template(), points, marks, size
        self.surfaces = np.concatenate([points, FACING * normals], axis=2)
        self.trees = [cKDTree(surface) for surface in self.surfaces]
        self.shape, self.rounds, self.gap = np.eye(1 + MODES)[0], 0, np.inf
        arms = self.template.arms[0, -marks.shape[1] :]
        # The bands nearest the trunk turn the whole body, before the limbs move.
        inner = np.cumsum([len(bands) for bands in BANDS]) - 1
        rest = arms.reshape(len(arms), -1, 3).sum(axis=1)[inner]
        whole = nearest(inverse(marks[:, inner]) @ (rest - rest.mean(axis=0)))
        self.turns = np.repeat(whole[:, None], len(NAMES), axis=1)
        for stiffer in (1000, 100, 10):
            held = stiffer * self.template.springs
            self.turns, self.places = fit_poses(arms, marks, np.ones((1, len(arms))), self.turns, held, 3)

    def improve(self, rounds: int) -> float:
        """The mean gap between the surfaces afterwards."""
        template, count = self.template, len(self.template.facing)
        for _ in range(rounds):
            self.rounds += 1
            arms, rows = np.tensordot(self.shape, template.arms, 1), inverse(side_by_side(self.turns))
            ours = np.concatenate(
                [arms[:count] @ rows + self.places[:, None], FACING * unit(template.facing @ rows)], 2
            )
            goals, trust, gaps = map(np.array, zip(*map(self._pair, ours, self.surfaces, self.trees), strict=True))
            goals = np.concatenate([goals, self.marks], axis=1)
            trust = np.hstack([trust, np.full(self.marks.shape[:2], 10 / self.rounds)])
            self.turns, self.places = fit_poses(arms, goals, trust, self.turns, template.springs * 3, 1)
            self._reshape(goals, trust)
            self.gap = float(gaps.mean())
        return self.gap

    @staticmethod
    def _pair(ours: np.ndarray, theirs: np.ndarray, tree: cKDTree) -> tuple[np.ndarray, np.ndarray, float]:
        """Where each of our points is drawn, from both surfaces' nearest points, and how firmly."""
        (out, to), (back, onto) = tree.query(ours), cKDTree(ours).query(theirs)
        pull, answer = 1 / np.hypot(1, out / 0.03), len(ours) / len(theirs) / np.hypot(1, back / 0.03)
        goals = pull[:, None] * theirs[to, :3]
        np.add.at(goals, onto, answer[:, None] * theirs[:, :3])
        trust = pull + np.bincount(onto, answer, len(ours))
        return goals / trust[:, None], trust, (out.mean() + back.mean()) / 2

    def _reshape(self, goals: np.ndarray, trust: np.ndarray) -> None:
        modes = self.template.arms[:, None] @ inverse(side_by_side(self.turns))
        shares = trust / trust.sum(axis=1, keepdims=True)
        middles = np.einsum("tn,stni->sti", shares, modes)
        rows = ((modes - middles[:, :, None]) * np.sqrt(shares / len(goals))[..., None]).reshape(len(modes), -1)
        normal = rows @ rows.T + 1e-5 * np.diag(np.arange(len(modes)) > 0)
        self.shape = np.linalg.solve(normal, rows @ (goals * np.sqrt(shares / len(goals))[..., None]).ravel())
        self.places = np.einsum("tn,tni->ti", shares, goals) - np.tensordot(self.shape, middles, 1)

    def match(self, frames: np.ndarray, vertices: np.ndarray, normals: np.ndarray) -> Match:
        template, rows = self.template, inverse(side_by_side(self.turns))
        points = np.tensordot(self.shape, template.all_arms, 1) @ rows + self.places[:, None]
        weights = np.zeros((vertices.shape[1], len(NAMES)))
        for ours, facing, theirs, their_facing in zip(points, template.all_facing @ rows, vertices, normals):
            tree = cKDTree(oriented(ours, unit(facing), FACING))
            weights += template.weights[tree.query(oriented(theirs / self.size, their_facing, FACING))[1]]
        centres = np.tensordot(self.shape, template.joints, 1) * self.size
        body = Articulation(PARENTS, centres, self.turns, self.places * self.size)
        return Match(frames, body, weights / len(frames), self.size * self.shape[0])
