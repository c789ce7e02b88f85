"""A shape model with fewer triangles, and its texture laid out again to suit."""

from dataclasses import replace

import cv2
import fast_simplification
import numpy as np
from scipy.spatial import cKDTree

from ..errors import VCapError
from ..fusion.atlas import SIZE, draw_flat, unwrap
from ..geometry.image import nearest_set
from ..geometry.mesh import unit, vertex_normals
from ..geometry.sampling import oriented
from ..progress import Progress, silent, steps
from .corrections import Corrections
from .meshes import Look, decode_image, encode_image
from .model import ShapeModel

FACING = 0.003  # of the body's size, that counts like a unit of difference between normals
SAMPLES = 200_000  # of the old surface, beyond its faces' centres, that the new texels find their colour by


def simplified(model: ShapeModel, triangles: int, progress: Progress = silent) -> ShapeModel:
    """With at most this many triangles. Texture coordinates are kept only where there is an image to redraw."""
    return reduction(model, triangles, progress)[0]


def reduction(model: ShapeModel, triangles: int, progress: Progress) -> tuple[ShapeModel, np.ndarray]:
    """The `simplified` model, and the old vertex [V] that each new one moves with."""
    if len(model.faces) <= triangles:
        return model, np.arange(len(model.skin.rest))
    for _ in steps([0], "Simplifying the mesh", progress):
        old, size = model.skin.rest, model.skin.size()
        points, faces = _decimated(old / size, model.faces, triangles)
        points, used = (points * size).astype(np.float32), np.unique(model.faces)
        before = oriented(old, vertex_normals(old, model.faces), FACING * size)[used]
        picks = used[cKDTree(before).query(oriented(points, vertex_normals(points, faces), FACING * size))[1]]
        skin = replace(model.skin, rest=points, binding=model.skin.binding[picks])
        look = _redrawn(model, points, faces) if model.look.image.size else Look.plain()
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


def _redrawn(model: ShapeModel, points: np.ndarray, faces: np.ndarray) -> Look:
    """Each new texel takes the colour of the old surface nearest to it."""
    image, corners = decode_image(model.look.image), model.skin.rest[model.faces].astype(float)
    sides = corners[:, 1:] - corners[:, :1]
    normals = np.cross(sides[:, 0], sides[:, 1])
    areas, rng = np.linalg.norm(normals, axis=1), np.random.default_rng(0)
    owners = np.repeat(np.arange(len(areas)), 1 + (SAMPLES * areas / areas.sum()).astype(int))
    samples = np.einsum("nk,nki->ni", rng.dirichlet([2, 2, 2], len(owners)), corners[owners])

    side = min(SIZE, max(image.shape))
    sources, uv_faces, flat = unwrap(points, faces, np.zeros(len(points), int), len(faces) // 12_000)
    raster = draw_flat(flat, uv_faces, side)
    drawn = raster.face >= 0
    places = raster.interpolate(points[sources], uv_faces)[drawn]
    nearest = owners[cKDTree(samples).query(places, eps=0.5, workers=-1)[1]]
    duals = np.stack([np.cross(sides[:, 1], unit(normals)), np.cross(unit(normals), sides[:, 0])], axis=1)
    duals = (duals / (areas + 1e-30)[:, None, None]).astype(np.float32)
    shares = np.einsum("nki,ni->nk", duals[nearest], places - corners[nearest, 0].astype(np.float32)).clip(-0.3, 1.3)
    old = model.look.uvs[model.look.uv_faces[nearest]]
    found = old[:, 0] + np.einsum("nk,nki->ni", shares, old[:, 1:] - old[:, :1])
    pixels = np.zeros((side, side, 2), np.float32)
    pixels[drawn] = (found * [1, -1] + [0, 1]) * image.shape[1::-1] - 0.5
    texels = cv2.remap(image, pixels[..., 0], pixels[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
    uvs = np.column_stack([flat[:, 0], 1 - flat[:, 1]])
    return Look(uvs, uv_faces, encode_image(texels.reshape(-1, 3)[nearest_set(drawn)[0]]))
