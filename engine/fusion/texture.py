"""The surface's own colour, with the light taken out: a small patch of texels on each quad."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..body.hands import HANDS
from ..geometry.image import sample_color
from ..geometry.kernel import kernel, single, unsigned
from ..geometry.sampling import adjacency, smooth
from ..parallel import WORKERS, in_order
from ..tracking.observation import Observation
from .filling import WELL_SEEN, fill_unseen
from .lighting import AMBIENT, Light, brightness, fit_light, shadows
from .sight import look
from .surface import State, Surface

TEXELS = 5  # along a quad's side, ends included: 1.5 mm apart
BROAD, SHARP = 3, 16  # powers of the facing cosine that weigh views, for colour and for fine detail
LIGHT_FACING = 3  # the same for finding the light, which the rims' errors would pass for
SEAM = 0.008  # metres from where an arm lies on the body, within which a view may have the wrong one's colour
OUTLIER = 0.15  # difference from the other views' colour at which a view counts half


@dataclass(frozen=True)
class Texture:
    texels: np.ndarray  # [Q, TEXELS, TEXELS, 3] float32, sRGB under ambient light; rows run from corner 0 to corner 3
    colors: np.ndarray  # [V, 3], the same at the vertices, a little blurred
    coverage: np.ndarray  # [V], 0 where no view saw the vertex, 1 where one saw it squarely
    sharpness: np.ndarray  # [V], of the views that coloured the vertex
    light: Light  # the bank's, in the bank's world

    @cached_property
    def levels(self) -> np.ndarray:
        """The texels in uint8. Drawing waits for memory, so it is quicker from a quarter of the bytes."""
        rows = self.texels.reshape(len(self.texels), -1)
        return cv2.addWeighted(rows, 255, rows, 0, 0, dtype=cv2.CV_8U).reshape(self.texels.shape)

    @cached_property
    def greys(self) -> np.ndarray:
        """[Q, TEXELS, TEXELS, 1] uint8."""
        return cv2.cvtColor(self.levels.reshape(1, -1, 3), cv2.COLOR_RGB2GRAY).reshape(-1, TEXELS, TEXELS, 1)


def fuse_texture(
    surface: Surface, views: list[Observation], states: list[State], light: Light, restless: np.ndarray
) -> Texture:
    """`light` is a first guess. Hands that are `restless` [J] change their shape, so they take the arm's colour."""
    shapes = [surface.shape(state) for state in states]

    def glance(index: int) -> tuple[np.ndarray, ...]:
        sight = look(surface, shapes[index], views[index], SEAM)
        return sight.pixels, sight.facing, sight.weights, sight.colors, shadows(surface, shapes[index], light)

    pixels, facing, trust, colors, shadowed = map(np.stack, zip(*in_order(glance, range(len(views))), strict=True))
    normals, few = np.stack([shape.normals for shape in shapes]), surface.samples
    square_on = trust[:, few] * facing[:, few] ** LIGHT_FACING
    light = fit_light(brightness(colors[:, few]), normals[:, few], shadowed[:, few], square_on, AMBIENT, own_color=True)
    gains = light.gain(normals, shadowed)[..., None] * np.ones(3, np.float32)
    weights = trust * facing**BROAD
    gains *= _exposures(colors[:, few] / gains[:, few], weights[:, few])[:, None]
    colors /= gains
    for _ in range(2):
        agreement = 1 / (1 + (((colors - _mean(colors, weights)) / OUTLIER) ** 2).sum(axis=2))
        weights = trust * facing**BROAD * agreement

    neighbours = adjacency(surface.quads, len(surface.vertices))
    crisp = np.array(list(in_order(Observation.sharpness, views)), np.float32) + 1e-3
    sharp = weights * (facing ** (SHARP - BROAD) + 1e-6) * (crisp[:, None] / crisp.max()) ** 2
    sums = np.zeros((len(surface.quads), TEXELS, TEXELS, 4), np.float32)

    def gather(part: slice) -> None:
        for index, view in enumerate(views):
            _gather(sums[part], surface.quads[part], pixels[index], sharp[index], gains[index], view.color)

    size = len(sums) // (2 * WORKERS) + 1
    list(in_order(gather, [slice(start, start + size) for start in range(0, len(sums), size)]))

    # Few views keep the detail, and many agree on the colour, which leaves no seam between them.
    broad, total = _mean(colors, weights), weights.sum(axis=0) / max(len(views) / 10, 1)
    total *= 1 - (surface.to_bones.blend((restless * HANDS)[:, None])[:, 0] > 0.7)
    known = (total / WELL_SEEN).clip(0, 1)[:, None]
    shift = smooth(np.hstack([(broad - _mean(colors, sharp)) * known, known]), neighbours, 6)
    filled = fill_unseen(surface, broad, total)
    shift = shift[:, :3] / (shift[:, 3:] + 1e-3)
    texels = _finish(sums, surface.quads, shift, filled, known[:, 0])
    sharpness = crisp @ sharp / (sharp.sum(axis=0) + 1e-20)
    return Texture(texels, known * broad + (1 - known) * filled, (trust * facing).max(axis=0), sharpness, light)


