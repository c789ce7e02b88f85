"""The neural blender: a small U-Net that turns a view's layers into colour and alpha."""

from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import cast

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

# The layers' channels. Colours are sRGB from 0 to 1, and everything else is within -1 and 1.
BANK, LIVE, CLOUD = slice(0, 3), slice(3, 6), slice(6, 9)  # the texture; the frame through the surface; its points
(
    EDGE,  # distance inside the surface's outline
    FACING,  # of the surface to the camera
    COVERAGE,  # how well the bank saw this point
    SENSOR_FACING,  # of the surface to the sensor
    LIVE_TRUST,
    OFF_MATTE,  # how far outside the frame's matte the sensor would see this point
    DEPTH_GAP,  # by how much the sensor measured this point to be further away
    CLOUD_COVER,
    CLOUD_AHEAD,  # of the surface
    CLOUD_FACING,  # of the points' normals to the camera
    CLOUD_CLEAR,  # of the matte's edge
    CLOUD_STRAY,  # how far the point is from the surface, as the sensor sees it
    RELIEF,  # the surface's depth against its neighbours', which marks inner outlines
    CONFIDENCE,  # the paper's: the cosine between the sensor's view and the camera's
    SCALE,  # the pixel's size
    STRETCH,  # how far the skin is from moving rigidly
    HIDDEN,  # how little the sensor sees of this bone
    MISFIT,  # between the frame's depth and the surface, over the whole performer
) = range(9, 27)
CHANNELS = 27
WEIGHTS_VERSION = "2"  # version 1 has no weights for the last three channels
OWN_VIEW = 0.9986  # the confidence, 3 degrees from the sensor, from which the recorded pixels take over
STRIP = 128  # rows
MULTIPLE = 16  # of which the layers' height and width must be


def rule_weights(layers: Tensor) -> tuple[Tensor, Tensor]:
    """The fixed rule that the network corrects: weights [B, 3, H, W] of bank, live and cloud, and alpha."""
    edge, cover = layers[:, EDGE, None], layers[:, CLOUD_COVER, None]
    live = (layers[:, SENSOR_FACING, None] * 2).sub_(0.3).clamp_(0, 1).mul_(layers[:, LIVE_TRUST, None])
    stray = (layers[:, CLOUD_STRAY, None] * 3).sub_(2).clamp_(0, 1).mul_(layers[:, CLOUD_CLEAR, None].clamp(0, 1))
    cloud = stray.mul_(cover).mul_(layers[:, CLOUD_AHEAD, None].sign().clamp_(0))
    alpha, live = (edge * 4).add_(0.5).clamp_(0, 1).clamp_(cloud), live.addcmul_(cloud, live, value=-1)
    return torch.cat([(1 - cloud).sub_(live), live, cloud], dim=1), alpha


def mix(layers: Tensor, weights: Tensor) -> Tensor:
    color = weights[:, :1] * layers[:, BANK]
    return color.addcmul_(weights[:, 1:2], layers[:, LIVE]).addcmul_(weights[:, 2:], layers[:, CLOUD])


def blend_by_rule(layers: Tensor) -> Tensor:
    """Layers [B, CHANNELS, H, W] to straight RGBA [B, 4, H, W], with no network."""
    weights, alpha = rule_weights(layers)
    return torch.cat([mix(layers, weights), alpha], dim=1)


def read_weights(path: Path) -> dict[str, Tensor]:
    """Of any version. Those trained on fewer channels ignore the others."""
    tensors, first = load_file(path), "unet.down.0.0.weight"
    return tensors | {first: functional.pad(tensors[first], (0, 0, 0, 0, 0, CHANNELS - tensors[first].shape[1]))}


def _local_sum(image: Tensor) -> Tensor:
    """Over 5x5 pixels. Sums of shifted copies are ten times faster than pooling."""
    image = functional.pad(image, (2, 2, 2, 2), mode="replicate")
    for axis in (2, 3):
        size = image.shape[axis] - 4
        first, second, *rest = (image.narrow(axis, shift, size) for shift in range(5))
        image = reduce(Tensor.add_, rest, first + second)
    return image


def _block(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    first, second = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2), nn.Conv2d(outputs, outputs, 3, padding=1)
    return nn.Sequential(first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True))


