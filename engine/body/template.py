"""The body template: an average person, and the ways in which clothed people differ from it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..geometry.skinning import Binding
from .rig import Rig
from .skeleton import ANGLES, NAMES, Skeleton

TEMPLATE_FILE = Path(__file__).parents[2] / "models/body.npz"
SPACING = 0.018  # metres between its points
CLOTHES = 0.003  # metres by which the average clothed surface lies outside the skin


@dataclass(frozen=True)
class Template:
    """A shape [S] is in standard deviations: first the body's modes, then smooth inflations for clothes and hair."""

    mean: Rig
    point_modes: np.ndarray  # [N + K, 3, S]
    joint_modes: np.ndarray  # [J, 3, S]
    hands: np.ndarray  # [H, 6]: points on the mean body's hands, 4 mm apart, with their normals

    def rig(self, shape: np.ndarray) -> Rig:
        mean = self.mean
        skeleton = Skeleton(mean.skeleton.joints + self.joint_modes @ shape, mean.skeleton.axes)
        points = mean.points + self.point_modes @ shape.astype(np.float32)
        return Rig(skeleton, mean.rest_angles, points, mean.normals, mean.faces, mean.binding, mean.spacing)


@cache
def load_template() -> Template:
    with np.load(TEMPLATE_FILE) as stored:
        normals, count = stored["normals"], len(stored["weights"])
        points, joints = np.split(stored["mean"], [count])
        points[: len(normals)] += CLOTHES * normals
        clothing = np.zeros((count + len(NAMES), 3, len(stored["clothing_modes"])), np.float32)
        clothing[: len(normals)] = normals[..., None] * stored["clothing_modes"].T[:, None]
        modes = np.concatenate([stored["body_modes"].transpose(1, 2, 0), clothing], axis=2)
        skeleton = Skeleton(joints.astype(float), stored["axes"])
        binding = Binding.strongest(stored["weights"].astype(np.float32))
        mean = Rig(skeleton, np.zeros(ANGLES), points, normals, stored["faces"], binding, SPACING)
        hands = stored["hands"].astype(np.float32)
    return Template(mean, np.ascontiguousarray(modes[:count]), modes[count:].astype(float), hands)
