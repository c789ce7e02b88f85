"""Training data on disk: pairs of consecutive views, each as its layers followed by the true RGBA, in 8 bits."""

from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from torch import Tensor

from ...models.blender import CHANNELS, CLOUD, EDGE

CROP = 96  # pixels
# Stored value = (value - LOW) * STEPS: colours and alpha keep their 8 bits, and the signed channels hold 0 exactly.
_SIGNED = (np.arange(CHANNELS + 4) >= CLOUD.stop) & (np.arange(CHANNELS + 4) < CHANNELS)
LOW, STEPS = np.where(_SIGNED, -1, 0).astype(np.float32), np.where(_SIGNED, 127, 255).astype(np.float32)


def quantize(views: np.ndarray) -> np.ndarray:
    """[2, H, W, CHANNELS + 4] floats to bytes, padded to hold a crop."""
    padding = [(0, 0), *((0, max(CROP - side, 0)) for side in views.shape[1:3]), (0, 0)]
    return np.pad(((views - LOW) * STEPS).round().clip(0, 255).astype(np.uint8), padding, "edge")


def write_shard(path: Path, pairs: list[np.ndarray]) -> None:
    save_file({str(index): pair for index, pair in enumerate(pairs)}, path)


class Crops:
    """Random crops that hold some of the performer. The shards are mapped, not loaded."""

    def __init__(self, shards: list[Path]) -> None:
        files = [safe_open(shard, "pt") for shard in shards]
        self._pairs = [file.get_tensor(name) for file in files for name in sorted(file.keys())]
        self._centres = [8 * torch.nonzero(pair[0, ::8, ::8, EDGE] > 0).numpy() for pair in self._pairs]
        self._usable = [index for index, centres in enumerate(self._centres) if len(centres)]

    def batch(self, pairs: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Layers [2 x pairs, CHANNELS, CROP, CROP] and truth [2 x pairs, 4, CROP, CROP], pair by pair."""
        crops = []
        for index in rng.choice(self._usable, pairs):
            pair, centres = self._pairs[index], self._centres[index]
            corner = centres[rng.integers(len(centres))] - rng.integers(CROP // 4, 3 * CROP // 4, 2)
            top, left = corner.clip(0, np.array(pair.shape[1:3]) - CROP)
            crop = pair[:, top : top + CROP, left : left + CROP]
            crops.append(crop.flip(2) if rng.random() < 0.5 else crop)
        values = (torch.cat(crops) / torch.from_numpy(STEPS) + torch.from_numpy(LOW)).permute(0, 3, 1, 2)
        shuffled = torch.from_numpy(rng.permutation(3))  # no hue is special
        order = torch.cat([*(shuffled + first for first in (0, 3, 6)), torch.arange(CLOUD.stop, CHANNELS)])
        layers = values[:, order].contiguous(memory_format=torch.channels_last)
        return layers, torch.cat([values[:, CHANNELS + shuffled], values[:, -1:]], dim=1)
