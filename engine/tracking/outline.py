"""Where the performer's edge lies, to a fraction of a pixel."""

import numpy as np

from ..geometry.image import mask_distances, sample_color
from ..geometry.kernel import kernel, unsigned

SPAN = 2  # pixels either side of the mask's edge within which the colours say where it is
SHARED = 4  # pixels each way over which neighbours' findings are averaged
CLEAR = 0.08  # difference between the performer's colour and the room's at which an edge is half trusted


def edge_distances(mask: np.ndarray, color: np.ndarray) -> np.ndarray:
    """[h, w] pixels from the edge of the uint8 mask, negative inside it. Its edge pixels' mixed colours place it."""
    outside = mask_distances(mask)
    edge = np.flatnonzero(np.abs(outside) <= 0.8)
    _correct(outside, edge, color)
    return outside


@kernel
def _correct(outside: np.ndarray, edge: np.ndarray, color: np.ndarray) -> None:
    """Each of the flat indices `edge` asks for a change of its distance. Pixels take the mean of those near them."""
    height, width = outside.shape
    sums, line = np.zeros((2, height, width), np.float32), np.empty((2 * SPAN + 3, 3))
    bell = np.exp(-0.5 * (np.arange(-SHARED, SHARED + 1) / 1.4) ** 2)
    bell /= bell.sum()
    for index in edge:
        y, x = divmod(index, width)
        if not (SHARED <= y < height - SHARED and SHARED <= x < width - SHARED):
            continue
        gx, gy = outside[y, x + 2] - outside[y, x - 2], outside[y + 2, x] - outside[y - 2, x]
        length = np.sqrt(gx * gx + gy * gy)
        if length < 2.5:
            continue
        for i in range(len(line)):
            t = (i - SPAN - 1 - outside[y, x]) / length
            line[i, 0], line[i, 1], line[i, 2] = sample_color(color, x + t * gx, y + t * gy)
        change, weight = _edge_on(line)
        for i in range(len(bell)):
            for j in range(len(bell)):
                row, column, share = unsigned(y + i - SHARED), unsigned(x + j - SHARED), weight * bell[i] * bell[j]
                sums[0, row, column] += share * change
                sums[1, row, column] += share
    for y in range(height):
        for x in range(width):
            outside[y, x] += sums[0, y, x] / (sums[1, y, x] + np.float32(0.01))


@kernel
def _edge_on(line: np.ndarray) -> tuple[float, float]:
    """By how much the edge lies before the middle of these colours, which run outwards, and how clearly."""
    contrast = unsteady = covered = 0.0
    for k in range(3):
        ours, room = line[1, k], line[-2, k]
        contrast += (ours - room) ** 2
        unsteady += (line[0, k] - ours) ** 2 + (line[-1, k] - room) ** 2
    for i in range(2, len(line) - 2):
        share = 0.0
        for k in range(3):
            share += (line[i, k] - line[-2, k]) * (line[1, k] - line[-2, k])
        covered += min(max(share / (contrast + 1e-9), 0), 1)
    return SPAN - 0.5 - covered, contrast / (contrast + CLEAR**2 + 4 * unsteady)
