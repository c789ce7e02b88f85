"""What the skeleton cannot explain: a smooth field of offsets over the surface, held at the nodes of a graph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..body.rig import Posed, Rig
from ..geometry.kernel import kernel, unsigned
from ..geometry.sampling import adjacency, bind_nearest, collapse
from ..geometry.skinning import Binding
from .pulls import Pulls

NODE_SPACING = 0.04  # metres


@dataclass(frozen=True)
class Graph:
    nodes: np.ndarray  # [G], which of the rig's points they are
    edges: np.ndarray  # [E, 2]
    binding: Binding  # the rig's surface points to the nodes

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        return adjacency(self.edges, len(self.nodes))


@dataclass(frozen=True)
class Give:
    """How freely the surface moves, as standard deviations in metres."""

    bend: float  # between neighbouring nodes
    stray: float  # from the offsets expected


def build_graph(rig: Rig, spacing: float = NODE_SPACING) -> Graph:
    positions, nodes = rig.positions(spacing), rig.samples(spacing)
    edges = np.column_stack(adjacency(collapse(rig.faces, positions, nodes), len(nodes)).nonzero())
    return Graph(nodes, edges[edges[:, 0] < edges[:, 1]], bind_nearest(positions, positions[nodes]))


def at_rest(rig: Rig, posed: Posed, pulls: Pulls) -> Pulls:
    """The pulls, turned back into the rest pose's axes, where offsets live."""
    directions = rig.binding[pulls.points].turn(pulls.directions, posed.world_from_rest.transpose(0, 2, 1))
    return Pulls(pulls.points, directions, pulls.distances)


def fit_offsets(graph: Graph, pulls: Pulls, offsets: np.ndarray, expected: np.ndarray, give: Give) -> np.ndarray:
    """Node offsets [G, 3] that meet pulls `at_rest`, which were measured with `offsets` applied."""
    ties = graph.binding.indices, graph.binding.weights
    stiffness = 1 / give.bend**2, 1 / give.stray**2
    return _solve(pulls.points, pulls.directions, pulls.distances, *ties, graph.edges, offsets, expected, *stiffness)


@kernel
def _solve(
    pulled: np.ndarray,
    directions: np.ndarray,
    distances: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    offsets: np.ndarray,
    expected: np.ndarray,
    bend: float,
    stray: float,
) -> np.ndarray:
    """Conjugate gradients, after summing each point's pulls into one 3x3 block."""
    blocks, forces = np.zeros((len(nodes), 3, 3)), np.zeros((len(nodes), 3))
    for r in range(len(pulled)):
        for a in range(3):
            forces[pulled[r], a] += directions[r, a] * distances[r]
            for b in range(3):
                blocks[pulled[r], a, b] += directions[r, a] * directions[r, b]
    active = np.flatnonzero(blocks[:, 0, 0] + blocks[:, 1, 1] + blocks[:, 2, 2]).astype(np.uint32)
    residual = stray * expected - _springs(offsets.astype(np.float64), edges, bend, stray)
    diagonal = np.full(offsets.shape, stray + 6 * bend)
    for i in active:
        for k in range(nodes.shape[1]):
            for a in range(3):
                residual[nodes[i, k], a] += weights[i, k] * forces[i, a]
                diagonal[nodes[i, k], a] += weights[i, k] ** 2 * blocks[i, a, a]

    step, direction = np.zeros(offsets.shape), residual / diagonal
    size = (residual * direction).sum()
    for _ in range(25):
        product = _springs(direction, edges, bend, stray)
        for i in active:
            x = y = z = 0.0
            for k in range(nodes.shape[1]):
                n, w = unsigned(nodes[i, k]), weights[i, k]
                x, y, z = x + w * direction[n, 0], y + w * direction[n, 1], z + w * direction[n, 2]
            fx = blocks[i, 0, 0] * x + blocks[i, 0, 1] * y + blocks[i, 0, 2] * z
            fy = blocks[i, 1, 0] * x + blocks[i, 1, 1] * y + blocks[i, 1, 2] * z
            fz = blocks[i, 2, 0] * x + blocks[i, 2, 1] * y + blocks[i, 2, 2] * z
            for k in range(nodes.shape[1]):
                n, w = unsigned(nodes[i, k]), weights[i, k]
                product[n, 0] += w * fx
                product[n, 1] += w * fy
                product[n, 2] += w * fz
        length = size / ((direction * product).sum() + 1e-30)
        step += length * direction
        residual -= length * product
        last, size = size, (residual * residual / diagonal).sum()
        direction = residual / diagonal + size / (last + 1e-30) * direction
    return (offsets + step).astype(np.float32)


@kernel
def _springs(field: np.ndarray, edges: np.ndarray, bend: float, stray: float) -> np.ndarray:
    forces = stray * field
    for e in range(len(edges)):
        first, second = unsigned(edges[e, 0]), unsigned(edges[e, 1])
        for a in range(3):
            force = bend * (field[first, a] - field[second, a])
            forces[first, a] += force
            forces[second, a] -= force
    return forces
