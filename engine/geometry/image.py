"""Reading images between their pixels, and measuring and growing masks."""

import cv2
import numpy as np

from .kernel import kernel, single, unsigned

_LEVELS = np.arange(256, dtype=np.float32) / 255  # looking one up is quicker than converting it


@kernel
def _cubic(place: float) -> tuple[float, float, float, float]:
    t, one, two = single(place), single(1), single(2)
    first, last = -t * (one - t) ** 2 / two, -t * t * (one - t) / two
    return first, one - t - two * first + last, t + first - two * last, last


@kernel
def _along(image: np.ndarray, row: int, columns: tuple, weights: tuple, channel: int) -> float:
    (h, i, j, k), (a, b, c, d) = columns, weights
    near = a * _LEVELS[image[row, h, channel]] + b * _LEVELS[image[row, i, channel]]
    return near + c * _LEVELS[image[row, j, channel]] + d * _LEVELS[image[row, k, channel]]


@kernel
def sample_color(image: np.ndarray, u: float, v: float) -> tuple[float, float, float]:
    """Catmull-Rom, from uint8 [H, W, 3] to the range 0 to 1; the edge's pixels repeat beyond it."""
    height, width = image.shape[:2]
    u, v = min(max(u, 0), width - 1), min(max(v, 0), height - 1)
    x, y = int(u), int(v)
    across, down = _cubic(u - x), _cubic(v - y)
    at = unsigned(max(x - 1, 0)), unsigned(x), unsigned(min(x + 1, width - 1)), unsigned(min(x + 2, width - 1))
    red = green = blue = single(0)
    for step, weight in enumerate(down):
        row = unsigned(min(max(y + step - 1, 0), height - 1))
        red += weight * _along(image, row, at, across, 0)
        green += weight * _along(image, row, at, across, 1)
        blue += weight * _along(image, row, at, across, 2)
    return red, green, blue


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


def reduced(image: np.ndarray, scale: float) -> np.ndarray:
    """As `Camera.window` sees it at this scale. OpenCV averages areas quickly only by whole numbers."""
    size, whole = (round(image.shape[1] * scale), round(image.shape[0] * scale)), int(1 / scale + 0.2)
    if whole > 1:
        image, scale = cv2.resize(image, None, fx=1 / whole, fy=1 / whole, interpolation=cv2.INTER_AREA), scale * whole
    if abs(scale - 1) > 1e-9:
        image = cv2.resize(image, None, fx=scale, fy=scale)
    if image.shape[1::-1] == size:
        return np.ascontiguousarray(image)
    return np.ascontiguousarray(cv2.copyMakeBorder(image, 0, 1, 0, 1, cv2.BORDER_REPLICATE)[: size[1], : size[0]])


def square(radius: float) -> np.ndarray:
    return np.ones((2 * max(round(radius), 1) + 1,) * 2, np.uint8)


def grow(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), square(radius)).view(bool)


def shrink(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), square(radius)).view(bool)


def rim_of(mask: np.ndarray) -> np.ndarray:
    """The uint8 mask's pixels that have an unset one beside them."""
    return mask > cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))


def mask_distances(mask: np.ndarray) -> np.ndarray:
    """[h, w] pixels from the edge of the uint8 mask, negative inside it."""
    distances = cv2.distanceTransform((~rim_of(mask)).view(np.uint8), cv2.DIST_L2, 5)
    _sign(distances.ravel(), mask.ravel())
    return cv2.GaussianBlur(distances, (3, 3), 0.6, distances)


@kernel
def _sign(from_rim: np.ndarray, mask: np.ndarray) -> None:
    for i in range(len(mask)):
        distance = min(from_rim[i], np.float32(1e3))
        from_rim[i] = (-distance if mask[i] else distance) - np.float32(0.5)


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
