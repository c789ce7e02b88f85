"""Choosing the calibration image that is most like the target (section 3.2), and fitting similarities."""

from dataclasses import dataclass

import numpy as np

from ...models.paper import PARTS
from ..camera import Camera, look_at
from ..fusion.selector import HEAD, LIMBS, TORSO
from .pose import head_direction, torso_direction

LIMB_GROUPS = [list(PARTS[f"{side} lower {limb}"]) for limb in ("arm", "leg") for side in ("left", "right")]
BODY = list(PARTS["body"])
SIGMA = 2.0  # per metre, so that a limb a third of a metre out of place scores a half


@dataclass(frozen=True)
class Posture:
    """The keypoints as one camera has them. Several may be stacked along a first axis."""

    pixels: np.ndarray  # [..., 17, 2]
    pixel: np.ndarray  # [...], metres at the performer
    facing: np.ndarray  # [..., 2, 3]: unit vectors forward from the head and the torso, in the view's axes

    def __getitem__(self, index: int | np.ndarray) -> "Posture":
        return Posture(self.pixels[index], self.pixel[index], self.facing[index])

    def moved(self, corner: np.ndarray, scale: float) -> "Posture":
        """In the image that starts at the pixel `corner` [2] of this one, resized by `scale`."""
        return Posture((self.pixels - corner + 0.5) * scale - 0.5, self.pixel / scale, self.facing)


def stacked(postures: list[Posture]) -> Posture:
    return Posture(*(np.array(each, np.float32) for each in zip(*((p.pixels, p.pixel, p.facing) for p in postures))))


def posture(points: np.ndarray, camera: Camera, pixel: float, up: np.ndarray) -> Posture:
    """Of world keypoints [17, 3]. The view's axes are an upright camera's, aimed at the performer from this one."""
    ray = camera.world_from_camera[:3, 2] if camera.orthographic else points[BODY].mean(axis=0) - camera.position
    axes = look_at(np.zeros(3), ray, up + 1e-6 * camera.world_from_camera[:3, 0])[:3, :3]
    facing = np.array([head_direction(points), torso_direction(points)])
    return Posture(camera.project(points)[:, :2], np.array(pixel), facing @ axes)


def as_complex(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., 0] + 1j * pixels[..., 1]


def fit_similarity(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Equation 6 for complex points [..., K]: the turn and shift [..., 1] that bring `source` nearest `target`.

    Source points that coincide are only shifted.
    """
    (start, spread), (end, reach) = (
        (middle := points.mean(axis=-1, keepdims=True), points - middle) for points in (source, target)
    )
    turn = ((spread.conj() * reach).sum(-1, keepdims=True) + 1e-6) / ((abs(spread) ** 2).sum(-1, keepdims=True) + 1e-6)
    return turn, end - turn * start


def limb_scores(bank: Posture, target: Posture) -> np.ndarray:
    """[N, 4], equation 7. Two points would fit exactly, so each limb is aligned together with the body's four."""
    groups = [limb + BODY for limb in LIMB_GROUPS]
    theirs, ours = as_complex(bank.pixels)[:, groups], as_complex(target.pixels)[groups]
    turn, shift = fit_similarity(theirs, ours)
    return np.exp(-SIGMA * target.pixel * np.linalg.norm((ours - turn * theirs - shift)[..., :2], axis=-1))


def scores(bank: Posture, target: Posture) -> np.ndarray:
    """[N], equation 5."""
    return (bank.facing * target.facing).sum(axis=2) @ [HEAD, TORSO] + LIMBS * limb_scores(bank, target).sum(axis=1)


def select(bank: Posture, target: Posture) -> int:
    return int(scores(bank, target).argmax())
