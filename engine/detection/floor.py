"""The floor and the up direction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..geometry.mesh import unit
from ..recordings.recording import Frame
from .keypoints import NAMES, Keypoints

ON_PLANE = 0.02  # metres
MAX_TILT = np.radians(30)  # between the floor's normal and a standing performer
MAX_GRAVITY_TILT = np.radians(5)  # or the up direction that the recording stores
MIN_AREA = 0.25  # square metres of floor in view, as the sensor faces them; less is a shoe or a shelf
WALL_AREA = 0.8  # square metres; more than a person has
RAISED_FOOT = 0.1  # metres above the other foot at which one bears little weight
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
    points, areas = (np.concatenate(parts) for parts in zip(*map(_sparse_points, frames), strict=True))
    areas, foot = areas / len(frames), _low_sole(people, up)

    def underfoot(normals: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        foot_height = ((foot - anchors) * normals).sum(axis=1) * np.sign(normals @ up)
        level = np.abs(normals @ up) > np.cos(MAX_TILT if gravity_up is None else MAX_GRAVITY_TILT)
        return level & (foot_height > -0.25) & (foot_height < 0.5)

    near = (np.linalg.norm(points - foot, axis=1) < 2.5) & ((points - foot) @ up < 0.5)
    if plane := _largest_plane(points[near], areas[near], underfoot, MIN_AREA):
        normal = plane[0] * np.sign(plane[0] @ up)
        return Floor(normal, float(plane[1] @ normal), seen=True)

    # A wall is a better plumb line than a person is.
    wall = _largest_plane(points, areas, lambda normals, _: np.abs(normals @ up) < np.sin(MAX_TILT), WALL_AREA)
    if wall and gravity_up is None:
        up = unit(up - (up @ wall[0]) * wall[0])
    return Floor(up, float(_low_sole(people, up) @ up), seen=False)


def _largest_plane(
    points: np.ndarray, areas: np.ndarray, allowed: Callable[[np.ndarray, np.ndarray], np.ndarray], least_area: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Its normal and its centre, by RANSAC. `allowed` sifts candidates' normals [M, 3] and points [M, 3]."""
    if len(points) < 50:
        return None
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, 600))]
    normals = unit(np.cross(b - a, c - a))
    kept = allowed(normals, a) & normals.any(axis=1)
    inliers = np.abs(normals[kept] @ points.T - (a * normals)[kept].sum(axis=1, keepdims=True)) < ON_PLANE
    if not (inliers @ areas > least_area).any():
        return None
    best = inliers[np.argmax(inliers @ areas)]
    for _ in range(2):
        centre, normal = points[best].mean(axis=0, dtype=float), np.linalg.eigh(np.cov(points[best].T))[1][:, 0]
        best = np.abs((points - centre) @ normal) < ON_PLANE
    return normal, centre


def _low_sole(people: list[Keypoints], up: np.ndarray) -> np.ndarray:
    """One of the lower soles: the performer may be jumping in some frames."""
    soles = np.array([_sole(person, up) for person in people])
    return soles[np.argsort(soles @ up)[len(soles) // 4]]


def _feet_in_view(person: Keypoints) -> bool:
    return bool(person.measured[FEET].any())


def _body_up(person: Keypoints) -> np.ndarray:
    """From the feet that bear the weight to the shoulders, or along the spine."""
    shoulders, spine = person.middle("shoulder"), unit(person.middle("shoulder") - person.middle("hip"))
    if not _feet_in_view(person):
        return spine
    ankles = person.points[[NAMES.index("left_ankle"), NAMES.index("right_ankle")]]
    return unit(shoulders - softmax(-ankles @ spine / RAISED_FOOT) @ ankles)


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
