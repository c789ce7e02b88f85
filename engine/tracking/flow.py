"""Optical flow from the performer's picture to the frame. Depth cannot tell when a surface slides; its pattern can."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..body.rig import Posed
from ..fusion.surface import State, Surface
from ..fusion.texture import Texture, paint
from ..geometry.image import pick
from ..geometry.raster import rasterize
from .observation import Observation
from .pulls import INDEPENDENT, Pulls
from .visibility import visible_points

# Lengths are metres.
FLOW_PIXEL = 0.0035
SHADING = 0.03  # brightness that varies more slowly than this is light, not pattern
PATCH = 0.02  # over which a match is judged
FLOW_ERROR = 0.003  # of a match on a clear pattern
CLEAR_PATTERN = 2.0  # squared 8-bit levels per pixel at which a pattern is half trusted


@dataclass(frozen=True)
class Anchors:
    """Where in the frame some of the rig's points belong."""

    points: np.ndarray  # [R]
    targets: np.ndarray  # [R, 3], in the world
    directions: np.ndarray  # [R, 3], unit: square to the ray, across the pattern
    weights: np.ndarray  # [R]

    def pulls(self, posed: Posed) -> Pulls:
        distances = np.einsum("ri,ri->r", self.targets - posed.points[self.points], self.directions)
        scale = np.sqrt(self.weights / (FLOW_ERROR**2 + 0.1 * distances**2))
        return Pulls(self.points, self.directions * scale[:, None], distances * scale)


def anchor(surface: Surface, texture: Texture, state: State, seen: Observation) -> Anchors:
    scale = max(min(seen.pixel / FLOW_PIXEL, 1), 32 / min(seen.matte.shape))
    camera, pixel = seen.camera.window(0, 0, seen.camera.width, seen.camera.height, scale), seen.pixel / scale
    size = camera.width, camera.height
    raster = rasterize(surface.shape(state).vertices, surface.faces, camera)
    both = ((raster.face >= 0) & (cv2.resize(seen.outside, size) < 0)).astype(np.float32)
    drawn = cv2.cvtColor(paint(texture.texels, raster.face, raster.barycentric), cv2.COLOR_RGB2GRAY) * 255
    filmed = cv2.resize(cv2.cvtColor(seen.color, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    drawn, filmed = (
        _pattern(cv2.GaussianBlur(image.astype(np.float32), (3, 3), 0.5), both, pixel) for image in (drawn, filmed)
    )

    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(0)
    matcher.setVariationalRefinementIterations(0)
    before, after = ((128 + 2 * image).clip(0, 255).astype(np.uint8) for image in (drawn, filmed))
    flow = matcher.calc(before, after, np.empty(0))
    rows, columns = np.indices(filmed.shape, np.float32)
    matched = cv2.remap(filmed, columns + flow[..., 0], rows + flow[..., 1], cv2.INTER_LINEAR)

    rig = surface.rig
    posed = rig.pose(state.pose, surface.graph.binding.blend(state.offsets))
    pixels, facing = visible_points(rig, posed, camera, pixel)
    points = np.flatnonzero((facing > 0.3) & (pick(both, pixels) > 0)).astype(np.int32)
    pixels = pixels[points]
    dx, dy = (
        cv2.Sobel(drawn, -1, *order, scale=1 / 8) * cv2.erode(both, np.ones((3, 3))) for order in [(1, 0), (0, 1)]
    )
    window = (2 * round(PATCH / pixel / 2) + 1,) * 2
    xx, xy, yy, ab, aa, bb = (
        pick(cv2.blur(a * b, window), pixels)
        for a, b in [(dx, dx), (dx, dy), (dy, dy), (drawn, matched), (drawn, drawn), (matched, matched)]
    )
    trust = (ab / np.sqrt(np.abs(aa * bb) + 1)).clip(0) ** 4 * facing[points] * (rig.spacing / INDEPENDENT) ** 2

    # A stripe fixes one direction only: pull along the axes of the pattern's structure tensor, each by its strength.
    angle, spread = 0.5 * np.arctan2(2 * xy, xx - yy), np.hypot((xx - yy) / 2, xy)
    strengths = np.concatenate([(xx + yy) / 2 + spread, (xx + yy) / 2 - spread]).clip(0)
    angles, moved = np.concatenate([angle, angle + np.pi / 2]), np.tile(pixels[:, :2] + pick(flow, pixels), (2, 1))
    rays = (moved - camera.K[:2, 2]) / np.diag(camera.K)[:2]
    sideways = np.column_stack([np.cos(angles), np.sin(angles)])
    directions = np.column_stack([sideways, -(sideways * rays).sum(axis=1)]) @ camera.world_from_camera[:3, :3].T
    targets = camera.unproject(moved[:, 0], moved[:, 1], np.tile(pixels[:, 2], 2))
    weights = np.tile(trust, 2) * strengths / (strengths + CLEAR_PATTERN + 0.2 * np.tile(spread, 2))
    return Anchors(np.tile(points, 2), targets, directions.astype(np.float32), weights.astype(np.float32))


def _pattern(grey: np.ndarray, mask: np.ndarray, pixel: float) -> np.ndarray:
    window = (2 * round(SHADING / pixel) + 1,) * 2
    return (grey - cv2.blur(grey * mask, window) / (cv2.blur(mask, window) + 1e-3)) * mask
