"""Bringing the images of two real lenses into one pinhole camera."""

import cv2
import numpy as np

from ..errors import VCapError
from ..geometry.kernel import kernel
from .lens import Lens
from .upsample import EDGE_STEP, follow_edges

MAX_MAGNIFICATION = 24  # colour pixels across one depth pixel; the Kinect's most is 8
SEAM = np.float32(0.15)  # of a depth pixel, by which neighbours overlap, so that a slope has no cracks
LEEWAY = np.float32(0.00149)  # metres from the least depth toward the true one: under 2 mm, even when rounded
ONE, HALF = np.float32(1), np.float32(0.5)  # plain numbers would make the kernels work in float64


class Registration:
    """The pinhole has the colour camera's place, size and K.

    Each depth pixel covers the colour pixels between its corners, and the nearest surface hides the others. Within a
    surface, depth is interpolated, and measured along the colour camera's axis. `as_librealsense` stays within LEEWAY
    of that SDK's `align`, which keeps each value as the depth camera measured it, and the least where several overlap.
    """

    def __init__(
        self, name: object, color: Lens, depth: Lens, color_from_depth: np.ndarray, as_librealsense: bool = False
    ) -> None:
        rotation, numbers = color_from_depth[:3, :3], np.r_[color.K.ravel(), depth.K.ravel(), color_from_depth.ravel()]
        focals = np.r_[color.K.diagonal()[:2], depth.K.diagonal()[:2]]
        if not (
            (np.abs(numbers) < 1e6).all()
            and focals.min() >= 1
            and focals[:2].max() < MAX_MAGNIFICATION * focals[2:].min()
            and np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01)
        ):
            raise VCapError(f"The calibration in {name} is damaged. Copy or record it again.")
        self._color, self._as_librealsense = color, as_librealsense
        self._magnification = float(focals[:2].max() / focals[2:].min())
        self._straightening = color.straightening()
        same_lens = color.size == depth.size and np.allclose(color.K, depth.K)
        self._rays = None  # depth that is registered already stays as it is
        if not (same_lens and np.allclose(color_from_depth, np.eye(4)) and not (color.distortion or depth.distortion)):
            self._rays = cv2.transform(depth.corner_rays(), color.K @ rotation)
            self._shift = (color.K @ color_from_depth[:3, 3]).astype(np.float32)

    def __call__(self, color: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """RGB, and float32 metres, each as its own lens saw it."""
        if self._straightening is not None:
            color = cv2.remap(color, self._straightening, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        if self._rays is None:
            return color, depth
        widest = 4 * self._magnification + 2  # anything wider comes of a damaged lens model
        moved = _cover(depth, self._rays, self._shift, widest, *self._color.size, self._as_librealsense)
        if not self._as_librealsense:
            moved = _interpolate(depth, self._rays, self._shift, widest, moved)
        return color, follow_edges(moved, color, self._magnification)


@kernel
def _footprint(
    rays: np.ndarray, shift: np.ndarray, row: int, column: int, z: np.float32
) -> tuple[float, float, float, float, float]:
    """A depth pixel's left, top, right and bottom in the colour image, and its depth there."""
    first, last = z * rays[row, column, 2] + shift[2], z * rays[row + 1, column + 1, 2] + shift[2]
    left, top = (z * rays[row, column, 0] + shift[0]) / first, (z * rays[row, column, 1] + shift[1]) / first
    right = (z * rays[row + 1, column + 1, 0] + shift[0]) / last
    bottom = (z * rays[row + 1, column + 1, 1] + shift[1]) / last
    return left, top, right, bottom, (first + last) * HALF  # type: ignore[return-value]


@kernel
def _cover(
    depth: np.ndarray, rays: np.ndarray, shift: np.ndarray, widest: float, width: int, height: int, unchanged: bool
) -> np.ndarray:
    """The least depth that touches each pixel, drawn toward the one that covers its middle: all the way at an edge."""
    touching, covering = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            if depth[row, column] == 0:
                continue
            left, top, right, bottom, z = _footprint(rays, shift, row, column, depth[row, column])
            seen = z > 0 and right > -0.5 and bottom > -0.5 and left < width and top < height
            if seen and 0 <= right - left < widest and 0 <= bottom - top < widest:
                value, seam = depth[row, column] if unchanged else z, SEAM * (right - left)
                for y in range(max(int(top + HALF), 0), min(int(bottom + HALF) + 1, height)):
                    within = top - seam <= np.float32(y) <= bottom + seam
                    for x in range(max(int(left + HALF), 0), min(int(right + HALF) + 1, width)):
                        at = np.uint32(y), np.uint32(x)
                        touching[at] = value if touching[at] == 0 else min(touching[at], value)
                        if within and left - seam <= np.float32(x) <= right + seam:
                            covering[at] = z if covering[at] == 0 else min(covering[at], z)
    for y in range(height):
        for x in range(width):
            beyond = covering[y, x] - touching[y, x]
            touching[y, x] += min(max(beyond, -LEEWAY), LEEWAY) if abs(beyond) < EDGE_STEP * touching[y, x] else beyond
    return touching


@kernel
def _interpolate(
    depth: np.ndarray, rays: np.ndarray, shift: np.ndarray, widest: float, nearest: np.ndarray
) -> np.ndarray:
    """The samples on each pixel's nearest surface, averaged under tents that reach to their neighbours."""
    height, width = nearest.shape
    sums = np.zeros((height, width, 2), np.float32)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            if depth[row, column] == 0:
                continue
            left, top, right, bottom, z = _footprint(rays, shift, row, column, depth[row, column])
            across, down, u, v = right - left, bottom - top, (left + right) * HALF, (top + bottom) * HALF
            if 0 < across < widest and 0 < down < widest and 0 < u + 1 < width + 1 and 0 < v + 1 < height + 1:
                step, per_across, per_down = np.float32(EDGE_STEP) * z, ONE / across, ONE / down
                first, last = max(int(u - across + ONE), 0), min(int(u + across) + 1, width)
                for y in range(max(int(v - down + ONE), 0), min(int(v + down) + 1, height)):
                    share, at = ONE - abs(np.float32(y) - v) * per_down, np.uint32(y)
                    for x in range(np.uint32(first), np.uint32(last)):
                        weight = share * (ONE - abs(np.float32(x) - u) * per_across)
                        if weight > 0 and abs(z - nearest[at, x]) < step:
                            sums[at, x, 0] += weight * z
                            sums[at, x, 1] += weight
    for y in range(height):
        for x in range(width):
            if sums[y, x, 1] > 1e-4:
                nearest[y, x] = sums[y, x, 0] / sums[y, x, 1]
    return nearest
