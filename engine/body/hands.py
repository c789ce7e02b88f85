"""The template's hands in detail: its own points are too far apart to show fingers."""

import numpy as np

from ..geometry.sampling import bind_nearest
from .rig import Rig
from .skeleton import NAMES, Pose
from .template import load_template

HANDS = np.char.endswith(NAMES, "Hand")


def hand_distances(body: Rig, points: np.ndarray) -> np.ndarray:
    """Metres [N] from points at rest to the nearer of the body's bare hands, negative inside it."""
    template = load_template()
    usual, bones = template.mean.skeleton.joints, body.skeleton.articulate(Pose.at_origin(body.rest_angles))[0][HANDS]
    size = np.linalg.norm(body.skeleton.joints) / np.linalg.norm(usual)
    sides = (template.hands[:, 0] < 0).astype(int)  # the left is first, at +x
    surface = np.einsum("nab,nb->na", bones[sides, :3, :3], size * (template.hands[:, :3] - usual[HANDS][sides]))
    surface += bones[sides, :3, 3]
    normals = np.einsum("nab,nb->na", bones[sides, :3, :3], template.hands[:, 3:])
    near = bind_nearest(points, surface)
    away = points - near.blend(surface)
    along = (away * near.blend(normals)).sum(axis=1)
    return np.where(np.abs(along) > 0.003, np.sign(along) * np.linalg.norm(away, axis=1), along)
