"""A shape model: a skinned mesh, the poses that it has seen, and what it learnt from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..motion.humanoid import Humanoid, understand
from ..motion.motion import Motion
from .corrections import Corrections, Latents
from .meshes import Look
from .network import LATENT
from .rigging import Skin

CHUNK = 32  # frames that are decoded together
UNITS = np.array([1, 0.1, 0.0254, 0.01, 0.001])  # metres: those that meshes come in
HEIGHTS = 0.3, 5.0  # a mesh of a size between these is taken to be in metres


@dataclass(frozen=True)
class Clip:
    """A motion on a model's own skeleton, with each frame's place in its latent space."""

    motion: Motion
    latents: Latents

    def __len__(self) -> int:
        return len(self.motion)

    def __getitem__(self, frames: slice | np.ndarray) -> "Clip":
        return Clip(self.motion[frames], Latents(self.latents.codes[frames], self.latents.trust[frames]))


@dataclass(frozen=True)
class ShapeModel:
    """In the axes and units of the meshes that it was trained on."""

    skin: Skin
    faces: np.ndarray  # [F, 3] int32
    look: Look
    poses: Motion  # its skeleton, and a varied choice of its training frames
    stance: Motion  # poses in which it stands, which show its floor, its soles and its hinges
    up: np.ndarray  # [3]
    corrections: Corrections | None

    @cached_property
    def humanoid(self) -> Humanoid:
        return understand(self.stance, "The model's skeleton", up=self.up)

    @property
    def metres(self) -> float:
        """What one of its units probably is."""
        size = self.skin.size()
        return 1.0 if HEIGHTS[0] < size < HEIGHTS[1] else float(UNITS[np.abs(np.log(UNITS * size / 1.75)).argmin()])

    def clip(self, motion: Motion) -> Clip:
        """Encode a motion of its own skeleton."""
        if self.corrections is None:
            return Clip(motion, Latents(np.zeros((len(motion), LATENT)), np.zeros((len(motion), 1))))
        return Clip(motion, self.corrections.encode(motion, self.poses))

    def offsets(self, clip: Clip) -> np.ndarray:
        """The corrections [T, V, 3] to the mesh at rest."""
        if self.corrections is None:
            return np.zeros((len(clip), *self.skin.rest.shape), np.float32)
        return self.corrections.decode(clip.latents, len(self.skin.rest))

    def frames(self, clip: Clip) -> Iterator[np.ndarray]:
        """Each frame's vertices [V, 3] float32, a few at a time, so that a long clip is never in memory whole."""
        for start in range(0, len(clip), CHUNK):
            part = clip[start : start + CHUNK]
            for offsets, posed_from_rest in zip(
                self.offsets(part), self.skin.posed_from_rest(part.motion), strict=True
            ):
                yield self.skin.binding.skin(self.skin.rest + offsets, posed_from_rest)

    def vertices(self, clip: Clip) -> np.ndarray:
        """[T, V, 3] float32"""
        return np.fromiter(self.frames(clip), (np.float32, self.skin.rest.shape), len(clip))
