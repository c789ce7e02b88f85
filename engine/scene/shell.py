"""One baked frame: a coarse shell around the performer, and the picture that is projected onto it.

The shell overlaps itself wherever a limb crosses the body, so a second picture says which of its layers each pixel
belongs to. Layers in front of that one are clear, and those behind it show the performer's own colours. That is why
blur, which looks behind an arm, finds no second arm there.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import cKDTree
from scipy.special import ndtr

from ..camera import Camera
from ..capture import Capture
from ..geometry.image import nearest_set
from ..geometry.kernel import kernel
from ..geometry.mesh import unit
from ..geometry.raster import rasterize
from ..messages import View
from ..paper.capture import PaperCapture
from .edits import edited_live, to_linear, to_srgb
from .passes import draw_color
from .unfitted import paper_color

INFLATION = 0.012  # metres from the surface to the shell
GROWTH_ROUNDS, GROWTH_REACH = 3, 0.035  # of stretching the shell over fingers and props, and metres that it drags along
RIM = 3  # pixels
LAYER = 0.015  # metres of depth that count as one layer
FILTER_SIGMA = 0.28  # of the filter size, for the bell that Cycles and EEVEE weigh samples by
MOST_SPILL = 0.14  # of a pixel onto each neighbour that is made up for; a wider filter was chosen for its blur


@dataclass(frozen=True)
class BakedFrame:
    positions: np.ndarray  # [N, 3], in the world
    projection: np.ndarray  # [N, 3]: u and v in the pictures, and depth from 0 to 1
    color: np.ndarray  # [h, w, 3] uint8, sRGB: the part of the view that the performer is in
    # [h, w, 3] uint8: the least and greatest depth at which `color` shows, and its alpha. Cycles would divide `color`
    # by an alpha of its own before converting its colour space, which makes soft edges white.
    layer: np.ndarray


def bake_frame(capture: Capture, view: View, filter_size: float, paper: PaperCapture | None = None) -> BakedFrame:
    """With `paper`, that draws the picture, which no corrected pose changes."""
    surface, live = capture.performer.surface, edited_live(capture, replace(view, correction=None) if paper else view)
    positions = (live.shape.vertices + INFLATION * live.shape.normals)[surface.samples]
    color = np.pad(paper_color(paper, view) if paper else draw_color(capture, live, view), [(2, 2), (2, 2), (0, 0)])
    left, top, width, height = cv2.boundingRect(cv2.dilate(color[..., 3], np.ones((5, 5), np.uint8)))
    if not width:
        return BakedFrame(positions, 0 * positions, color[:1, :1, :3], color[:1, :1, :3])
    color, camera = color[top : top + height, left : left + width], view.camera.window(left - 2, top - 2, width, height)
    front = rasterize(live.shape.vertices, live.faces, camera).depth
    # A limb's layer also owns a rim around it, where the picture still has some of its colour.
    front = cv2.erode(np.where(front > 0, front, np.float32(1e31)), np.ones((2 * RIM + 1,) * 2, np.uint8))
    front[front > 1e30] = 0
    outwards = 1.0 if np.linalg.det(camera.world_from_camera) > 0 else -1.0
    for rounds_left in reversed(range(GROWTH_ROUNDS + 1)):
        projected = camera.project(positions)
        owner = _owners(projected, surface.rig.faces, outwards, front, camera.near)
        bare = (color[..., 3] > 8) & (owner == 0)
        if not (bare.any() and rounds_left):
            break
        positions = positions + _growth(camera, positions, projected, bare)

    least, span = projected[:, 2].min(), np.ptp(projected[:, 2])
    slack = LAYER / np.linalg.norm(camera.world_from_camera[:3, 2]) / span
    depth = ((owner.ravel()[nearest_set(owner > 0)[0]] - least) / span).astype(np.float32)
    around = np.ones((3, 3), np.uint8)
    near, far = np.floor(255 * (cv2.erode(depth, around) - slack)), np.ceil(255 * (cv2.dilate(depth, around) + slack))
    color = sharpened(color, filter_size)
    layer = np.dstack([near, far, color[..., 3]]).clip(0, 255).astype(np.uint8) * (color[..., 3:] > 0)
    projection = (projected - [-0.5, height - 0.5, least]) / [width, -height, span]
    return BakedFrame(positions, projection, color[..., :3], layer)


def _growth(camera: Camera, positions: np.ndarray, projected: np.ndarray, bare: np.ndarray) -> np.ndarray:
    """Moves [N, 3] across the view that take the nearest vertices, and their neighbours, out past the bare pixels."""
    pixels = np.argwhere(bare)[:, ::-1]
    distances, nearest = cKDTree(projected[:, :2]).query(pixels)
    farthest = np.argsort(-distances)
    pulled, first = np.unique(nearest[farthest], return_index=True)
    columns, rows = pixels[farthest[first]].T
    pulls = camera.unproject(columns, rows, projected[pulled, 2]) - positions[pulled]
    pulls += 0.5 * INFLATION * unit(pulls)
    apart, leader = cKDTree(positions[pulled]).query(positions)
    return pulls[leader] * (1 - apart[:, None] / GROWTH_REACH).clip(0).astype(np.float32)


@kernel
def _owners(projected: np.ndarray, faces: np.ndarray, outwards: float, front: np.ndarray, near: float) -> np.ndarray:
    """The depth at which each pixel's ray last enters the shell before the surface, or else first does; 0 if never."""
    height, width = front.shape
    owner = np.zeros((height, width), np.float32)
    for f in range(len(faces)):
        (ax, ay, az), (bx, by, bz), (cx, cy, cz) = (
            projected[faces[f, 0]],
            projected[faces[f, 1]],
            projected[faces[f, 2]],
        )
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area * outwards >= 0 or min(az, bz, cz) < near:
            continue
        for y in range(int(max(min(ay, by, cy), 0)), int(min(max(ay, by, cy) + 1, height))):
            for x in range(int(max(min(ax, bx, cx), 0)), int(min(max(ax, bx, cx) + 1, width))):
                u = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / area
                v = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / area
                if min(u, v, 1 - u - v) > -1e-4:
                    z, best, surface = az + u * (bz - az) + v * (cz - az), owner[y, x], front[y, x]
                    if best == 0 or (best < z < surface if best < surface else z < best):
                        owner[y, x] = z
    return owner


