"""A camera that circles the performer."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .camera import Camera, look_at, transform

if TYPE_CHECKING:
    from .methods import AnyCapture

MIN_VIEWS = 60  # 6 degrees a view, the fastest turn that still reads as smooth
FIELD_OF_VIEW = np.radians(35)  # across the image's shorter side; a portrait lens, which does not distort a body
ELEVATION = np.radians(8)  # looking a little down shows where the feet stand
FILL = 0.9  # of the image, that the performer spans at most
FOLLOW_SECONDS = 0.6  # the camera follows a walk, but not each step or sway
MEASURED_FRAMES = 120  # meshes are costly, so a long take is framed from this many
UP = np.array([0.0, 0.0, 1.0])


def orbit_cameras(
    capture: "AnyCapture", size: tuple[int, int], frames: range | None = None
) -> list[tuple[int, Camera]]:
    """One full turn from the sensor's side, as (frame, camera in the recording's world), at `size` (width, height).

    There is a view for each of `frames`, by default the whole take; a short take repeats each frame equally often.
    """
    frames = range(len(capture.take)) if frames is None else frames
    repeats = -(-MIN_VIEWS // len(frames))
    shown = np.repeat(frames, repeats)
    measured = np.unique(np.linspace(0, len(shown) - 1, MEASURED_FRAMES).round().astype(int))
    outlines = {frame: _outline(capture, frame) for frame in map(int, np.unique(shown[measured]))}
    points = np.array([outlines[shown[view]] for view in measured])  # [M, N, 3] on the stage

    middles = (points.min(axis=1) + points.max(axis=1)) / 2
    targets = np.column_stack([np.interp(np.arange(len(shown)), measured, middle) for middle in middles.T])
    targets = gaussian_filter1d(targets, FOLLOW_SECONDS * capture.take.fps * repeats, axis=0, mode="nearest")
    targets[:, 2] = (points[..., 2].min() + points[..., 2].max()) / 2

    azimuths = 2 * np.pi * np.arange(len(shown)) / len(shown)
    outwards = np.column_stack([np.sin(azimuths), -np.cos(azimuths), np.full(len(shown), np.tan(ELEVATION))])
    outwards *= np.cos(ELEVATION)
    focal = min(size) / 2 / np.tan(FIELD_OF_VIEW / 2)
    reach = FILL * np.array(size) / 2 / focal  # the tangents of the largest angles allowed, across and down
    distance = 0.0
    for view, outline in zip(measured, points, strict=True):
        local = (outline - targets[view]) @ look_at(outwards[view], np.zeros(3), UP)[:3, :3]
        distance = max(distance, (np.abs(local[:, :2]) / reach - local[:, 2:]).max())

    K = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
    world_from_stage = np.linalg.inv(capture.stage_from_world)
    return [
        (int(frame), Camera(*size, K, world_from_stage @ look_at(target + distance * outward, target, UP)))
        for frame, target, outward in zip(shown, targets, outwards, strict=True)
    ]


def _outline(capture: "AnyCapture", frame: int) -> np.ndarray:
    """The performer's farthest points [26, 3] on the stage, towards a cube's faces, edges and corners."""
    vertices = transform(capture.stage_from_world, capture.points(frame))
    directions = np.delete(np.indices((3, 3, 3), vertices.dtype).reshape(3, -1).T - 1, 13, axis=0)
    return vertices[(directions @ vertices.T).argmax(axis=1)].astype(np.float64)
