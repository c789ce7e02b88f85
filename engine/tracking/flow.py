"""Optical flow from the performer's picture to the frame. Depth cannot tell when a surface slides; its pattern can.

This is Lucas and Kanade's method from coarse to fine, in which each patch starts from the best of its neighbours'
moves, as in Kroeger et al.'s DIS. Only patches on the performer are matched, and at full size only those asked for.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.kernel import kernel, single, unsigned

SHADING = 0.03  # metres: brightness that varies more slowly than this is light, not pattern
CLEAR_PATTERN = 2.0  # squared 8-bit levels per pixel at which a pattern is half trusted
LEVELS = 3  # each half the size of the last
RADIUS = 3  # pixels from a patch's middle to its side
STRIDE = 3  # pixels between a level's patches
SIDE = 2 * RADIUS + 2  # a patch is stored with a spare row and column, so that one flat loop covers it
AREA = (SIDE - 1) ** 2
NEIGHBOURS = (0, -1), (-1, 0), (0, 2), (2, 0)  # rows and columns: two already matched, and two from the coarser level
NOISE = 0.3  # squared levels at each pixel: no patch slides along a stripe, or jumps, for less
DISTINCT, SETTLED = 0.7, 0.1  # pixels: between starts that are worth trying, and of a last step
STEPS = 6
LIKENESS = 10  # the power of a match's correlation that it is trusted by
SMALLEST = (SIDE + 2) * 2 ** (LEVELS - 1)  # pixels along a picture's side
_SOFTEN = cv2.getGaussianKernel(3, 0.5)


@dataclass(frozen=True)
class Pattern:
    """A grey picture of the performer without its shading, at each size from the full one down."""

    greys: list[np.ndarray]  # 8-bit levels above the surroundings; 0 off the performer
    covers: list[np.ndarray]  # the performer's share of each pixel


def pattern_of(grey: np.ndarray, mask: np.ndarray, pixel: float) -> Pattern:
    """`grey` is uint8, with no side under SMALLEST."""
    covers: list[np.ndarray] = [mask.astype(np.float32)]
    greys: list[np.ndarray] = [cv2.sepFilter2D(grey * mask, cv2.CV_32F, _SOFTEN, _SOFTEN)]
    for _ in range(LEVELS - 1):
        greys.append(cv2.pyrDown(greys[-1]))
        covers.append(cv2.pyrDown(covers[-1]))
    window = (2 * round(SHADING / pixel / 2 ** (LEVELS - 1)) + 1,) * 2
    shading = cv2.blur(greys[-1], window) / (cv2.blur(covers[-1], window) + np.float32(1e-4))
    for level in range(LEVELS - 1, -1, -1):
        greys[level] -= shading * (covers[level] if level else cv2.sepFilter2D(covers[0], -1, _SOFTEN, _SOFTEN))
        if level:
            shading = cv2.pyrUp(shading)[: len(greys[level - 1]), : greys[level - 1].shape[1]]
    return Pattern(greys, covers)


def match_pattern(
    drawn: Pattern, filmed: Pattern, pixels: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How R pixels of `drawn` move to `filmed`, twice over: moves, directions [2R, 2] and weights."""
    field = np.zeros((*(side // STRIDE + 2 for side in drawn.greys[-1].shape), 2), np.float32)
    for level in range(LEVELS - 1, 0, -1):
        centres = STRIDE * np.argwhere(drawn.covers[level][::STRIDE, ::STRIDE] > 0.3)[:, ::-1]
        _match(drawn.greys[level], drawn.covers[level], filmed.greys[level], centres.astype(np.int32, "C"), field)
        field = 2 * field.repeat(2, 0).repeat(2, 1)
    found = _match(drawn.greys[0], drawn.covers[0], filmed.greys[0], (pixels[:, :2] + 0.5).astype(np.int32), field)
    xx, xy, yy, ab, aa, bb = found[:, 2:].T
    trust = (ab / np.sqrt(np.abs(aa * bb) + 1)).clip(0) ** LIKENESS * trust

    # A stripe fixes one direction only: pull along the axes of the pattern's structure tensor, each by its strength.
    angle, spread = 0.5 * np.arctan2(2 * xy, xx - yy), np.hypot((xx - yy) / 2, xy)
    strengths = np.concatenate([(xx + yy) / 2 + spread, (xx + yy) / 2 - spread]).clip(0)
    angles = np.concatenate([angle, angle + np.pi / 2])
    weights = np.tile(trust, 2) * strengths / (strengths + CLEAR_PATTERN + 0.2 * np.tile(spread, 2))
    return np.tile(found[:, :2], (2, 1)), np.column_stack([np.cos(angles), np.sin(angles)]), weights


@kernel
def _match(
    drawn: np.ndarray, cover: np.ndarray, filmed: np.ndarray, centres: np.ndarray, field: np.ndarray
) -> np.ndarray:
    """[R, 8]: each patch's move, and its means of the slopes' three products and those of drawn and matched pattern.

    `field` holds a move for every STRIDE pixels. Patches start from it, and leave theirs in it.
    """
    found, patch = np.empty((len(centres), 8), np.float32), np.zeros((4, SIDE * SIDE), np.float32)
    window = np.zeros(SIDE * (SIDE + 2), np.float32)
    for r in range(len(centres)):
        left = min(max(centres[r, 0] - RADIUS, 1), drawn.shape[1] - SIDE)
        top = min(max(centres[r, 1] - RADIUS, 1), len(drawn) - SIDE)
        xx, xy, yy, aa, ax, ay = _cut_patch(drawn, cover, left, top, patch)

        row, column = (centres[r, 1] + STRIDE // 2) // STRIDE, (centres[r, 0] + STRIDE // 2) // STRIDE
        u, v = field[row, column, 0], field[row, column, 1]
        best = _compare(patch, filmed, left + u, top + v, window)
        for down, across in NEIGHBOURS:
            i, j = min(max(row + down, 0), len(field) - 1), min(max(column + across, 0), field.shape[1] - 1)
            if abs(field[i, j, 0] - u) + abs(field[i, j, 1] - v) > DISTINCT:
                other = _compare(patch, filmed, left + field[i, j, 0], top + field[i, j, 1], window)
                if other[0] < best[0] - AREA * NOISE:
                    best, u, v = other, field[i, j, 0], field[i, j, 1]

        a, c = xx + AREA * NOISE, yy + AREA * NOISE
        for _ in range(STEPS):
            du, dv = c * (ax - best[1]) - xy * (ay - best[2]), a * (ay - best[2]) - xy * (ax - best[1])
            divisor = max(a * c - xy * xy, abs(du), abs(dv))  # no step is longer than a pixel
            du, dv = single(du / divisor), single(dv / divisor)
            if abs(du) + abs(dv) < SETTLED:
                u, v = u + du, v + dv
                break
            other = _compare(patch, filmed, left + u + du, top + v + dv, window)
            if other[0] >= best[0]:  # the least lies between, nearer to where it was
                u, v = u + single(0.4) * du, v + single(0.4) * dv
                break
            best, u, v = other, u + du, v + dv
        field[row, column, 0], field[row, column, 1] = found[r, 0], found[r, 1] = u, v
        for k, total in enumerate((xx, xy, yy, best[3], aa, best[4])):
            found[r, 2 + k] = total / AREA
    return found


@kernel
def _cut_patch(drawn: np.ndarray, cover: np.ndarray, left: int, top: int, patch: np.ndarray) -> tuple[float, ...]:
    """Fill `patch` with the pattern a and its slopes x and y, each weighted and less its mean, and with the weights.

    Returns the sums of xx, xy, yy, aa, ax and ay.
    """
    count, mean, mean_x, mean_y = single(1e-3), single(0), single(0), single(0)
    for i in range(SIDE - 1):
        for j in range(SIDE - 1):
            y, x, k = unsigned(top + i), unsigned(left + j), unsigned(i * SIDE + j)
            above, below, before, after = unsigned(y - 1), unsigned(y + 1), unsigned(x - 1), unsigned(x + 1)
            weight = min(cover[above, x], cover[below, x], cover[y, before], cover[y, after])
            a, dx, dy = drawn[y, x], drawn[y, after] - drawn[y, before], drawn[below, x] - drawn[above, x]
            patch[0, k], patch[1, k], patch[2, k], patch[3, k] = a, dx, dy, weight
            count, mean = count + weight, mean + weight * a
            mean_x, mean_y = mean_x + weight * dx, mean_y + weight * dy
    xx = xy = yy = aa = ax = ay = single(0)
    for k in range(patch.shape[1]):
        a, weight = patch[0, k] - mean / count, patch[3, k]
        dx, dy = single(0.5) * (patch[1, k] - mean_x / count), single(0.5) * (patch[2, k] - mean_y / count)
        patch[0, k], patch[1, k], patch[2, k] = weight * a, weight * dx, weight * dy
        xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
        aa, ax, ay = aa + weight * a * a, ax + weight * a * dx, ay + weight * a * dy
    return xx, xy, yy, aa, ax, ay


@kernel
def _compare(patch: np.ndarray, filmed: np.ndarray, u: float, v: float, window: np.ndarray) -> tuple[float, ...]:
    """With the patch's corner at (u, v) on the filmed pattern b: a cost, and the sums of bx, by, ab and bb."""
    u, v = min(max(u, 0), filmed.shape[1] - SIDE), min(max(v, 0), filmed.shape[0] - SIDE)
    for y in range(SIDE):
        for x in range(SIDE):
            window[unsigned(y * SIDE + x)] = filmed[unsigned(int(v) + y), unsigned(int(u) + x)]
    s, t = single(u - int(u)), single(v - int(v))
    ab = bx = by = bb = total = count = single(0)
    for k in range(patch.shape[1]):
        upper = window[k] + s * (window[k + 1] - window[k])
        b = upper + t * (window[k + SIDE] + s * (window[k + SIDE + 1] - window[k + SIDE]) - upper)
        ab, bx, by = ab + patch[0, k] * b, bx + patch[1, k] * b, by + patch[2, k] * b
        bb, total, count = bb + patch[3, k] * b * b, total + patch[3, k] * b, count + patch[3, k]
    bb -= total * total / (count + single(1e-3))
    return bb - ab - ab, bx, by, ab, bb
