"""Where the performer's edge lies, to a fraction of a pixel."""

import cv2
import numpy as np

from ..geometry.image import mask_distances, sample_color
from ..geometry.kernel import kernel

SPAN = 2  # pixels either side of the mask's edge within which the colours say where it is
CLEAR = 0.08  # difference between the performer's colour and the room's at which an edge is half trusted


def edge_distances(mask: np.ndarray, color: np.ndarray) -> np.ndarray:
    """[h, w] pixels from the edge of the uint8 mask, negative inside it. Its edge pixels' mixed colours place it."""
    outside = mask_distances(mask)
    sums = cv2.GaussianBlur(_corrections(outside, color), (9, 9), 1.4)
    return outside + sums[..., 0] / (sums[..., 1] + np.float32(0.01))


@kernel
def _corrections(outside: np.ndarray, color: np.ndarray) -> np.ndarray:
    """At each edge pixel, a weighted change of its distance, and the weight."""
    height, width = outside.shape
    sums, line = np.zeros((height, width, 2), np.float32), np.empty((2 * SPAN + 3, 3))
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            if abs(outside[y, x]) > 0.8:
                continue
            gx, gy = outside[y, x + 2] - outside[y, x - 2], outside[y + 2, x] - outside[y - 2, x]
            length = np.sqrt(gx * gx + gy * gy)
            if length < 2.5:
                continue
            for i in range(len(line)):
                t = (i - SPAN - 1 - outside[y, x]) / length
                line[i, 0], line[i, 1], line[i, 2] = sample_color(color, x + t * gx, y + t * gy)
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
            weight = contrast / (contrast + CLEAR**2 + 4 * unsteady)
            sums[y, x, 0], sums[y, x, 1] = weight * (SPAN - 0.5 - covered), weight
    return sums
