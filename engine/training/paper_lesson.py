"""Training the paper's warper and blender end to end, by its equations 8 and 9."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss, softplus

from ...models.paper import Discriminator, Generator, Inputs, Warp
from .config import Config
from .losses import VGG_BLOCKS, Perceptual, over
from .paper_shards import PaperCrops

EXAMINED, EXAMINED_SIZE = 24, 256  # validation crops, and their pixels
FIRST_BLOCK = {"warp": 1, "blend": 0}  # of VGG's, counted from 0: a calibration image lacks the finest detail


def mask_losses(warp: Warp, inputs: Inputs, true: Tensor) -> dict[str, Tensor]:
    """The background is predicted in the calibration image, so it is compared with that image's matte."""
    return {
        "warp_bg": l1_loss(warp.masks[:, -1], 1 - inputs.calibration[:, 3]),
        "warp_fg": l1_loss(warp.part_silhouette, true[:, 3:]),
        "warp_fgref": l1_loss(warp.image[:, 3], true[:, 3]),
    }


def reconstruction_losses(pictures: dict[str, Tensor], true: Tensor, perceptual: Perceptual) -> dict[str, Tensor]:
    """The L2 distance between VGG's features, as a root mean square, averaged over its blocks."""
    blocks = [block.float() for block in perceptual.features(torch.cat(list(pictures.values())))]
    errors = [block.unflatten(0, (len(pictures), -1)) - goal for block, goal in zip(blocks, perceptual.features(true))]
    distances = torch.stack([(error.flatten(1).square().mean(dim=1) + 1e-8).sqrt() for error in errors], dim=1)
    return {f"{name}_rec": row[FIRST_BLOCK[name] :].mean() for name, row in zip(pictures, distances, strict=True)}


def gan_losses(critic: nn.Module, drawn: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """The generator's, -log D(drawn), and the discriminator's, -log D(true) - log(1 - D(drawn))."""
    real, fake = critic(torch.cat([true, drawn.detach()])).chunk(2)
    return softplus(-critic(drawn)).mean(), (softplus(-real) + softplus(fake)).mean()


class PaperLesson:
    def __init__(
        self, training: list[Path], validation: list[Path], vgg: Path, config: Config, device: torch.device
    ) -> None:
        self.network, self._config = Generator(config.design), config
        judged = ["warp", "blend"] if config.design.calibration else ["blend"]
        size = config.crop, config.crop
        self.critics = nn.ModuleDict({name: Discriminator(size, config.design.width) for name in judged})
        self._training, self._validation = (PaperCrops(shards, config, device) for shards in (training, validation))
        self._perceptual = Perceptual(vgg, len(VGG_BLOCKS)).to(device)

    def losses(self, step: int, rng: np.random.Generator) -> tuple[dict[str, Tensor], Tensor | None]:
        """Pictures are compared over a random backdrop, so that colour and alpha are right on any set."""
        config = self._config
        # In a small crop, the deep layers always see its border, as they never do in a whole picture.
        side = 2 if config.large_crops and step % config.perceptual_every % 2 else 1
        inputs, true = self._training.batch(max(config.batch // side**2, 1), side * config.crop, rng)
        output, warp = self.network(inputs)
        backdrop = true.new_tensor(rng.uniform(0.2, 0.8, (len(true), 3, 1, 1)))
        pictures, goal = {"blend": over(output, backdrop)}, over(true, backdrop)
        terms = {"blend_alpha": l1_loss(output[:, 3], true[:, 3])}
        if warp:
            pictures["warp"] = over(warp.image, backdrop)
            terms |= mask_losses(warp, inputs, true)
        terms |= {f"{name}_l1": l1_loss(picture, goal) for name, picture in pictures.items()}
        if step % config.perceptual_every:
            return terms, None

        few = {name: picture[: config.perceptual_crops] for name, picture in pictures.items()}
        terms |= reconstruction_losses(few, goal[: config.perceptual_crops], self._perceptual)
        judged = {name: gan_losses(self.critics[name], picture, goal) for name, picture in pictures.items()}
        terms |= {f"{name}_gan": pair[0] for name, pair in judged.items()}
        return terms, torch.stack([pair[1] for pair in judged.values()]).sum()

    def examine(self) -> dict[str, Tensor]:
        rng, crops = np.random.default_rng(0), []
        for _ in range(EXAMINED):
            inputs, true = self._validation.batch(1, EXAMINED_SIZE, rng)
            output, warp = self.network(inputs)
            crops.append(
                {"cloud": inputs.cloud} | ({"warp": warp.image} if warp else {}) | {"output": output, "truth": true}
            )
        return {name: torch.cat([crop[name] for crop in crops]) for name in crops[0]}
