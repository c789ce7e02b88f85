"""Lenses that bend straight lines, by the models that sensors are calibrated with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

Distortion = Callable[[np.ndarray], np.ndarray]
"""Where a lens draws the rays through x + iy on the plane z = 1, on that same plane."""

NODE = 8  # pixels between the places where a model is worked out; between them it is linear to 0.02 pixels
NEWTON_STEPS = 12


@dataclass(frozen=True)
class Lens:
    size: tuple[int, int]  # width and height
    K: np.ndarray  # [3, 3]
    distortion: Distortion | None = None
    radius: float = np.inf  # on z = 1; the model does not hold further out

    def corner_rays(self) -> np.ndarray:
        """[H + 1, W + 1, 3] float32: the ray through each pixel's corners, at z = 1; NaN where the lens has none."""
        width, height = self.size
        drawn = self._nodes(width + 1, height + 1, -0.5)
        rays = _undistort(self.distortion, drawn) if self.distortion else drawn
        rays = np.where(np.abs(rays) < self.radius, rays, np.nan)
        return _filled(np.dstack([rays.real, rays.imag, np.ones(rays.shape)]), width + 1, height + 1)

    def straightening(self) -> np.ndarray | None:
        """[H, W, 2] float32 for `cv2.remap`: where the lens drew each pixel of a pinhole with the same K."""
        if self.distortion is None:
            return None
        with np.errstate(all="ignore"):
            drawn = self.distortion(self._nodes(*self.size, 0.0))
            pixels = np.dstack([drawn.real, drawn.imag]) * self.K.diagonal()[:2] + self.K[:2, 2]
        return _filled(np.nan_to_num(pixels).clip(-1e4, 2e4), *self.size)

    def _nodes(self, width: int, height: int, start: float) -> np.ndarray:
        columns, rows = (np.arange(0, count + NODE, NODE) + start for count in (width, height))
        return (columns - self.K[0, 2]) / self.K[0, 0] + 1j * (rows[:, None] - self.K[1, 2]) / self.K[1, 1]


def _filled(nodes: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.warpAffine(nodes.astype(np.float32), np.eye(2, 3) * NODE, (width, height), flags=cv2.INTER_LINEAR)


def _undistort(distortion: Distortion, drawn: np.ndarray) -> np.ndarray:
    """Newton's method; NaN where it finds no ray."""
    rays, nudge = drawn, 1e-6
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            at = distortion(rays)
            along_x, along_y = ((distortion(rays + nudge * way) - at) / nudge for way in (1, 1j))
            miss, area = drawn - at, (along_x.conj() * along_y).imag
            rays = rays + ((miss.conj() * along_y).imag + 1j * (along_x.conj() * miss).imag) / area
        return np.where((np.abs(distortion(rays) - drawn) < 1e-5) & (area > 0), rays, np.nan)


def brown_conrady(
    radial: Sequence[float],
    p1: float,
    p2: float,
    divisor: Sequence[float] = (),
    centre: complex = 0,
    cross: float = 2,
    scaled_first: bool = False,
) -> Distortion | None:
    """OpenCV's rational model, with the radial terms k1 to k3 over those of `divisor`; None if it bends nothing.

    The Kinect's oldest calibrations have a `centre`, and 1 for the factor `cross` of the tangential terms. In
    librealsense's modified and inverse models, those terms take the point `scaled_first` by the radial ones.
    """

    def distort(points: np.ndarray) -> np.ndarray:
        points = points - centre
        r2 = np.abs(points) ** 2
        scaled = points * np.polyval([*radial[::-1], 1], r2) / np.polyval([*divisor[::-1], 1], r2)
        x, y = (scaled.real, scaled.imag) if scaled_first else (points.real, points.imag)
        tangential = cross * p1 * x * y + p2 * (r2 + 2 * x * x) + 1j * (cross * p2 * x * y + p1 * (r2 + 2 * y * y))
        return scaled + tangential + centre

    return distort if any([*radial, *divisor, p1, p2]) else None


def fisheye(drawn_radius: Callable[[np.ndarray], np.ndarray]) -> Distortion:
    """A model that moves each point along its radius."""

    def distort(points: np.ndarray) -> np.ndarray:
        radius = np.maximum(np.abs(points), 1e-9)
        return points * drawn_radius(radius) / radius

    return distort
