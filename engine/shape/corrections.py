"""What the network adds to a mesh at rest, before it is skinned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from ..motion.editing import ease
from ..motion.motion import Motion
from .network import LATENT, Network

FADE = 0.7, 1.8  # the distance from every known pose, in their own spreads, over which a part's corrections fade out


@dataclass(frozen=True)
class Latents:
    codes: np.ndarray  # [T, LATENT]
    trust: np.ndarray  # [T, P], 1 near the training data; at 0, with a code of 0, a part is plainly skinned


@dataclass(frozen=True)
class Corrections:
    """The body is in P overlapping parts, each with a share of the latent space and K shapes of its own."""

    direct: bool  # the paper's form: joint positions in, one part, and nothing fades
    centre: np.ndarray  # [I], of the pose features
    attention: np.ndarray  # [P, I], how much each feature counts for each part
    network: Network
    liveliness: np.ndarray  # [LATENT], the spread of the training frames' codes
    starts: np.ndarray  # [P + 1], where each part begins in `members`
    members: np.ndarray  # [M] int32, vertices
    shapes: np.ndarray  # [K, M, 3] int8
    steps: np.ndarray  # [P, K] float32, the length that 1 in `shapes` is, for an output of 1

    def encode(self, motion: Motion, known: Motion) -> Latents:
        features, familiar = (self.features(each) for each in (motion, known))
        gaps = np.array([cdist(*pair).min(axis=1) for pair in zip(features, familiar, strict=True)])
        trust = np.ones_like(gaps) if self.direct else ease(np.interp(gaps, FADE, [1, 0]))
        codes = trust[..., None] * self.network.encode(features)[0]
        return Latents(codes.swapaxes(0, 1).reshape(-1, LATENT), trust.T)

    def decode(self, latents: Latents, vertices: int) -> np.ndarray:
        """Offsets [T, V, 3] float32."""
        codes = latents.codes.reshape(*latents.trust.shape, -1).swapaxes(0, 1)
        amounts = self.network.decoder(codes) - (1 - latents.trust.T[..., None]) * self.network.decoder(
            0 * codes[:, :1]
        )
        offsets = np.zeros((vertices, 3, len(latents.codes)), np.float32)
        for part, amount in enumerate((amounts * self.steps[:, None]).astype(np.float32)):
            span = slice(*self.starts[part : part + 2])
            moved = self._shapes[:, span].reshape(len(self.shapes), -1).T @ amount.T
            offsets[self.members[span]] += moved.reshape(-1, 3, len(amount))
        return np.ascontiguousarray(offsets.transpose(2, 0, 1))

    def features(self, motion: Motion) -> np.ndarray:
        """[P, T, I]"""
        return (pose_features(motion, self.direct) - self.centre) * self.attention[:, None]

    @cached_property
    def _shapes(self) -> np.ndarray:
        return self.shapes.astype(np.float32)


def pose_features(motion: Motion, direct: bool) -> np.ndarray:
    """[T, I], the same wherever the body stands and faces: the joints' positions, or two axes of their turns."""
    if direct:
        world = motion.world_from_joints()
        return (np.linalg.inv(world[:, :1]) @ world)[..., :3, 3].reshape(len(motion), -1)
    return (motion.parent_from_joints()[..., :2] * (motion.parents >= 0)[:, None, None]).reshape(len(motion), -1)
