"""Signs that the surface may be misplaced in a frame. The blender softens it only where they say so."""

import numpy as np

from ..body.skeleton import NAMES
from ..fusion.sight import Sight
from ..fusion.surface import State, Surface
from ..tracking.observation import Observation

# What fills a channel's range.
STRETCH_RANGE, MISFIT_RANGE = 0.04, 0.012  # metres
SEEN_RANGE = 0.35  # of a bone's surface; one sensor sees less than half


def doubts(surface: Surface, state: State, seen: Observation, sight: Sight) -> np.ndarray:
    """[V, 3], 0 to 1: how far the skin is from rigid, how hidden its bone is, and how badly the frame's depth fits."""
    rig, nodes = surface.rig, surface.graph.nodes
    bones = rig.binding[nodes]
    creases = (bones.weights * np.linalg.norm(rig.creases(rig.pose(state.pose), nodes), axis=2)).sum(axis=1)
    stretch = (0.5 * creases + np.linalg.norm(state.offsets, axis=1)) / STRETCH_RANGE

    weights = sight.weights[surface.samples]
    shown, whole = rig.surface_binding.gather(np.column_stack([weights, np.ones_like(weights)]), len(NAMES)).T
    hidden = bones.blend(1 - shown[:, None] / (SEEN_RANGE * whole[:, None] + 1e-6))

    gaps = np.abs(seen.depth - sight.front)[seen.depth > 0].clip(0, 2 * MISFIT_RANGE)
    misfit = np.full(len(nodes), gaps.sum() / (len(gaps) + 1e-6) / MISFIT_RANGE)
    return surface.to_nodes.blend(np.column_stack([stretch, hidden, misfit]).clip(0, 1))
