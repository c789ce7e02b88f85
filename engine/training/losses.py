"""What the default blender is asked to get right, and the VGG features that both methods compare."""

from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

VGG_BLOCKS = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)  # the layers of conv1 to conv5
IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PATCH = 8  # pixels


class Perceptual(nn.Module):
    """The distance between two images' VGG16 features."""

    def __init__(self, weights: Path, blocks: int = 2) -> None:
        super().__init__()
        self._blocks = VGG_BLOCKS[:blocks]
        with safe_open(weights, "pt") as file:
            for name in (f"{layer}.{kind}" for block in self._blocks for layer in block for kind in ("weight", "bias")):
                tensor = nn.Parameter(file.get_tensor(f"features.{name}").float(), requires_grad=False)
                self.register_parameter(name.replace(".", "_"), tensor)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def features(self, image: Tensor) -> list[Tensor]:
        """What each block ends with."""
        mean, spread = (image.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_SPREAD))
        image, features = ((image - mean) / spread).contiguous(memory_format=torch.channels_last), list[Tensor]()
        for block in self._blocks:
            image = functional.max_pool2d(image, 2) if features else image
            for layer in block:
                weight, bias = self.get_parameter(f"{layer}_weight"), self.get_parameter(f"{layer}_bias")
                image = functional.relu(functional.conv2d(image, weight, bias, padding=1))
            features.append(image)
        return features

    def forward(self, drawn: Tensor, true: Tensor) -> Tensor:
        pairs = zip(self.features(drawn), self.features(true), strict=True)
        return torch.stack([(a - b).abs().mean().float() for a, b in pairs]).sum()


def over(image: Tensor, backdrop: Tensor | float) -> Tensor:
    """Straight RGBA [B, 4, H, W] on a backdrop."""
    return backdrop + (image[:, :3] - backdrop) * image[:, 3:]


def _contrast(image: Tensor) -> Tensor:
    """How much fine detail each patch has, wherever in the patch it lies."""
    grey = image.mean(dim=1, keepdim=True)
    fine = functional.avg_pool2d(grey, 3, 1, 1, count_include_pad=False)
    coarse = functional.avg_pool2d(fine, 7, 1, 3, count_include_pad=False)
    return functional.avg_pool2d((grey + fine - 2 * coarse).abs() / 2, PATCH)


def losses(drawn: Tensor, true: Tensor, backdrop: Tensor, perceptual: Perceptual, crops: int) -> dict[str, Tensor]:
    """Unweighted terms, for RGBA [2 x pairs, 4, H, W] in which the two frames of a pair are adjacent.

    VGG sees only the first `crops` pairs.
    """
    ours, theirs = over(drawn, backdrop), over(true, backdrop)
    error, solid = ours - theirs, (true[:, 3:] * drawn[:, 3:].detach() > 0.95).float()
    interior = functional.avg_pool2d(solid, PATCH) > 0.95
    return {
        "squared": error.square().mean(),
        "l1": error.abs().mean(),
        "silhouette": (drawn[:, 3] - true[:, 3]).abs().mean(),
        "temporal": (error[0::2] - error[1::2]).abs().mean(),
        # Where the pattern's place is uncertain, the terms above would rather blur it.
        "contrast": ((_contrast(ours) - _contrast(theirs)).abs() * interior).mean(),
        "perceptual": perceptual(ours[: 2 * crops : 2], theirs[: 2 * crops : 2]),
    }
