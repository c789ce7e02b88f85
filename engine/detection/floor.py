"""The floor and the up direction."""

from dataclasses import dataclass

import numpy as np

from ..geometry.mesh import unit
from ..recordings.recording import Frame
from .keypoints import NAMES, Keypoints

ON_PLANE = 0.02  # metres
MAX_TILT = np.radians(30)  # between the floor's normal and a standing performer
MAX_GRAVITY_TILT = np.radians(5)  # or the up direction that the recording stores
MIN_AREA = 0.25  # square metres of floor in view, as the sensor faces them; less is a shoe or a shelf
LEGS_PER_TORSO = 1.85  # hip height over the distance from hips to shoulders, for feet that were never in view
FEET = [index for index, name in enumerate(NAMES) if name.endswith(("heel", "toe"))]


@dataclass(frozen=True)
class Floor:
    up: np.ndarray  # [3], unit, in the world
    level: float  # up . point, for points on the floor
    seen: bool  # found in the depth, not inferred from the performer

    def height(self, points: np.ndarray) -> np.ndarray:
        return points @ self.up.astype(points.dtype) - self.level


def find_floor(frames: list[Frame], people: list[Keypoints], gravity_up: np.ndarray | None) -> Floor:
    """The largest level plane at the performer's feet, or where the feet say it is when none is in view."""
    up = gravity_up if gravity_up is not None else unit(np.sum([_body_up(person) for person in people], axis=0))
    soles = np.array([_sole(person, up) for person in people])
    points, areas = (np.concatenate(parts) for parts in zip(*map(_sparse_points, frames), strict=True))
    foot = soles[np.argsort(soles @ up)[len(soles) // 4]]
    inferred = Floor(up, float(foot @ up), seen=False)
    near = (np.linalg.norm(points - foot, axis=1) < 2.5) & (inferred.height(points) < 0.5)
    points, areas = points[near], areas[near] / len(frames)
    if len(points) < 50:
        return inferred

    rng = np.random.default_rng(0)
    a, b, c = points[rng.integers(len(points), size=(3, 600))]
    normals = unit(np.cross(b - a, c - a))
    normals *= np.sign(normals @ up)[:, None]
    foot_height = ((foot - a) * normals).sum(axis=1)
    level = normals @ up > np.cos(MAX_TILT if gravity_up is None else MAX_GRAVITY_TILT)
    plausible = level & (foot_height > -0.25) & (foot_height < 0.5)
    if not plausible.any():
        return inferred
    a, normals = a[plausible], normals[plausible]
    inliers = np.abs(normals @ points.T - (a * normals).sum(axis=1, keepdims=True)) < ON_PLANE
    best = inliers[np.argmax(inliers @ areas)]
    if areas[best].sum() < MIN_AREA:
        return inferred
    for _ in range(2):
        centre = points[best].mean(axis=0, dtype=float)
        normal = np.linalg.eigh(np.cov(points[best].T))[1][:, 0]
        best = np.abs((points - centre) @ normal) < ON_PLANE
    normal *= np.sign(normal @ up)
    return Floor(normal, float(centre @ normal), seen=True)


def _feet_in_view(person: Keypoints) -> bool:
    return bool(person.measured[FEET].any())


def _body_up(person: Keypoints) -> np.ndarray:
    return unit(person.middle("shoulder") - person.middle("ankle" if _feet_in_view(person) else "hip"))


def _sole(person: Keypoints, up: np.ndarray) -> np.ndarray:
    if _feet_in_view(person):
        feet = person.points[FEET][person.measured[FEET]]
        return feet[np.argmin(feet @ up)] - 0.02 * up
    return person.middle("hip") - LEGS_PER_TORSO * np.linalg.norm(person.middle("shoulder") - person.middle("hip")) * up


def _sparse_points(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    step = max(frame.depth.shape) // 80 + 1
    rows, columns = (step * index for index in np.nonzero(frame.depth[::step, ::step]))
    depth = frame.depth[rows, columns]
    return frame.camera.unproject(columns, rows, depth), (step * depth / frame.camera.K[0, 0]) ** 2
