"""Raising coarse depth to the colour image's size."""

import cv2
import numpy as np

from ..errors import VCapError
from ..geometry.kernel import kernel

EDGE_STEP = 0.03  # of the depth, between neighbouring samples; a phone's LiDAR sees that on a slope of 80 degrees
SURE = 2  # ARKit's highest confidence, which it withholds along edges
SAME_SHAPE = 0.02  # between the proportions of two images of one view
LIKENESS = np.exp(-np.arange(766, dtype=np.float32) / 40) + np.float32(0.1)  # by the summed difference in R, G and B
SPREAD = 0.7  # samples; the deviation of the Gaussian that weighs neighbours by their distance


def raise_depth(depth: np.ndarray, color: np.ndarray, name: object, confidence: np.ndarray | None = None) -> np.ndarray:
    """Depth [h, w] to the size of a colour image of the same view. `confidence` [h, w] is ARKit's: 0 is lowest."""
    (height, width), (rows, columns) = color.shape[:2], depth.shape
    if abs(width * rows / (height * columns) - 1) > SAME_SHAPE:
        raise VCapError(
            f"{name} is {columns}x{rows} and its colour is {width}x{height}, so they do not show the same view. "
            "Export depth that is registered (aligned) to the colour."
        )
    if confidence is not None:
        depth = _without_ramps(depth, confidence < SURE)
    if (rows, columns) == (height, width):
        return depth
    return follow_edges(upsample_depth(depth, width, height), color, width / columns)


def _without_ramps(depth: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """A phone blurs each edge into a ramp of doubtful samples, afloat in space. Each joins the closer of its ends.

    They are not dropped, since the lowest confidence is often all there is on hair and limbs.
    """
    window = np.ones((3, 3), np.uint8)
    near, far = cv2.erode(np.where(depth > 0, depth, np.float32(np.inf)), window), cv2.dilate(depth, window)
    afloat = doubtful & (np.minimum(depth - near, far - depth) > EDGE_STEP * depth)
    return np.where(afloat, np.where(depth - near < far - depth, near, far), depth)


@kernel
def upsample_depth(depth: np.ndarray, width: int, height: int) -> np.ndarray:
    """Depth [h, w] to [height, width] over the same view; 0 stays a hole.

    Bilinear among the samples that lie on the same surface as the nearest one, so nothing is invented across an edge.
    """
    rows, columns = depth.shape
    raised = np.zeros((height, width), np.float32)
    xs = np.minimum(np.maximum((np.arange(width) + 0.5) * columns / width - 0.5, 0.0), columns - 1.0)
    for row in range(height):
        y = min(max((row + 0.5) * rows / height - 0.5, 0.0), rows - 1.0)
        top, down = int(y), y - int(y)
        upper, lower = depth[top], depth[min(top + 1, rows - 1)]
        closer = lower if down >= 0.5 else upper
        for column in range(width):
            left = np.uint32(xs[column])
            right, across = np.uint32(min(left + 1, columns - 1)), xs[column] - left
            nearest = closer[right] if across >= 0.5 else closer[left]
            total = weights = 0.0
            for sample, weight in (
                (upper[left], (1 - down) * (1 - across)),
                (upper[right], (1 - down) * across),
                (lower[left], down * (1 - across)),
                (lower[right], down * across),
            ):
                if abs(sample - nearest) <= EDGE_STEP * nearest:
                    total += weight * sample
                    weights += weight
            raised[row, column] = total / weights
    return raised


def follow_edges(depth: np.ndarray, color: np.ndarray, magnification: float) -> np.ndarray:
    """Move the steps in depth [H, W], whose samples are `magnification` pixels apart, onto the colour's edges.

    Beside a step, a pixel joins the near or the far surface, whichever has more neighbours of its own colour.
    """
    stride = round(magnification)
    if stride < 2:
        return depth
    apart = (np.arange(stride)[:, None] - stride // 2) / stride - np.arange(-2, 3)
    return _vote(depth, color, np.exp(-0.5 * (apart / SPREAD) ** 2).astype(np.float32), LIKENESS)


@kernel
def _vote(depth: np.ndarray, color: np.ndarray, closeness: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """Each square of `stride` pixels takes its voters from the middles of the 5x5 squares around it."""
    (height, width), stride = depth.shape, len(closeness)
    moved = depth.copy()
    voters, colors = np.zeros((5, 5), np.float32), np.zeros((5, 5, 3), np.int32)
    for top in range(0, height, stride):
        for left in range(0, width, stride):
            near, far = np.float32(np.inf), np.float32(0)
            for i in range(-1, 2):
                y = min(max(top + stride // 2 + i * stride, 0), height - 1)
                for j in range(-1, 2):
                    z = depth[y, min(max(left + stride // 2 + j * stride, 0), width - 1)]
                    near, far = min(near, z) if z > 0 else near, max(far, z)
            if not far - near > 2 * EDGE_STEP * near:
                continue
            middle = (near + far) / 2
            for i in range(5):
                y = min(max(top + stride // 2 + (i - 2) * stride, 0), height - 1)
                for j in range(5):
                    x = min(max(left + stride // 2 + (j - 2) * stride, 0), width - 1)
                    voters[i, j] = depth[y, x]
                    for channel in range(3):
                        colors[i, j, channel] = color[y, x, channel]
            for y in range(top, min(top + stride, height)):
                for x in range(left, min(left + stride, width)):
                    own = depth[y, x]
                    red, green, blue = np.int32(color[y, x, 0]), np.int32(color[y, x, 1]), np.int32(color[y, x, 2])
                    lead, strongest, other = 0.0, 0.0, own
                    for i in range(5):
                        for j in range(5):
                            unlike = abs(colors[i, j, 0] - red) + abs(colors[i, j, 1] - green)
                            weight = likeness[np.uint32(unlike + abs(colors[i, j, 2] - blue))]
                            weight *= closeness[y - top, i] * closeness[x - left, j] * (voters[i, j] > 0)
                            if (voters[i, j] < middle) == (own < middle):
                                lead += weight
                            else:
                                lead -= weight
                                if weight > strongest:
                                    strongest, other = weight, voters[i, j]
                    if own > 0 and lead < 0 and abs(other - own) > EDGE_STEP * own:
                        moved[y, x] = other
    return moved
