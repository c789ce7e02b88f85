"""A shape model with fewer triangles, and its texture laid out again to suit."""

from dataclasses import replace

import fast_simplification
import numpy as np
from scipy.spatial import cKDTree

from ..errors import VCapError
from ..geometry.mesh import vertex_normals
from ..geometry.sampling import oriented
from ..progress import Progress, silent, steps
from .corrections import Corrections
from .meshes import Look
from .model import ShapeModel

FACING = 0.003  # of the body's size, that counts like a unit of difference between normals


def simplified(model: ShapeModel, triangles: int | None, progress: Progress = silent) -> ShapeModel:
    """With at most this many triangles. Texture coordinates are kept only where there is an image to redraw."""
    return reduction(model, triangles, progress)[0]


def reduction(model: ShapeModel, triangles: int | None, progress: Progress) -> tuple[ShapeModel, np.ndarray]:
    """The `simplified` model, and the old vertex [V] that each new one moves with."""
    if triangles is None or len(model.faces) <= triangles:
        return model, np.arange(len(model.skin.rest))
    for _ in steps([0], "Simplifying the mesh", progress):
        old, size = model.skin.rest, model.skin.size()
        points, faces = _decimated(old / size, model.faces, triangles)
        points, used = (points * size).astype(np.float32), np.unique(model.faces)
        before = oriented(old, vertex_normals(old, model.faces), FACING * size)[used]
        picks = used[cKDTree(before).query(oriented(points, vertex_normals(points, faces), FACING * size))[1]]
        skin = replace(model.skin, rest=points, binding=model.skin.binding[picks])
        look = Look.plain()
        if model.look.image.size:
            from .redrawing import redrawn  # the atlas brings the whole tracker with it

            look = redrawn(model, points, faces)
    learnt = model.corrections and _picked(model.corrections, picks, len(old))
    return replace(model, skin=skin, faces=faces, look=look, corrections=learnt), picks


def _decimated(points: np.ndarray, faces: np.ndarray, triangles: int) -> tuple[np.ndarray, np.ndarray]:
    points, welded = np.unique(points.astype(float), axis=0, return_inverse=True)
    faces = welded.ravel()[faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    for eagerness in 4, 7, 9, 12:
        if len(faces) > triangles:
            points, faces = fast_simplification.simplify(points, faces, target_count=triangles, agg=eagerness)
    if not 0 < len(faces) <= triangles:
        raise VCapError(f"This mesh cannot be made of {triangles} triangles. Allow it more.")
    return points, faces.astype(np.int32)


def _picked(corrections: Corrections, picks: np.ndarray, count: int) -> Corrections:
    members, columns = [], []
    for start, stop in zip(corrections.starts, corrections.starts[1:]):
        places = np.full(count, -1)
        places[corrections.members[start:stop]] = np.arange(start, stop)
        members.append(np.flatnonzero(places[picks] >= 0).astype(np.int32))
        columns.append(places[picks][members[-1]])
    starts, shapes = np.cumsum([0, *map(len, members)]), corrections.shapes[:, np.concatenate(columns)]
    return replace(corrections, starts=starts, members=np.concatenate(members), shapes=shapes)
