"""The variational encoder-decoder: one small network for each part of the body, side by side.

It uses only operators that NumPy and torch share, so that it is trained in torch and runs without it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

LATENT = 128  # dimensions, shared evenly among the parts

Array = Any  # NumPy's or torch's


@dataclass(frozen=True)
class Block:
    """One hidden layer beside a linear map. The last row of each matrix is its bias."""

    inner: np.ndarray  # [P, I + 1, H]
    outer: np.ndarray  # [P, H + 1, O]
    skip: np.ndarray  # [P, I, O]

    def __call__(self, values: Array) -> Array:
        """[P, T, I] to [P, T, O]."""
        hidden = values @ self.inner[:, :-1] + self.inner[:, -1:]
        hidden = (hidden + (hidden * hidden + 1) ** 0.5 - 1) / 2  # a smooth rectifier, so that no pose pops
        return hidden @ self.outer[:, :-1] + self.outer[:, -1:] + values @ self.skip


@dataclass(frozen=True)
class Network:
    encoder: Block
    decoder: Block

    def encode(self, features: Array) -> tuple[Array, Array]:
        """Poses [P, T, I] to their codes' means and log variances, each [P, T, LATENT / P]."""
        both = self.encoder(features)
        width = both.shape[2] // 2
        return both[..., :width], both[..., width:]
