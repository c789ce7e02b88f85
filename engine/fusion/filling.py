"""Colour for the parts that no view saw."""

import numpy as np
from scipy.spatial import cKDTree

from ..body.rig import Rig
from ..body.skeleton import MOVED_BY, NAMES, PARENTS, Pose
from ..geometry.sampling import adjacency, bind_nearest, diffuse, oriented, smooth
from .surface import Surface

WELL_SEEN = 0.06  # the weight below which a vertex's colour is filled in from its neighbours'
ROUND = 0.08  # what a distance round a bone counts for, against one along it
RING_POINTS = 24
JOIN_FADE = 0.15  # per edge squared: the seen colour gives way to the ring's over about 5 cm


def fill_unseen(surface: Surface, colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Colours [V, 3] carried round the limbs and the trunk to where none was seen, so that hems and sleeves go on."""
    rig, colors, weights = surface.rig, colors[surface.samples], weights[surface.samples]
    places, seen = _round_places(rig), np.flatnonzero(weights >= min(2 * WELL_SEEN, np.percentile(weights, 99)))
    nearest = cKDTree(places[seen]).query(places, range(1, min(RING_POINTS, len(seen)) + 1), workers=-1)[1]
    neighbours = adjacency(rig.faces, len(places))
    rings = smooth(np.median(colors[seen][nearest], axis=1), neighbours, 1)
    joined = rings + diffuse(colors - rings, (weights / WELL_SEEN).clip(0, 5) ** 2, neighbours, JOIN_FADE)
    positions = oriented(surface.vertices, surface.normals, 0.7 * rig.spacing)
    return bind_nearest(positions, positions[surface.samples]).blend(joined)


def _round_places(rig: Rig) -> np.ndarray:
    """Coordinates for the rig's points in which a ring round one limb is small. The head keeps its size: a face's
    colour must not reach the back of it.
    """
    posed = rig.pose(Pose.at_origin(rig.rest_angles))
    axes = posed.axes[:, 2] * np.where(np.char.startswith(NAMES, "Right"), -1, 1)[:, None]
    offsets = np.zeros(len(NAMES))  # which make the distance along the skeleton agree across each joint
    for joint, parent in enumerate(PARENTS[1:], 1):
        axes[joint] *= -1 if axes[joint] @ axes[parent] < -0.5 else 1
        offsets[joint] = offsets[parent] + (axes[parent] - axes[joint]) @ posed.joints[joint]
    parts = MOVED_BY[:, [NAMES.index(name) for name in ("LeftArm", "RightArm", "Head")]]
    blended = rig.surface_binding.blend(np.column_stack([axes, offsets, parts]))
    along = (blended[:, :3] * rig.surface).sum(axis=1) + blended[:, 3]
    around = (rig.surface - posed.joints[NAMES.index("Head")]) * (ROUND + 2 * blended[:, 6:])
    return np.column_stack([along, around, 0.5 * blended[:, 4:6]])