def sharpened(image: np.ndarray, filter_size: float) -> np.ndarray:
    """The RGBA picture that a pixel filter of this size blurs back into `image`."""
    spill = min(ndtr(-0.5 / (FILTER_SIGMA * max(filter_size, 0.01))), MOST_SPILL)
    inverse = np.roll(np.fft.irfft(1 / (1 - 2 * spill * (1 - np.cos(np.linspace(0, np.pi, 9))))), 2)[:5]
    inverse /= inverse.sum()
    colors = to_linear(image.reshape(-1, 4)[nearest_set(image[..., 3] > 0)[0], :3])
    sharp = cv2.sepFilter2D(np.dstack([colors, image[..., 3].astype(np.float32)]), -1, inverse, inverse)
    alpha = np.where(image[..., 3] % 255, np.rint(sharp[..., 3]).clip(0, 255), image[..., 3]).astype(np.uint8)
    return np.dstack([to_srgb(sharp[..., :3]) * (alpha[..., None] > 0), alpha])


def hidden_colors(capture: Capture) -> tuple[np.ndarray, np.ndarray]:
    """UVs [F, 3, 2] for the shell, and an sRGB image in which each face has four texels that blend its corners."""
    surface = capture.performer.surface
    a, b, c = capture.mesh(0).colors[surface.samples][surface.rig.faces].astype(int).transpose(1, 0, 2)
    side = int(np.sqrt(len(a))) + 1
    blocks = np.resize(np.stack([a, b, c, (b + c) // 2], axis=1), (side, side, 2, 2, 3))
    rows, columns = np.divmod(np.arange(len(a)), side)
    texels = 2 * np.column_stack([columns, rows])[:, None] + [[0.5, 0.5], [1.5, 0.5], [0.5, 1.5]]
    return texels / (2 * side), blocks.transpose(0, 2, 1, 3, 4).reshape(2 * side, 2 * side, 3)[::-1].astype(np.uint8)
