"""Optical flow from the performer's picture to the frame. Depth cannot tell when a surface slides; its pattern can."""

import cv2
import numpy as np

from ..geometry.image import pick

# Lengths are metres.
SHADING = 0.03  # brightness that varies more slowly than this is light, not pattern
PATCH = 0.02  # over which a match is judged
CLEAR_PATTERN = 2.0  # squared 8-bit levels per pixel at which a pattern is half trusted


def match_pattern(
    drawn: np.ndarray, filmed: np.ndarray, mask: np.ndarray, pixel: float, pixels: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How R pixels of the grey picture `drawn` move to `filmed`, twice over: moves, directions [2R, 2] and weights."""
    both = mask.astype(np.float32)
    drawn, filmed = (
        _pattern(cv2.GaussianBlur(image.astype(np.float32), (3, 3), 0.5), both, pixel) for image in (drawn, filmed)
    )

    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(0)
    matcher.setVariationalRefinementIterations(0)
    before, after = ((128 + 2 * image).clip(0, 255).astype(np.uint8) for image in (drawn, filmed))
    flow = matcher.calc(before, after, np.empty(0))
    rows, columns = np.indices(filmed.shape, np.float32)
    matched = cv2.remap(filmed, columns + flow[..., 0], rows + flow[..., 1], cv2.INTER_LINEAR)

    dx, dy = (
        cv2.Sobel(drawn, -1, *order, scale=1 / 8) * cv2.erode(both, np.ones((3, 3))) for order in [(1, 0), (0, 1)]
    )
    window = (2 * round(PATCH / pixel / 2) + 1,) * 2
    xx, xy, yy, ab, aa, bb = (
        pick(cv2.blur(a * b, window), pixels)
        for a, b in [(dx, dx), (dx, dy), (dy, dy), (drawn, matched), (drawn, drawn), (matched, matched)]
    )
    trust = (ab / np.sqrt(np.abs(aa * bb) + 1)).clip(0) ** 4 * trust

    # A stripe fixes one direction only: pull along the axes of the pattern's structure tensor, each by its strength.
    angle, spread = 0.5 * np.arctan2(2 * xy, xx - yy), np.hypot((xx - yy) / 2, xy)
    strengths = np.concatenate([(xx + yy) / 2 + spread, (xx + yy) / 2 - spread]).clip(0)
    angles = np.concatenate([angle, angle + np.pi / 2])
    weights = np.tile(trust, 2) * strengths / (strengths + CLEAR_PATTERN + 0.2 * np.tile(spread, 2))
    return np.tile(pick(flow, pixels), (2, 1)), np.column_stack([np.cos(angles), np.sin(angles)]), weights


def _pattern(grey: np.ndarray, mask: np.ndarray, pixel: float) -> np.ndarray:
    window = (2 * round(SHADING / pixel) + 1,) * 2
    return (grey - cv2.blur(grey * mask, window) / (cv2.blur(mask, window) + 1e-3)) * mask
