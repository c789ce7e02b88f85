"""The camera type, shared by the engine and the add-on."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np


def transform(a_from_b: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points [..., 3] in frame b to frame a, by an affine [4, 4]; the result keeps the points' precision."""
    matrix = a_from_b.astype(points.dtype)
    return points @ matrix[:3, :3].T + matrix[:3, 3]


@dataclass(frozen=True)
class Camera:
    """A pinhole or orthographic camera in OpenCV axes (x right, y down, z forward), pixel centres at whole numbers.

    `world_from_camera` may be any invertible affine, which is how a scaled or mirrored performer is seen.
    An orthographic camera's focal lengths are in pixels per unit, and its projection does not divide by z.
    """

    width: int
    height: int
    K: np.ndarray  # [3, 3]
    world_from_camera: np.ndarray = field(default_factory=lambda: np.eye(4))  # [4, 4]
    orthographic: bool = False
    near: float = 0.01  # clip distances along z, in the camera's units
    far: float = 1e6

    @property
    def camera_from_world(self) -> np.ndarray:
        return np.linalg.inv(self.world_from_camera)

    @property
    def position(self) -> np.ndarray:
        return self.world_from_camera[:3, 3]

    @cached_property
    def image_from_world(self) -> np.ndarray:
        """[4, 4], to (column, row, depth). For a pinhole, the first two are still to be divided by the depth."""
        image_from_camera = np.eye(4)
        image_from_camera[:3, :3] = self.K
        if self.orthographic:
            image_from_camera[:2, 2], image_from_camera[:2, 3] = 0, self.K[:2, 2]
        return image_from_camera @ self.camera_from_world

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points [..., 3] to (column, row, depth) [..., 3]. Meaningless where the depth is not positive."""
        projected = transform(self.image_from_world, points)
        if not self.orthographic:
            projected[..., :2] /= np.maximum(projected[..., 2:], 1e-6)
        return projected

    def unproject(self, columns: np.ndarray, rows: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Pixels and their depths, each [...], to world points [..., 3] in float32."""
        spread = 1 if self.orthographic else depth
        y = (rows - self.K[1, 2]) / self.K[1, 1]
        x = (columns - self.K[0, 2] - self.K[0, 1] * y) / self.K[0, 0]
        local = np.stack(np.broadcast_arrays(x * spread, y * spread, depth), axis=-1, dtype=np.float32)
        return transform(self.world_from_camera, local)

    def window(self, left: int, top: int, width: int, height: int, scale: float = 1) -> "Camera":
        """The camera that sees a rectangle of this one's image, resized by `scale`."""
        shift = (scale - 1) / 2
        window_from_image = np.array([[scale, 0, shift - scale * left], [0, scale, shift - scale * top], [0, 0, 1]])
        size = round(width * scale), round(height * scale)
        return Camera(*size, window_from_image @ self.K, self.world_from_camera, self.orthographic, self.near, self.far)


def look_at(position: np.ndarray, target: np.ndarray, up: np.ndarray) -> np.ndarray:
    """world_from_camera [4, 4] of an upright camera. Undefined when it looks along `up`."""
    forward = (target - position) / np.linalg.norm(target - position)
    right = np.cross(forward, up)
    right /= np.linalg.norm(right)
    world_from_camera = np.eye(4)
    world_from_camera[:3] = np.column_stack([right, np.cross(forward, right), forward, position])
    return world_from_camera