def _mean(colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("fvc,fv->vc", colors, weights) / (weights.sum(axis=0)[:, None] + 1e-20)


def _exposures(colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each view's gain [views, 3] over the others, from the points [views, N, 3] that they share."""
    logs, exposures = np.log(colors + 0.03), np.zeros((len(colors), 3), np.float32)
    shared = weights * (1 - weights / (weights.sum(axis=0) + 1e-9))
    for _ in range(12):
        left = logs - exposures[:, None]
        left -= _mean(left, weights)
        robust = shared / (1 + (left**2).sum(axis=2) / 0.1**2)
        exposures += np.einsum("fvc,fv->fc", left, robust) / (robust.sum(axis=1, keepdims=True) + 1)
        exposures -= exposures.mean(axis=0)
    return np.exp(exposures)


@kernel
def _bilinear(row: int, column: int) -> tuple[float, float, float, float]:
    s, t = column / (TEXELS - 1), row / (TEXELS - 1)
    return (1 - s) * (1 - t), s * (1 - t), s * t, (1 - s) * t


@kernel
def _gather(
    sums: np.ndarray, quads: np.ndarray, pixels: np.ndarray, weights: np.ndarray, gains: np.ndarray, image: np.ndarray
) -> None:
    for q in range(len(quads)):
        a, b, c, d = quads[q, 0], quads[q, 1], quads[q, 2], quads[q, 3]
        if weights[a] + weights[b] + weights[c] + weights[d] <= 0:
            continue
        for row in range(TEXELS):
            for column in range(TEXELS):
                wa, wb, wc, wd = _bilinear(row, column)
                weight = wa * weights[a] + wb * weights[b] + wc * weights[c] + wd * weights[d]
                if weight > 1e-3 * sums[q, row, column, 3]:
                    u = wa * pixels[a, 0] + wb * pixels[b, 0] + wc * pixels[c, 0] + wd * pixels[d, 0]
                    v = wa * pixels[a, 1] + wb * pixels[b, 1] + wc * pixels[c, 1] + wd * pixels[d, 1]
                    color = sample_color(image, u, v)
                    for k in range(3):
                        gain = wa * gains[a, k] + wb * gains[b, k] + wc * gains[c, k] + wd * gains[d, k]
                        sums[q, row, column, k] += weight * color[k] / gain
                    sums[q, row, column, 3] += weight


@kernel
def _finish(
    sums: np.ndarray, quads: np.ndarray, shift: np.ndarray, filled: np.ndarray, known: np.ndarray
) -> np.ndarray:
    texels = np.zeros((len(quads), TEXELS, TEXELS, 3), np.float32)
    for q in range(len(quads)):
        for row in range(TEXELS):
            for column in range(TEXELS):
                shares = _bilinear(row, column)
                for corner in range(4):
                    v = quads[q, corner]
                    for k in range(3):
                        seen = sums[q, row, column, k] / (sums[q, row, column, 3] + 1e-30) + shift[v, k]
                        texels[q, row, column, k] += shares[corner] * (known[v] * seen + (1 - known[v]) * filled[v, k])
    return texels


@kernel
def _channel(texels: np.ndarray, face: int, u: float, v: float, k: int) -> float:
    s, t = (u, u + v) if face & 1 else (u + v, v)
    first, last, cells = single(0), single(0.9999), single(TEXELS - 1)
    s, t = min(max(s, first), last) * cells, min(max(t, first), last) * cells
    q, j, i, one = unsigned(face >> 1), unsigned(s), unsigned(t), unsigned(1)
    s, t = s - single(j), t - single(i)
    a, b = single(texels[q, i, j, k]), single(texels[q, i, j + one, k])
    c, d = single(texels[q, i + one, j, k]), single(texels[q, i + one, j + one, k])
    upper = a + s * (b - a)
    return upper + t * (c + s * (d - c) - upper)


@kernel
def sample_texture(texels: np.ndarray, face: int, u: float, v: float) -> tuple[float, float, float]:
    """The colour at barycentric (u, v) on one of the surface's triangles."""
    return _channel(texels, face, u, v, 0), _channel(texels, face, u, v, 1), _channel(texels, face, u, v, 2)


@kernel
def paint(texels: np.ndarray, face: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """The texture over a raster of the surface, [H, W, C]."""
    image = np.zeros((face.shape[0], face.shape[1], texels.shape[3]), np.float32)
    for y in range(face.shape[0]):
        for x in range(face.shape[1]):
            for k in range(texels.shape[3] if face[y, x] >= 0 else 0):
                image[y, x, k] = _channel(texels, face[y, x], barycentric[y, x, 0], barycentric[y, x, 1], k)
    return image
