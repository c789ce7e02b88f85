"""The performer's outer surface, rigged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..body.rig import Rig
from ..body.skeleton import NAMES, Pose
from ..body.tailoring import reweighted, tailored
from ..geometry.mesh import unit, vertex_normals
from ..geometry.sampling import adjacency, bind_nearest, oriented, smooth
from ..geometry.skinning import Binding
from ..geometry.surface_nets import triangles
from ..tracking.nonrigid import NODE_SPACING, Graph, build_graph

WEIGHT_SMOOTHING = 30  # rounds over the mesh, which spread skin weights by about 2 cm


@dataclass(frozen=True)
class State:
    """How the surface lies in one frame."""

    pose: Pose
    offsets: np.ndarray  # [G, 3] float32, at the graph's nodes, at rest


@dataclass(frozen=True)
class Shape:
    """The surface in one frame, in the world."""

    vertices: np.ndarray  # [V, 3]
    normals: np.ndarray  # [V, 3]


@dataclass(frozen=True)
class Surface:
    vertices: np.ndarray  # [V, 3] float32, at rest
    normals: np.ndarray  # [V, 3]
    quads: np.ndarray  # [Q, 4] int32
    to_bones: Binding  # [V]
    to_nodes: Binding  # [V]
    samples: np.ndarray  # [N], the vertices that are the rig's points
    rig: Rig
    graph: Graph

    @cached_property
    def faces(self) -> np.ndarray:
        return triangles(self.quads)

    def still(self, pose: Pose) -> State:
        return State(pose, np.zeros((len(self.graph.nodes), 3), np.float32))

    def tailored(self, tailoring: np.ndarray) -> "Surface":
        to_bones = reweighted(self.rig, self.vertices, self.to_bones, tailoring)
        return replace(self, to_bones=to_bones, rig=tailored(self.rig, tailoring))

    def ties(self, points: np.ndarray, normals: np.ndarray) -> Binding:
        """Other points near the surface at rest, to its graph's nodes."""
        return _ties(self.rig, self.graph, points, normals)

    def placed(self, pose: Pose) -> np.ndarray:
        """The vertices of a `still` state's shape."""
        return self.to_bones.skin(self.vertices, self._world_from_rest(pose))

    def shape(self, state: State) -> Shape:
        world_from_rest = self._world_from_rest(state.pose)
        vertices = self.to_bones.skin(self.vertices + self.to_nodes.blend(state.offsets), world_from_rest)
        return Shape(vertices, self.to_bones.turn_normals(self.normals, world_from_rest))

    def _world_from_rest(self, pose: Pose) -> np.ndarray:
        return self.rig.skeleton.articulate(pose)[0] @ self.rig.bone_from_rest


def rig_surface(vertices: np.ndarray, quads: np.ndarray, body: Rig) -> Surface:
    """Give a mesh at rest the skeleton and skin weights of the body inside it."""
    faces, neighbours = triangles(quads), adjacency(quads, len(vertices))
    normals = unit(smooth(vertex_normals(vertices, faces), neighbours, 3))
    dense = np.zeros((len(body.points), len(NAMES)), np.float32)
    np.put_along_axis(dense, body.binding.indices, body.binding.weights, axis=1)
    count = len(body.normals)
    ties = bind_nearest(oriented(vertices, normals, 0.02), oriented(body.surface, body.normals, 0.02))
    weights = smooth(ties.blend(dense[:count]), neighbours, WEIGHT_SMOOTHING)

    points, binding = np.vstack([vertices, body.points[count:]]), Binding.strongest(np.vstack([weights, dense[count:]]))
    whole = Rig(body.skeleton, body.rest_angles, points, normals, faces, binding, 0)
    samples = whole.samples(body.spacing)
    rig = whole.thinned(body.spacing, samples)
    graph = build_graph(rig)
    to_nodes = _ties(rig, graph, vertices, normals)
    return Surface(vertices, normals, quads, whole.surface_binding, to_nodes, samples, rig, graph)


def _ties(rig: Rig, graph: Graph, points: np.ndarray, normals: np.ndarray) -> Binding:
    return bind_nearest(oriented(points, normals, 0.7 * NODE_SPACING), rig.positions(NODE_SPACING)[graph.nodes])
