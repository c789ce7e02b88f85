"""The training loop of both methods."""

from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from ..errors import VCapError
from ..evaluation.case import BACKDROP
from ..evaluation.metrics import psnr
from ..files import atomic
from ..progress import Progress
from ..rendering.device import has_bfloat16
from .cluster import Cluster
from .config import Config
from .losses import over
from .optimizer import Optimizer, under

STAGE = "Training"
CHECKPOINT, CHECKPOINT_VERSION = "checkpoint.safetensors", "1"
CURVE_STEPS = 50  # averaged in each point of a curve
PICTURED = 8  # validation crops


class Lesson(Protocol):
    """A method's networks, data and losses."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def critics(self) -> nn.Module | None:
        """The discriminators."""

    def losses(self, step: int, rng: np.random.Generator) -> tuple[dict[str, Tensor], Tensor | None]:
        """On a random batch: the network's terms, under the config's names, and the critics' loss if they have one."""

    def examine(self) -> dict[str, Tensor]:
        """The same validation crops each time, as RGBA [B, 4, H, W] by stage. The last is the truth."""


def train(lesson: Lesson, config: Config, folder: Path, cluster: Cluster, progress: Progress) -> dict[str, float]:
    """Carries on from the checkpoint in `folder`, which also gets the curves. Gives each stage's validation PSNR."""
    optimizers = {}
    for name, rate in ("network", config.learning_rate), ("critics", config.discriminator_rate):
        if network := getattr(lesson, name):
            optimizers[name] = Optimizer(
                network.to(cluster.device, memory_format=torch.channels_last), config, rate, cluster
            )
    first, sums = _resume(folder / CHECKPOINT, optimizers, cluster), defaultdict(list)
    mixed = config.precision == "bfloat16" or (config.precision == "auto" and _has_bfloat16(cluster.device))

    with SummaryWriter(str(folder), purge_step=first + 1) if cluster.leads else nullcontext() as board:
        for step in range(first, config.steps):
            progress(STAGE, step, config.steps)
            with torch.autocast(cluster.device.type, torch.bfloat16, enabled=mixed):
                terms, critics_loss = lesson.losses(step, np.random.default_rng([config.seed, step, cluster.rank]))
            totals = {"network": torch.stack([config.losses[name] * term for name, term in terms.items()]).sum()}
            totals |= {} if critics_loss is None else {"critics": critics_loss}
            if not totals["network"].isfinite():
                raise VCapError(f"Training diverged at step {step}. Lower the learning rate or the losses' weights.")
            for name, total in totals.items():
                optimizers[name].find_gradients(total)
            for name in totals:
                optimizers[name].step(step)
            if board:
                for name, term in (terms | totals).items():
                    sums[name].append(term.item())
                if _due(step, CURVE_STEPS, config):
                    for name in list(sums):
                        board.add_scalar(f"loss/{name}", np.mean(sums.pop(name)), step + 1)
                if _due(step, config.validate_every, config):
                    _draw(board, step + 1, _examined(lesson))
                if _due(step, config.checkpoint_every, config):
                    _save(folder / CHECKPOINT, optimizers, step + 1)
    progress(STAGE, config.steps, config.steps)
    return _scores(_examined(lesson))


def _due(step: int, every: int, config: Config) -> bool:
    return (step + 1) % every == 0 or step + 1 == config.steps


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return has_bfloat16()


def _examined(lesson: Lesson) -> dict[str, np.ndarray]:
    with torch.no_grad():
        stages = lesson.examine().items()
    return {name: over(images.clamp(0, 1), BACKDROP).permute(0, 2, 3, 1).cpu().numpy() for name, images in stages}


def _scores(stages: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: psnr(images, stages["truth"]) for name, images in stages.items() if name != "truth"}


def _draw(board: SummaryWriter, step: int, stages: dict[str, np.ndarray]) -> None:
    for name, score in _scores(stages).items():
        board.add_scalar(f"psnr/{name}", score, step)
    sheet = np.vstack([np.hstack(list(images[:PICTURED])) for images in stages.values()])
    board.add_image(", ".join(stages), sheet, step, dataformats="HWC")
    board.flush()


def _save(path: Path, optimizers: dict[str, Optimizer], done: int) -> None:
    tensors = {
        f"{owner}/{name}": tensor.contiguous().cpu()
        for owner, optimizer in optimizers.items()
        for name, tensor in optimizer.state().items()
    }
    with atomic(path) as scratch:
        save_file(tensors | {"step": torch.tensor(done)}, scratch, {"checkpoint": CHECKPOINT_VERSION})


def _resume(path: Path, optimizers: dict[str, Optimizer], cluster: Cluster) -> int:
    """The number of steps already done."""
    data = cluster.from_leader(path.read_bytes() if cluster.leads and path.exists() else b"")
    if not data:
        return 0
    try:
        tensors = load(data)
        for owner, optimizer in optimizers.items():
            optimizer.restore(under(owner, tensors))
        return int(tensors["step"])
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise VCapError(f"The checkpoint {path} is damaged. Delete it to train from the start.") from error
