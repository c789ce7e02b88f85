"""Reading images between their pixels, inside kernels."""

import cv2
import numpy as np

from .kernel import kernel


@kernel
def _cubic(t: float) -> tuple[float, float, float, float]:
    return ((2 - t) * t - 1) * t / 2, ((3 * t - 5) * t * t + 2) / 2, ((4 - 3 * t) * t + 1) * t / 2, (t - 1) * t * t / 2


@kernel
def sample_color(image: np.ndarray, u: float, v: float) -> tuple[float, float, float]:
    """Catmull-Rom, from uint8 [H, W, 3] to the range 0 to 1; the edge's pixels repeat beyond it."""
    height, width = image.shape[:2]
    u, v = min(max(u, 0), width - 1), min(max(v, 0), height - 1)
    x, y = int(u), int(v)
    across, down = _cubic(u - x), _cubic(v - y)
    red = green = blue = 0.0
    for i in range(4):
        row = np.uint32(min(max(y + i - 1, 0), height - 1))
        for j in range(4):
            column, weight = np.uint32(min(max(x + j - 1, 0), width - 1)), down[i] * across[j]
            red += weight * image[row, column, 0]
            green += weight * image[row, column, 1]
            blue += weight * image[row, column, 2]
    return red / 255, green / 255, blue / 255


def pick(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The image's nearest values at pixels [N, 2 or more], which may lie outside it."""
    columns = (pixels[:, 0] + 0.5).clip(0, image.shape[1] - 1).astype(np.intp)
    return image[(pixels[:, 1] + 0.5).clip(0, image.shape[0] - 1).astype(np.intp), columns]


def mask_distances(mask: np.ndarray) -> np.ndarray:
    """[h, w] pixels from the edge of the uint8 mask, negative inside it."""
    outside = cv2.distanceTransform(1 - mask, cv2.DIST_L2, 5) - cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    return cv2.GaussianBlur((outside - 0.5 * np.sign(outside)).clip(-1e3, 1e3), (3, 3), 0.6)


@kernel
def nearest_set(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the flat index of the mask's nearest set pixel, and its chamfer distance (1e6 if none is set)."""
    height, width = mask.shape
    nearest = np.arange(height * width, dtype=np.int32).reshape(height, width)
    distance = np.where(mask, np.float32(0), np.float32(1e6))
    for way in (1, -1):
        for y in range(height) if way == 1 else range(height - 1, -1, -1):
            for x in range(width) if way == 1 else range(width - 1, -1, -1):
                if distance[y, x] > 0:
                    for dy, dx, length in ((0, -way, 1.0), (-way, 0, 1.0), (-way, -1, 1.4), (-way, 1, 1.4)):
                        i, j = y + dy, x + dx
                        if 0 <= i < height and 0 <= j < width and distance[i, j] + length < distance[y, x]:
                            distance[y, x], nearest[y, x] = distance[i, j] + length, nearest[i, j]
    return nearest, distance
