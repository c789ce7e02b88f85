"""Comparing the performer's picture with the frame, to say exactly where points belong."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..body.rig import Posed
from ..body.skeleton import Pose
from ..camera import Camera
from ..fusion.surface import Surface
from ..fusion.texture import Texture, paint
from ..geometry.image import mask_distances, pick
from ..geometry.mesh import unit
from ..geometry.projection import project
from ..geometry.raster import rasterize
from .flow import match_pattern, pattern_of
from .observation import Observation
from .pulls import INDEPENDENT, Pulls
from .visibility import facings, in_the_open

# Lengths are metres.
ERROR = 0.0035  # of a match on a clear pattern
RIM = 0.006  # inside the picture's outline, within which a point moves with it
RIM_WEIGHT = 0.4  # of a stretch of outline, against a patch of clear pattern
TAIL = 0.2  # of a match's squared length that is added to its variance, since long ones are often wrong
FAINT = 0.01  # weight under which a match is dropped
LONGEST = 0.01  # move of the outline that is half trusted


@dataclass(frozen=True)
class Anchors:
    """Where in the frame some of the rig's points belong."""

    points: np.ndarray  # [R]
    targets: np.ndarray  # [R, 3], in the world
    directions: np.ndarray  # [R, 3], unit: square to the ray, across the pattern or the outline
    weights: np.ndarray  # [R]
    facing: np.ndarray  # [N], the rig's `facings` when these were matched

    def pulls(self, posed: Posed) -> Pulls:
        distances = np.einsum("ri,ri->r", self.targets - posed.points[self.points], self.directions)
        scale = np.sqrt(self.weights / (ERROR**2 + TAIL * distances**2))
        return Pulls(self.points, self.directions * scale[:, None], distances * scale)


def anchor(surface: Surface, texture: Texture, pose: Pose, seen: Observation) -> Anchors:
    camera, pixel, outside, filmed = seen.picture
    raster = rasterize(surface.placed(pose), surface.faces, camera, backs=False)
    covered = raster.face >= 0
    posed = surface.rig.pose(pose)
    pixels, facing = project(camera, posed.surface), facings(surface.rig, posed, camera, pixel, raster.depth)

    inner = np.flatnonzero((facing > 0.3) & pick(covered, pixels) & (pick(outside, pixels) < 0))
    drawn = pattern_of(cv2.convertScaleAbs(paint(texture.greys, raster.face, raster.barycentric)), covered, pixel)
    on_pattern = np.tile(inner, 2), *match_pattern(drawn, filmed, pixels[inner], facing[inner])
    on_outline = _match_outline(seen, covered, outside, pixel, pixels)

    matches = [np.concatenate(pair) for pair in zip(on_pattern, on_outline, strict=True)]
    points, moves, sideways, weights = (each.compress(matches[3] > FAINT, axis=0) for each in matches)
    moved = pixels[points, :2] + moves
    targets = camera.unproject(moved[:, 0], moved[:, 1], pixels[points, 2])
    weights = (weights * (surface.rig.spacing / INDEPENDENT) ** 2).astype(np.float32)
    return Anchors(points.astype(np.int32), targets, _across(camera, moved, sideways), weights, facing)


def _match_outline(
    seen: Observation, covered: np.ndarray, outside: np.ndarray, pixel: float, pixels: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The points on the picture's outline, their moves [R, 2] onto the matte's, its direction, and their weights."""
    ours, margin = mask_distances(covered.view(np.uint8)), RIM / pixel + 3
    framed = ((pixels[:, :2] > margin) & (pixels[:, :2] < np.array(ours.shape[::-1]) - margin)).all(axis=1)
    rim = np.flatnonzero(framed & (pick(ours, pixels) * pixel > -RIM))
    at, depths = pixels[rim, :2], pixels[rim, 2]
    slope, beyond = _slope(ours, at), pick(outside - ours, at)
    past_both = at + unit(slope) * (2 + (-beyond).clip(0) - pick(ours, at))[:, None]
    room = pick(seen.scene_depth, past_both * pixel / seen.pixel)
    in_view = in_the_open(beyond * pixel, room, depths)
    agreement = (slope * _slope(outside, at)).sum(axis=1).clip(0, 1) ** 4
    weights = RIM_WEIGHT * in_view * agreement / (1 + (beyond * pixel / LONGEST) ** 2)
    return rim, -beyond[:, None] * unit(slope), unit(slope), weights


def _slope(field: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return np.column_stack([pick(field, pixels + step) - pick(field, pixels - step) for step in 2 * np.eye(2)]) / 4


def _across(camera: Camera, pixels: np.ndarray, sideways: np.ndarray) -> np.ndarray:
    """Directions [R, 2] in the image at these pixels, as directions in the world that are square to their rays."""
    rays = (pixels - camera.K[:2, 2]) / np.diag(camera.K)[:2]
    in_camera = np.column_stack([sideways, -(sideways * rays).sum(axis=1)])
    return (in_camera @ camera.world_from_camera[:3, :3].T).astype(np.float32)
