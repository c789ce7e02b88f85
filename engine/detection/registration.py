"""How far a frame's depth lies beside its colour.

Sensors are registered to a pixel or two. A turn doubles that error on the performer's back, since the colour was laid
on it from the other side.
"""

import cv2
import numpy as np

from ..geometry.mesh import unit

REACH = 0.016  # metres either side of the depth's outline within which the colour's is looked for
STEPS = 16  # samples on each side
DIRECTIONS = 16  # that the outline's pieces are grouped by
FAINT = 12.0  # 8-bit levels across an edge, at which it counts half
SCATTER, USUAL = 0.0015, 0.005  # metres: of one direction's edges, and of a sensor's shift


def depth_shift(color: np.ndarray, solid: np.ndarray, pixel: float) -> tuple[np.ndarray, float]:
    """The pixels [2] by which to move depth so that the outline of `solid` [h, w], taken from it, meets the colour's.

    With them, the pixels by which that outline is too thin all round, or too fat if negative.
    """
    soft = cv2.GaussianBlur(solid.astype(np.float32), (0, 0), max(0.004 / pixel, 1))
    inside = (soft > 0.5).view(np.uint8)
    y, x = np.divmod(
        np.flatnonzero(inside > cv2.erode(inside, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))), soft.shape[1]
    )
    if not len(x):
        return np.zeros(2), 0
    slopes = np.column_stack([cv2.Sobel(soft, -1, *order, scale=1 / 8)[y, x] for order in [(1, 0), (0, 1)]])
    outward = -unit(slopes)
    edge = np.column_stack([x, y]) + outward * ((soft[y, x] - 0.5) / (np.hypot(*slopes.T) + 0.02))[:, None]

    step = max(REACH / pixel, 3) / STEPS
    along = np.arange(-STEPS, STEPS + 1) * step
    lines = (edge[:, None] + outward[:, None] * along[:, None]).astype(np.float32)[:: len(edge) // 4000 + 1]
    outward = outward[:: len(edge) // 4000 + 1]
    profiles = cv2.remap(color.astype(np.float32), lines, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    changes = cv2.Sobel(profiles, -1, 1, 0, ksize=1, scale=0.5) ** 2 @ np.ones(3, np.float32)
    changes /= changes.sum(axis=1, keepdims=True) + FAINT**2 / 2 * step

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
    margin = max(abs(across), abs(down))
    padded = np.pad(image, margin, mode="edge") if margin else image
    return np.ascontiguousarray(padded[margin - down :, margin - across :][:height, :width])
