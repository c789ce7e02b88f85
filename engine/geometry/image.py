"""Reading images between their pixels, inside kernels."""

import cv2
import numpy as np

from .kernel import kernel, unsigned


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
        row = unsigned(min(max(y + i - 1, 0), height - 1))
        for j in range(4):
            column, weight = unsigned(min(max(x + j - 1, 0), width - 1)), down[i] * across[j]
            red += weight * image[row, column, 0]
            green += weight * image[row, column, 1]
            blue += weight * image[row, column, 2]
    return red / 255, green / 255, blue / 255


@kernel
def nearest_pixel(image: np.ndarray, u: float, v: float) -> tuple[int, int]:
    """Its row and column, for a place that may lie outside the image."""
    row = min(v + 0.5, image.shape[0] - 1) if v > 0 else 0
    return unsigned(row), unsigned(min(u + 0.5, image.shape[1] - 1) if u > 0 else 0)


def pick(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The image's nearest values at pixels [N, 2 or more], which may lie outside it."""
    indices = _flat_indices(np.empty((*image.shape[:2], 0)), np.ascontiguousarray(pixels, np.float32))
    return image.reshape(-1, *image.shape[2:]).take(indices, axis=0)


@kernel
def _flat_indices(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    indices = np.empty(len(pixels), np.intp)
    for i in range(len(pixels)):
        row, column = nearest_pixel(image, pixels[i, 0], pixels[i, 1])
        indices[i] = row * image.shape[1] + column
    return indices


def mask_distances(mask: np.ndarray) -> np.ndarray:
    """[h, w] pixels from the edge of the uint8 mask, negative inside it."""
    outside, inside = (cv2.distanceTransform(each, cv2.DIST_L2, 5) for each in (1 - mask, mask))
    return cv2.GaussianBlur((outside - inside + (mask - np.float32(0.5))).clip(-1e3, 1e3), (3, 3), 0.6)


@kernel
def nearest_set(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the flat index of the mask's nearest set pixel, and its chamfer distance (1e6 if none is set)."""
    height, width = mask.shape
    # A distance in fifths of a pixel above an index, so that one minimum finds both. A border saves the tests.
    straight, slanted, none = 5 << 32, 7 << 32, 5_000_000 << 32
    keys = np.full((height + 2, width + 2), none, np.int64)
    for y in range(height):
        row = keys[y + 1, 1:]
        for x in range(width):
            row[x] = y * width + x + (0 if mask[y, x] else none)
    for way in (1, -1):
        for y in range(1, height + 1) if way == 1 else range(height, 0, -1):
            row, left, above, right = keys[y, 1:], keys[y - way], keys[y - way, 1:], keys[y - way, 2:]
            for x in range(width):
                row[x] = min(row[x], above[x] + straight, min(left[x], right[x]) + slanted)
            last = none
            for step in range(width):
                at = unsigned(step if way == 1 else width - 1 - step)
                row[at] = last = min(row[at], last + straight)
    nearest, distance = np.empty((height, width), np.int32), np.empty((height, width), np.float32)
    for y in range(height):
        row = keys[y + 1, 1:]
        for x in range(width):
            nearest[y, x], distance[y, x] = row[x] & 0xFFFFFFFF, (row[x] >> 32) / 5
    return nearest, distance
