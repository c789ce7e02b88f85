"""The training loop. It needs only torch, NumPy and safetensors, and shards."""

from pathlib import Path
from typing import cast

import numpy as np
import torch
from safetensors.torch import save_file

from ...models.blender import WEIGHTS_VERSION, Blender, read_weights
from ..files import atomic
from ..progress import Progress
from .losses import WEIGHTS, Perceptual, losses
from .shards import Crops

PAIRS = 5  # in a batch
LEARNING_RATE, WARM_UP = 3e-3, 200  # at its peak, and the steps to reach it
CHECKPOINT_STEPS = 500


def train(shards: list[Path], vgg: Path, checkpoint: Path, steps: int, seed: int, progress: Progress) -> Blender:
    """Carries on from `checkpoint` if there is one."""
    torch.manual_seed(seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    blender, perceptual, crops = Blender(), Perceptual(vgg).to(device), Crops(shards)
    torch.nn.init.zeros_(blender.unet.head.weight)  # so that training starts from the fixed rule
    first = 0
    if checkpoint.exists():
        saved = read_weights(checkpoint)
        first = int(saved.pop("step"))
        blender.load_state_dict(saved)
    blender.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # Muon takes matrices, so it gets each inner convolution as one that shares its memory.
    weights = dict(blender.named_parameters())
    inner = [weights.pop(name) for name in list(weights) if name.endswith("weight") and "head" not in name]
    matrices = [_matrix(weight.detach()) for weight in inner]
    optimizers = (
        torch.optim.AdamW(weights.values(), weight_decay=0.02, fused=True),
        torch.optim.Muon(matrices, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
    )

    for step in range(first, steps):
        progress("Training the blender", step, steps)
        rng = np.random.default_rng([seed, step])
        rate = LEARNING_RATE * min((step - first + 1) / WARM_UP, 1 - step / steps)
        layers, true = (batch.to(device) for batch in crops.batch(PAIRS, rng))
        backdrop = torch.tensor(rng.uniform(0.2, 0.8, (PAIRS, 3, 1, 1)).repeat(2, axis=0), dtype=torch.float32)
        with torch.autocast(device, torch.bfloat16):
            terms = losses(blender(layers), true, backdrop.to(device), perceptual)
        blender.zero_grad()
        torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(blender.parameters(), 0.5)
        for matrix, weight in zip(matrices, inner, strict=True):
            matrix.grad = _matrix(cast(torch.Tensor, weight.grad))
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        if (step + 1) % CHECKPOINT_STEPS == 0:
            write_weights(checkpoint, blender.state_dict() | {"step": torch.tensor(step + 1)})
    progress("Training the blender", steps, steps)
    return blender


def _matrix(kernel: torch.Tensor) -> torch.Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


def write_weights(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    with atomic(path) as scratch:
        save_file(
            {name: tensor.contiguous().cpu() for name, tensor in tensors.items()}, scratch, {"version": WEIGHTS_VERSION}
        )
