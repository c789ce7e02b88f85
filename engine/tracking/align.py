"""The last millimetres: laying the textured surface exactly on a frame."""

import numpy as np

from ..body.rig import Posed, Rig
from ..body.skeleton import ANGLES, Pose
from ..fusion.surface import State, Surface
from ..fusion.texture import Texture
from .anchors import Anchors, anchor
from .depth_pulls import depth_pulls
from .nonrigid import Give, at_rest, fit_offsets
from .observation import Observation
from .pulls import Pulls
from .search import Search
from .solver import Evidence, Expectation, FineSteps, fit_pose, pose_jacobian

CLOTH = Give(bend=0.03, stray=0.06)
POSE_TOLERANCES = 0.01, 0.008, 0.008  # metres
CLOTH_STEPS: FineSteps = (0.015, 1.6), (0.007, 1.2)
SEATING_TOLERANCE, SEATING_STRIDE = 0.01, 1.5
JOINT_SLIP, JOINT_TURN = 0.01, np.radians(3)  # metres and radians, usually


def fine_evidence(rig: Rig, seen: Observation, anchors: Anchors) -> Evidence:
    """Depth, silhouette, keypoints and pattern, for poses near the one that the anchors were matched in."""
    search = Search(rig, seen, facing=anchors.facing)
    return lambda posed, tolerance: search.evidence(posed, tolerance) + anchors.pulls(posed)


def align_pose(surface: Surface, texture: Texture, seen: Observation, pose: Pose, expected: Expectation) -> Pose:
    """For a frame that has no neighbours to be solved with."""
    evidence = fine_evidence(surface.rig, seen, anchor(surface, texture, pose, seen))
    return fit_pose(surface.rig, pose, evidence, POSE_TOLERANCES, expected)


def align_cloth(surface: Surface, texture: Texture, seen: Observation, pose: Pose) -> State:
    """The skeleton stays as it is: all that it leaves unexplained goes into the offsets."""
    rig, graph, state = surface.rig, surface.graph, surface.still(pose)
    anchors = anchor(surface, texture, pose, seen)

    def measure(offsets: np.ndarray, tolerance: float) -> tuple[Posed, Pulls]:
        posed = rig.pose(pose, graph.binding.blend(offsets))
        return posed, depth_pulls(rig, posed, seen, tolerance, anchors.facing) + anchors.pulls(posed)

    offsets = seated = SEATING_STRIDE * _seat_bones(surface, *measure(state.offsets, SEATING_TOLERANCE))
    for tolerance, stride in CLOTH_STEPS:
        fitted = fit_offsets(graph, at_rest(rig, *measure(offsets, tolerance)), offsets, seated, CLOTH)
        offsets = offsets + np.float32(stride) * (fitted - offsets)
    return State(pose, offsets)


def _seat_bones(surface: Surface, posed: Posed, pulls: Pulls) -> np.ndarray:
    """Let each joint slip and turn a little, as no real one is a hinge in the template's place.

    A part then moves as a whole, hidden side included. Returns the nodes' offsets.
    """
    rig, nodes = surface.rig, surface.graph.nodes
    usual = np.concatenate([[0.02] * 3, [0.05] * 3, [JOINT_TURN] * ANGLES, [JOINT_SLIP] * ANGLES])
    rows = pose_jacobian(rig, posed, pulls, slipping=True)
    slack = np.linalg.solve(rows.T @ rows + np.diag(usual**-2), pulls.distances @ rows)
    axes = Pulls(np.repeat(nodes, 3), np.tile(np.eye(3, dtype=np.float32), (len(nodes), 1)), np.empty(0))
    moves = (pose_jacobian(rig, posed, axes, slipping=True) @ slack.astype(np.float32)).reshape(-1, 3)
    return rig.binding[nodes].turn(moves, posed.world_from_rest.transpose(0, 2, 1))
