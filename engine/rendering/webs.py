"""Limbs that touch in the bank fuse together, and a web stretches between them when they part."""

import numpy as np

from ..body.skeleton import NAMES
from ..fusion.surface import Shape, Surface
from ..geometry.image import nearest_set, pick
from ..geometry.kernel import kernel
from ..geometry.projection import project
from ..tracking.observation import Observation
from ..tracking.visibility import in_the_open

SLACK, REACH = 0.003, 0.12  # metres outside the matte: less is left alone, and more is the matte's mistake
TUCKED = np.array([not name.endswith(("ForeArm", "Hand", "Foot", "Head")) for name in NAMES])  # mattes lose the rest


def tuck_in(surface: Surface, shape: Shape, seen: Observation) -> tuple[Shape, np.ndarray]:
    """The shape drawn back inside the frame's matte, and its faces, with those that still span a gap collapsed."""
    pixels = project(seen.camera, shape.vertices)
    beyond = pick(seen.outside, pixels) * seen.pixel
    out = np.flatnonzero((beyond > SLACK) & (beyond < REACH))
    framed = ((pixels[out, :2] > 0) & (pixels[out, :2] < np.array(seen.matte.shape[::-1]) - 1)).all(axis=1)
    out = out[framed & in_the_open(beyond[out], pick(seen.scene_depth, pixels[out]), pixels[out, 2])]
    if not len(out):
        return shape, surface.faces
    rows, columns = np.unravel_index(pick(nearest_set(seen.matte)[0], pixels[out]), seen.matte.shape)
    share = surface.to_bones[out].blend(TUCKED[:, None]) * (1 - SLACK / beyond[out, None])
    vertices = shape.vertices.copy()
    vertices[out] += share * (seen.camera.unproject(columns, rows, pixels[out, 2]) - vertices[out])

    moved, faces = np.zeros(len(vertices), bool), surface.faces.copy()
    moved[out[share[:, 0] > 0.5]] = True
    near = _touching(faces, moved)
    corners = vertices[faces[near]]
    ends = pick(seen.outside, seen.camera.project(corners.reshape(-1, 3))).reshape(-1, 3)
    middles = pick(seen.outside, seen.camera.project((corners + np.roll(corners, 1, axis=1)).reshape(-1, 3) / 2))
    faces[near[(middles.reshape(-1, 3).max(axis=1) - ends.max(axis=1)) * seen.pixel > SLACK]] = 0
    return Shape(vertices, shape.normals), faces


@kernel
def _touching(faces: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The faces that have a chosen vertex."""
    touches = np.empty(len(faces), np.bool_)
    for f in range(len(faces)):
        touches[f] = chosen[faces[f, 0]] | chosen[faces[f, 1]] | chosen[faces[f, 2]]
    return np.flatnonzero(touches)
