"""The performer's surface laid flat: texture coordinates, and its colour as one image.

Each chart is a patch that faces along one axis, projected along it. Laying out takes well under a second, which a
general unwrapper would not on a mesh this dense.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..body.skeleton import MOVED_BY, NAMES
from ..camera import Camera
from ..geometry.image import nearest_set, pick
from ..geometry.raster import Raster, rasterize
from ..geometry.sampling import adjacency, smooth
from .performer import Performer
from .texture import paint

SIZE = 2048  # texels along the image's side: about 1.3 mm each on an adult
GUTTER = 8 / SIZE  # of the side, around each chart, so that three levels of mipmaps mix no two charts
SMOOTHING = 12  # rounds over the mesh that is projected; its bumps would each become a chart
LIMBS = [NAMES.index(side + name) for side in ("Left", "Right") for name in ("Arm", "UpLeg")]
OVERLAP = 0.01  # metres in front of a face at which another of its chart hides it
# For each axis and its opposite: right, down and forward of a camera that looks at the faces which face along it.
_VIEWS = np.array(
    [np.roll(np.diag([1, -way, -way]), axis + 1, axis=1) for axis in range(3) for way in (1, -1)], np.float32
)


@dataclass(frozen=True)
class Atlas:
    """The surface's vertices, split along the charts' seams, as glTF stores them."""

    sources: np.ndarray  # [U] int32, each one's index among the surface's vertices and skin weights
    faces: np.ndarray  # [F, 3] int32, into these; `sources[faces]` is the surface's faces
    uvs: np.ndarray  # [U, 2] float32, from the image's bottom left as in Blender and OBJ; glTF's v is 1 - v
    image: np.ndarray  # [size, size, 3] uint8, sRGB, the top row first


def build_atlas(performer: Performer, gains: np.ndarray | float = 1.0, size: int = SIZE) -> Atlas:
    """`gains` [3] multiply the texture, which has no light in it."""
    surface = performer.surface
    limbs = (surface.to_bones.blend(MOVED_BY[:, LIMBS]) > 0.5) @ 2 ** np.arange(len(LIMBS))
    sources, faces, flat = unwrap(surface.vertices, surface.faces, limbs)
    raster = draw_flat(flat, faces, size)
    colors = _colors(performer, raster) * np.asarray(gains, np.float32)
    texels = (colors.clip(0, 1) * 255 + 0.5).astype(np.uint8).reshape(-1, 3)
    uvs = np.column_stack([flat[:, 0], 1 - flat[:, 1]])
    return Atlas(sources, faces, uvs, texels[nearest_set(raster.face >= 0)[0]])


def _colors(performer: Performer, raster: Raster) -> np.ndarray:
    """The only place that knows how the texture is stored."""
    return paint(performer.texture.texels, raster.face, raster.barycentric)


def unwrap(
    vertices: np.ndarray, faces: np.ndarray, parts: np.ndarray, smoothing: int = SMOOTHING
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An atlas's sources and faces, and [U, 3]: across and down the unit square, and metres behind it.

    No chart spans two `parts` [V]: a body with its limbs would leave most of its box empty.
    """
    points = smooth(vertices, adjacency(faces, len(vertices)), smoothing)
    a, b, c = points[faces].transpose(1, 0, 2)
    views = (np.cross(b - a, c - a) @ _VIEWS[:, 2].T).argmin(axis=1)
    layers = np.zeros(len(faces), int)
    while True:
        charts = _charts(faces, (layers * (parts.max() + 1) + parts[faces[:, 0]]) * len(_VIEWS) + views)
        _, first, corners = np.unique(charts[:, None] * len(vertices) + faces, return_index=True, return_inverse=True)
        sources, split = faces.ravel()[first], corners.reshape(-1, 3).astype(np.int32)
        flat = _packed(np.einsum("uij,uj->ui", _VIEWS[views[first // 3]], points[sources]), charts[first // 3])
        # A patch that winds like a ramp lies over itself. What is underneath becomes a chart of its own.
        centres = flat[split].mean(axis=1)
        front = pick(draw_flat(flat, split, SIZE).depth, centres * SIZE - 0.5)
        hidden = (front > 0) & (front < centres[:, 2] - OVERLAP)
        if not hidden.any() or layers.max() > 2:
            return sources, split, flat
        layers += hidden


def _charts(faces: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[F]: a number for each patch of faces that share a label and are joined by their corners."""
    corners = np.unique(labels[:, None] * (faces.max() + 1) + faces, return_inverse=True)[1].reshape(-1, 3)
    joins = (np.ones(2 * len(faces), bool), (corners[:, :2].ravel(), corners[:, 1:].ravel()))
    pieces = connected_components(sparse.coo_array(joins, shape=(corners.max() + 1,) * 2), directed=False)[1]
    return pieces[corners[:, 0]].astype(np.int64)


def _packed(points: np.ndarray, charts: np.ndarray) -> np.ndarray:
    """Move and scale the charts' points [U, 3], which come chart by chart, into the unit square."""
    starts = np.flatnonzero(np.diff(charts, prepend=-1))
    low = np.minimum.reduceat(points, starts)
    points, sizes = points - low[charts], (np.maximum.reduceat(points, starts) - low)[:, :2]
    wide = sizes[:, 0] > sizes[:, 1]  # those are turned upright, which makes even shelves
    turned = np.column_stack([sizes[charts, 1] - points[:, 1], points[:, 0]])
    points[:, :2], sizes = np.where(wide[charts, None], turned, points[:, :2]), np.sort(sizes, axis=1)
    scale, gutter = 1 / np.sqrt(sizes.prod(axis=1).sum()), min(GUTTER, 0.2 / np.sqrt(len(sizes)))
    while (corners := _shelved(sizes * scale + 2 * gutter)) is None:
        scale *= 0.98
    return np.column_stack([points[:, :2] * scale + corners[charts] + gutter, points[:, 2] + 1]).astype(np.float32)


def _shelved(sizes: np.ndarray) -> np.ndarray | None:
    """Corners [C, 2] for boxes of these widths and heights, tallest first, in rows; None if they do not fit."""
    corners, left, top, bottom = np.zeros_like(sizes), 1.0, 0.0, 0.0
    for index in np.argsort(-sizes[:, 1], kind="stable"):
        width, height = sizes[index].tolist()
        if left + width > 1:
            left, top, bottom = 0.0, bottom, bottom + height
        if bottom > 1 or width > 1:
            return None
        corners[index], left = (left, top), left + width
    return corners


def draw_flat(flat: np.ndarray, faces: np.ndarray, size: int) -> Raster:
    lens = np.array([[size, 0, -0.5], [0, size, -0.5], [0, 0, 1]])
    return rasterize(flat, faces, Camera(size, size, lens, orthographic=True))
