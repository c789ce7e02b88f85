"""Training data on disk: pairs of consecutive views, each as its layers followed by the true RGBA, in 8 bits."""

from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from torch import Tensor

from ...models.blender import CHANNELS, CLOUD, EDGE

# Stored value = (value - LOW) * STEPS: colours and alpha keep their 8 bits, and the signed channels hold 0 exactly.
_SIGNED = (np.arange(CHANNELS + 4) >= CLOUD.stop) & (np.arange(CHANNELS + 4) < CHANNELS)
LOW, STEPS = np.where(_SIGNED, -1, 0).astype(np.float32), np.where(_SIGNED, 127, 255).astype(np.float32)


def quantize(views: np.ndarray) -> np.ndarray:
    """[2, H, W, CHANNELS + 4] floats to bytes."""
    return ((views - LOW) * STEPS).round().clip(0, 255).astype(np.uint8)


def write_shard(path: Path, pairs: list[np.ndarray]) -> None:
    save_file({str(index): pair for index, pair in enumerate(pairs)}, path)


class Crops:
    """Random crops that hold some of the performer. The shards are mapped, not loaded."""

    def __init__(self, shards: list[Path], device: torch.device | None = None) -> None:
        self._steps, self._low = torch.tensor(STEPS, device=device), torch.tensor(LOW, device=device)
        files = [safe_open(shard, "pt") for shard in shards]
        self._pairs = [file.get_tensor(name) for file in files for name in sorted(file.keys())]
        self._centres = [8 * torch.nonzero(pair[0, ::8, ::8, EDGE] > 0).numpy() for pair in self._pairs]
        self._usable = [index for index, centres in enumerate(self._centres) if len(centres)]

    def batch(self, pairs: int, size: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Layers [2 x pairs, CHANNELS, size, size] and truth [2 x pairs, 4, size, size], pair by pair."""
        crops = []
        for index in rng.choice(self._usable, pairs):
            pair, centres = self._pairs[index], self._centres[index]
            corner = centres[rng.integers(len(centres))] - rng.integers(size // 4, 3 * size // 4, 2)
            spare = np.array(pair.shape[1:3]) - size
            top, left = corner.clip(0, spare.clip(0))
            crop = pair[:, top : top + size, left : left + size]
            if spare.min() < 0:
                crop = torch.from_numpy(np.pad(crop, [(0, 0), *((0, gap) for gap in (-spare).clip(0)), (0, 0)], "edge"))
            crops.append(crop.flip(2) if rng.random() < 0.5 else crop)
        values = (torch.cat(crops).to(self._low.device) / self._steps + self._low).permute(0, 3, 1, 2)
        shuffled = torch.from_numpy(rng.permutation(3))  # no hue is special
        order = torch.cat([*(shuffled + first for first in (0, 3, 6)), torch.arange(CLOUD.stop, CHANNELS)])
        layers = values[:, order].contiguous(memory_format=torch.channels_last)
        return layers, torch.cat([values[:, CHANNELS + shuffled], values[:, -1:]], dim=1)
