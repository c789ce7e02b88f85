"""The last millimetres: laying the textured surface exactly on a frame."""

import numpy as np

from ..body.skeleton import Pose
from ..fusion.surface import State, Surface
from ..fusion.texture import Texture
from .flow import anchor
from .nonrigid import Give, at_rest, fit_offsets
from .observation import Observation
from .pulls import depth_pulls
from .search import Search
from .solver import Evidence

CLOTH = Give(bend=0.008, stray=0.02)
POSE_TOLERANCES, CLOTH_TOLERANCES = (0.01, 0.008, 0.008), (0.012, 0.007)  # metres


def fine_evidence(surface: Surface, texture: Texture, seen: Observation, pose: Pose) -> Evidence:
    """Depth, silhouette, keypoints and pattern, for poses near this one."""
    anchors, search = anchor(surface, texture, surface.still(pose), seen), Search(surface.rig, seen)
    return lambda posed, tolerance: search.evidence(posed, tolerance) + anchors.pulls(posed)


def align_cloth(surface: Surface, texture: Texture, seen: Observation, pose: Pose) -> State:
    rig, graph, still = surface.rig, surface.graph, surface.still(pose)
    anchors, offsets = anchor(surface, texture, still, seen), still.offsets
    for tolerance in CLOTH_TOLERANCES:
        posed = rig.pose(pose, graph.binding.blend(offsets))
        pulls = depth_pulls(rig, posed, seen, tolerance) + anchors.pulls(posed)
        offsets = fit_offsets(graph, at_rest(rig, posed, pulls), offsets, np.zeros_like(offsets), CLOTH)
    return State(pose, offsets)
