"""Raising coarse depth to the colour image's size."""

import numpy as np

from ..geometry.kernel import kernel

EDGE_STEP = 0.03  # of the depth, between neighbouring samples; a phone's LiDAR sees that on a slope of 80 degrees


@kernel
def upsample_depth(depth: np.ndarray, width: int, height: int) -> np.ndarray:
    """Depth [h, w] to [height, width] over the same view; 0 stays a hole.

    Bilinear among the samples that lie on the same surface as the nearest one, so nothing is invented across an edge.
    """
    rows, columns = depth.shape
    raised = np.zeros((height, width), np.float32)
    for row in range(height):
        y = min(max((row + 0.5) * rows / height - 0.5, 0.0), rows - 1.0)
        top, down = int(y), y - int(y)
        for column in range(width):
            x = min(max((column + 0.5) * columns / width - 0.5, 0.0), columns - 1.0)
            left, across = int(x), x - int(x)
            nearest = depth[int(y + 0.5), int(x + 0.5)]
            total = weights = 0.0
            for dy in range(2):
                for dx in range(2):
                    sample = depth[min(top + dy, rows - 1), min(left + dx, columns - 1)]
                    if abs(sample - nearest) <= EDGE_STEP * nearest:
                        weight = (down if dy else 1 - down) * (across if dx else 1 - across)
                        total += weight * sample
                        weights += weight
            raised[row, column] = total / weights
    return raised
