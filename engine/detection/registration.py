"""How far a frame's depth lies beside its colour.

Sensors are registered to a pixel or two. A turn doubles that error on the performer's back, since the colour was laid
on it from the other side.
"""

import cv2
import numpy as np

from ..geometry.image import rim_of
from ..geometry.mesh import unit

REACH = 0.016  # metres either side of the depth's outline within which the colour's is looked for
STEPS = 16  # samples on each side
MOST_LINES = 4000  # across the outline
DIRECTIONS = 16  # that the outline's pieces are grouped by
FAINT = 12.0  # 8-bit levels across an edge, at which it counts half
SCATTER, USUAL = 0.0015, 0.005  # metres: of one direction's edges, and of a sensor's shift


def depth_shift(color: np.ndarray, solid: np.ndarray, pixel: float) -> tuple[np.ndarray, float]:
    """The pixels [2] by which to move depth so that the outline of `solid` [h, w], taken from it, meets the colour's.

    With them, the pixels by which that outline is too thin all round, or too fat if negative.
    """
    blur = max(0.004 / pixel, 1)
    blurred = cv2.GaussianBlur(solid.view(np.uint8) * np.uint8(255), (2 * round(2 * blur) + 1,) * 2, blur)
    rim = np.flatnonzero(rim_of((blurred > 127).view(np.uint8)))
    if not len(rim):
        return np.zeros(2), 0
    y, x = np.divmod(rim[:: len(rim) // MOST_LINES + 1], solid.shape[1])
    slopes = np.column_stack([each[y, x] for each in cv2.spatialGradient(blurred)]) / np.float32(8 * 255)
    outward = -unit(slopes)
    edge = np.column_stack([x, y]) + outward * ((blurred[y, x] / 255 - 0.5) / (np.hypot(*slopes.T) + 0.02))[:, None]

    step = np.float32(max(REACH / pixel, 3) / STEPS)
    along = np.arange(-STEPS, STEPS + 1, dtype=np.float32) * step
    lines = (edge[:, axis, None].astype(np.float32) + outward[:, axis, None] * along for axis in (0, 1))
    profiles = cv2.remap(color, *lines, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    changes = cv2.transform(cv2.Sobel(profiles, cv2.CV_32F, 1, 0, ksize=1, scale=0.5) ** 2, np.ones((1, 3)))
    changes = changes / (changes.sum(axis=1, keepdims=True) + FAINT**2 / 2 * step)

    groups = np.rint(np.arctan2(outward[:, 1], outward[:, 0]) * DIRECTIONS / (2 * np.pi)).astype(int) % DIRECTIONS
    sums = cv2.GaussianBlur(np.eye(DIRECTIONS, dtype=np.float32)[groups].T @ changes, (9, 1), 1.5)
    peaks = (sums - 0.6 * sums.max(axis=1, keepdims=True)).clip(0)
    offsets = peaks @ along / (peaks.sum(axis=1) + 1e-9)
    clarity = sums.max(axis=1) - np.median(sums, axis=1)
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    rows = np.column_stack([np.cos(angles), np.sin(angles), np.ones(DIRECTIONS)])
    solved = np.zeros(3)
    for slack in (np.inf, 2 * SCATTER, SCATTER, SCATTER):
        weights = clarity / (clarity + 5) / (1 + ((offsets - rows @ solved) * pixel / slack) ** 2)
        solved = np.linalg.solve(
            rows.T * weights @ rows + np.eye(3) * (SCATTER / USUAL) ** 2, rows.T * weights @ offsets
        )
    return solved[:2], float(solved[2])


def shifted(image: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Moved by the nearest whole pixels; its border repeats."""
    (across, down), (height, width) = shift.round().astype(int).tolist(), image.shape
    if not (across or down) or abs(across) >= width or abs(down) >= height:
        return np.ascontiguousarray(image)
    rows, columns = (max(down, 0), max(-down, 0)), (max(across, 0), max(-across, 0))
    kept = image[rows[1] : height - rows[0], columns[1] : width - columns[0]]
    return np.pad(kept, (rows, columns), mode="edge")
