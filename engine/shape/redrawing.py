"""A model's texture, drawn again for another mesh of the same surface."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from ..fusion.atlas import SIZE, draw_flat, unwrap
from ..geometry.image import nearest_set
from ..geometry.mesh import unit
from .meshes import Look, decode_image, encode_image
from .model import ShapeModel

SAMPLES = 200_000  # of the old surface, beyond its faces' centres, that the new texels find their colour by


def redrawn(model: ShapeModel, points: np.ndarray, faces: np.ndarray) -> Look:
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
