"""Optical flow from the performer's picture to the frame. Depth cannot tell when a surface slides; its pattern can."""

import cv2
import numpy as np

from ..geometry.image import pick
from ..geometry.kernel import kernel

# Lengths are metres.
SHADING = 0.03  # brightness that varies more slowly than this is light, not pattern
PATCH = 0.02  # over which a match is judged
CLEAR_PATTERN = 2.0  # squared 8-bit levels per pixel at which a pattern is half trusted


def match_pattern(
    drawn: np.ndarray,
    filmed: np.ndarray,
    mask: np.ndarray,
    pixel: float,
    pixels: np.ndarray,
    trust: np.ndarray,
    quick: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How R pixels of the grey picture `drawn` move to `filmed`, twice over: moves, directions [2R, 2] and weights.

    A `quick` match is made at half the size. That serves to pose a take's frames, but not for cloth or a bank.
    """
    both, window = mask.astype(np.float32), (2 * round(SHADING / pixel) + 1,) * 2
    share = 1 / (cv2.blur(both, window) + np.float32(1e-3))
    drawn, filmed = (cv2.GaussianBlur(image.astype(np.float32), (3, 3), 0.5) for image in (drawn, filmed))
    drawn, filmed = ((grey - cv2.blur(grey * both, window) * share) * both for grey in (drawn, filmed))

    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(int(quick))
    if quick:  # patches half as wide cover the same cloth
        matcher.setPatchSize(4)
        matcher.setPatchStride(2)
        matcher.setGradientDescentIterations(6)
    matcher.setVariationalRefinementIterations(0)
    before, after = ((128 + 2 * image).clip(0, 255).astype(np.uint8) for image in (drawn, filmed))
    flow = matcher.calc(before, after, np.empty(0))
    xx, xy, yy, ab, aa, bb = _patches(drawn, filmed, flow, mask, pixels, round(PATCH / pixel / 2))
    trust = (ab / np.sqrt(np.abs(aa * bb) + 1)).clip(0) ** 4 * trust

    # A stripe fixes one direction only: pull along the axes of the pattern's structure tensor, each by its strength.
    angle, spread = 0.5 * np.arctan2(2 * xy, xx - yy), np.hypot((xx - yy) / 2, xy)
    strengths = np.concatenate([(xx + yy) / 2 + spread, (xx + yy) / 2 - spread]).clip(0)
    angles = np.concatenate([angle, angle + np.pi / 2])
    weights = np.tile(trust, 2) * strengths / (strengths + CLEAR_PATTERN + 0.2 * np.tile(spread, 2))
    return np.tile(pick(flow, pixels), (2, 1)), np.column_stack([np.cos(angles), np.sin(angles)]), weights


@kernel
def _patches(
    drawn: np.ndarray, filmed: np.ndarray, flow: np.ndarray, mask: np.ndarray, pixels: np.ndarray, radius: int
) -> np.ndarray:
    """[6, R] means around the pixels: the drawn slopes' three products, and those of drawn and matched pattern."""
    height, width = mask.shape
    products = np.zeros((height, width, 8), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if not mask[y, x]:
                continue
            u, v = min(max(x + flow[y, x, 0], 0), width - 1.001), min(max(y + flow[y, x, 1], 0), height - 1.001)
            i, j = int(v), int(u)
            upper = filmed[i, j] + (u - j) * (filmed[i, j + 1] - filmed[i, j])
            lower = filmed[i + 1, j] + (u - j) * (filmed[i + 1, j + 1] - filmed[i + 1, j])
            a, b, dx, dy, whole = drawn[y, x], upper + (v - i) * (lower - upper), 0.0, 0.0, True
            for step in (-1, 0, 1):
                whole &= mask[y + step, x - 1] & mask[y + step, x] & mask[y + step, x + 1]
                dx += (drawn[y + step, x + 1] - drawn[y + step, x - 1]) * (2 - abs(step)) / 8
                dy += (drawn[y + 1, x + step] - drawn[y - 1, x + step]) * (2 - abs(step)) / 8
            dx, dy = dx * whole, dy * whole
            for k, product in enumerate((dx * dx, dx * dy, dy * dy, a * b, 1.0 * a * a, b * b)):
                products[y, x, k] = product
    means = np.zeros((len(pixels), 8), np.float32)
    for r in range(len(pixels)):
        i, j = int(pixels[r, 1] + 0.5), int(pixels[r, 0] + 0.5)
        for y in range(max(i - radius, 0), min(i + radius + 1, height)):
            for x in range(max(j - radius, 0), min(j + radius + 1, width)):
                for k in range(8):
                    means[r, k] += products[np.uint32(y), np.uint32(x), k]
    return means.T[:6] / np.float32((2 * radius + 1) ** 2)
