"""Training the default method's blender."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...models.blender import Blender, blend_by_rule
from .config import Config
from .losses import Perceptual, losses
from .shards import Crops

EXAMINED = 32  # pairs


class SurfaceLesson:
    critics = None

    def __init__(
        self, training: list[Path], validation: list[Path], vgg: Path, config: Config, device: torch.device
    ) -> None:
        self.network = Blender()
        torch.nn.init.zeros_(self.network.unet.head.weight)  # so that training starts from the fixed rule
        self._training, self._validation = Crops(training, device), Crops(validation, device)
        self._perceptual, self._config = Perceptual(vgg).to(device), config

    def losses(self, step: int, rng: np.random.Generator) -> tuple[dict[str, Tensor], None]:
        config = self._config
        layers, true = self._training.batch(config.batch, config.crop, rng)
        backdrop = true.new_tensor(rng.uniform(0.2, 0.8, (config.batch, 3, 1, 1)).repeat(2, axis=0))
        return losses(self.network(layers), true, backdrop, self._perceptual, config.perceptual_crops), None

    def examine(self) -> dict[str, Tensor]:
        batch = self._validation.batch(EXAMINED, self._config.crop, np.random.default_rng(0))
        layers, true = (each[::2] for each in batch)
        return {"rule": blend_by_rule(layers), "output": self.network(layers), "truth": true}