def _halved(layer: nn.Conv2d, image: Tensor) -> Tensor:
    """The 2x2 layer's result. Putting the channels last is most of its cost, so pairs of narrow pixels move as one."""
    if not image.is_cpu or image.stride(-1) != 1 or torch.is_grad_enabled():
        return layer(image.contiguous(memory_format=torch.channels_last))
    if not torch.is_autocast_enabled("cpu"):  # a strip at a time, since a whole copy would be a view's largest tensor
        shape = len(image), layer.out_channels, image.shape[2] // 2, image.shape[3] // 2
        halved = torch.empty(shape, memory_format=torch.channels_last)
        for strip, target in zip(image.split(STRIP, 2), halved.split(STRIP // 2, 2), strict=True):
            target.copy_(layer(strip.contiguous(memory_format=torch.channels_last)))
        return halved
    pairs = image.bfloat16().view(torch.int32).permute(0, 2, 3, 1).contiguous().view(torch.bfloat16)
    weight = layer.weight.transpose(2, 3).flatten(1, 2)[..., None]
    return functional.conv2d(pairs.permute(0, 3, 1, 2), weight, layer.bias, stride=(2, 1))


class UNet(nn.Module):
    """Works at half the image's size and below; each output pixel still gets values of its own."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.down = nn.ModuleList(_block(a, b, 2, 2) for a, b in pairwise((inputs, *widths)))
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[:-1])
        self.head = nn.ConvTranspose2d(widths[0], outputs, 2, 2)

    def forward(self, image: Tensor) -> Tensor:
        first = cast(nn.Sequential, self.down[0])
        skips, image = [], first[1:](_halved(cast(nn.Conv2d, first[0]), image))
        for block in self.down[1:]:
            skips.append(image)
            image = block(image)
        for level in reversed(range(len(self.up))):
            image = functional.interpolate(self.narrow[level](image), scale_factor=2).add_(skips.pop())
            image = self.up[level](image).relu_()
        return self.head(image)


class Blender(nn.Module):
    """Predicts changes to the rule's weights and alpha, a sharpening, and a residual colour."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(CHANNELS, 8, (32, 48, 64, 64))

    def forward(self, layers: Tensor) -> Tensor:
        """Layers [B, CHANNELS, H, W] to straight RGBA [B, 4, H, W]."""
        changes = self.unet(layers)
        if layers.is_cpu and not torch.is_grad_enabled():
            return _in_strips(layers, changes)
        return _changed(layers, changes)


def _changed(layers: Tensor, changes: Tensor) -> Tensor:
    changes = changes.to(torch.float32, memory_format=torch.contiguous_format)
    weights, alpha = rule_weights(layers)
    weights = weights.add_(0.05).mul_(changes[:, :3].clamp(-10, 10).exp_())
    color = mix(layers, weights / (weights[:, :1] + weights[:, 1:2] + weights[:, 2:]))
    detail = torch.add(color, _local_sum(color), alpha=-1 / 25)
    color = torch.addcmul(color, changes[:, 3:4], detail).add_(changes[:, 4:7], alpha=0.1)
    own_view = (
        (layers[:, CONFIDENCE, None] - OWN_VIEW).div_(1 - OWN_VIEW).clamp_(0, 1).mul_(layers[:, CLOUD_COVER, None])
    )
    alpha = alpha.mul_(8).sub_(4).add_(changes[:, 7:], alpha=4).sigmoid_().mul(1.04).sub_(0.02)
    return torch.cat([torch.lerp(color, layers[:, CLOUD], own_view), alpha], dim=1)


def _in_strips(layers: Tensor, changes: Tensor) -> Tensor:
    """`_changed`, only as far to the sides as anything is drawn. Strips also stay in the processor's cache."""
    blended, height = layers.new_zeros(len(layers), 4, *layers.shape[2:]), layers.shape[2]
    for top in range(0, height, STRIP):
        start, rows = max(top - 2, 0), slice(max(top - 2, 0), top + STRIP + 2)
        drawn = layers[:, EDGE, rows].amax((0, 1)) + layers[:, CLOUD_COVER, rows].amax((0, 1)) > -1
        if len(columns := drawn.nonzero()):
            box = ..., rows, slice(max(int(columns[0]) - 2, 0), int(columns[-1]) + 3)
            blended[..., top : top + STRIP, box[2]] = _changed(layers[box], changes[box])[:, :, top - start :][
                :, :, :STRIP
            ]
    return blended
