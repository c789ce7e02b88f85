"""The networks of Pandey et al.'s renderer: the calibration warper, the neural blender and the discriminator.

At width 1 their layers are the supplement's. Colours are sRGB from 0 to 1, and pixel centres are at whole numbers.
"""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

KEYPOINTS = 17  # COCO's: the nose, then the left and right eye, ear, shoulder, elbow, wrist, hip, knee and ankle
PARTS = {
    "head": (0, 1, 2, 3, 4),
    "body": (5, 6, 11, 12),
    "left upper arm": (5, 7),
    "right upper arm": (6, 8),
    "left lower arm": (7, 9),
    "right lower arm": (8, 10),
    "left upper leg": (11, 13),
    "right upper leg": (12, 14),
    "left lower leg": (13, 15),
    "right lower leg": (14, 16),
}
MULTIPLE = 32  # of which an image's height and width must be
SLOPE = 0.2  # of the leaky ReLUs
FEWEST_FILTERS = 16  # a CPU computes this many at once, so fewer would save nothing
TARGET_SPREAD = 16.0  # pixels: the deviation of a target keypoint's Gaussian
CALIBRATION_SPREAD = 1 / 32  # the same for a calibration keypoint, as a share of that image's height
FAINT = 0.1  # the sum of the warped masks below which the textures fade out
BLACK = 0.25  # what a network is given for black, so that it can tell black from nothing, which is 0

# Each part as a capsule: the keypoints averaged for each end, lengths added past the second, and its radius in metres.
_ENDS = [((3, 4), (0,)), ((5, 6), (11, 12)), *((limb[:1], limb[1:]) for limb in list(PARTS.values())[2:])]
_BEYOND = 0.0, 0.0, 0.0, 0.0, 0.7, 0.7, 0.0, 0.0, 0.2, 0.2  # a lower limb takes in its hand or foot
_RADII = 0.12, 0.16, 0.055, 0.055, 0.05, 0.05, 0.09, 0.09, 0.07, 0.07
PRIOR_FALL = 3.0  # logits per radius from a capsule's axis


@dataclass(frozen=True)
class Design:
    """What must be known to rebuild the networks that some weights belong to. The defaults are as published."""

    width: float = 1.0  # multiplies every number of filters
    mask_size: int = 1024  # pixels along the square calibration image in which parts are found
    part_prior: bool = False  # the part masks correct capsules around the keypoints, instead of starting from nothing
    calibration: bool = True  # without it there is no selector or warper: the paper's fully parametric model

    def __post_init__(self) -> None:
        if not 0 < self.width <= 4:
            raise ValueError("the width must be above 0 and at most 4")
        if self.mask_size % MULTIPLE or not 0 < self.mask_size <= 2048:
            raise ValueError(f"mask_size must be a multiple of {MULTIPLE}, up to 2048")


@dataclass(frozen=True)
class Inputs:
    """A batch of views. H and W are the target's size, and S is the design's `mask_size`."""

    cloud: Tensor  # [B, 4, H, W], RGBA
    normals: Tensor  # [B, 3, H, W], from -1 to 1 coded as 0 to 1
    confidence: Tensor  # [B]
    keypoints: Tensor  # [B, 17, 2]
    calibration: Tensor  # [B, 4, S, S], RGBA
    calibration_keypoints: Tensor  # [B, 17, 2]
    calibration_pixel: Tensor  # [B], metres
    calibration_from_target: Tensor  # [B, 10, 2, 3], each part's similarity
    textures: Tensor  # [B, 10, 4, H, W]: the calibration image at its full size, moved by each of those


@dataclass(frozen=True)
class Warp:
    image: Tensor  # [B, 4, H, W], straight RGBA: the merged parts and the refined silhouette
    part_silhouette: Tensor  # [B, 1, H, W], the greatest of the warped part masks
    masks: Tensor  # [B, 11, S, S], in the calibration image: the parts, then the background


def _filters(published: int, width: float) -> int:
    return max(round(published * width), FEWEST_FILTERS)


def _leaky(features: Tensor) -> Tensor:
    return functional.leaky_relu(features, SLOPE, inplace=True)


def _shown(color: Tensor, alpha: Tensor) -> Tensor:
    return (BLACK + color) * alpha


def heatmaps(keypoints: Tensor, height: int, width: int, spread: float) -> Tensor:
    """Keypoints [B, K, 2] as Gaussians [B, K, H, W] that peak at 1."""
    across, down = (
        (-(((torch.arange(size, device=keypoints.device) - keypoints[..., axis, None]) / spread) ** 2) / 2)
        for axis, size in enumerate((width, height))
    )
    across, down = (each.exp() * (each > -20) for each in (across, down))  # denormal numbers are slow
    return down[..., None] * across[..., None, :]


class UNet(nn.Module):
    """Five encoder blocks and five decoder blocks, then the convolution that gives `outputs` channels."""

    def __init__(self, inputs: int, outputs: int, width: float = 1.0) -> None:
        super().__init__()
        down = [_filters(count, width) for count in (64, 128, 128, 128, 128)]
        up = [_filters(count, width) for count in (128, 128, 128, 128, 32)]
        self.encode = nn.ModuleList(nn.Conv2d(a, b, 3, 1, 1) for a, b in pairwise((inputs, *down)))
        self.halve = nn.ModuleList(nn.Conv2d(count, count, 4, 2, 1) for count in down)
        self.decode = nn.ModuleList(
            nn.Conv2d(below + skip, count, 3, 1, 1) for below, skip, count in zip((down[-1], *up), down[::-1], up)
        )
        self.head = nn.Conv2d(up[-1], outputs, 3, 1, 1)

    def forward(self, *images: Tensor) -> Tensor:
        """Images [B, C, H, W] with `inputs` channels between them, to [B, outputs, H, W] in float32."""
        features, skips = torch.cat([image.permute(0, 2, 3, 1) for image in images], dim=3).permute(0, 3, 1, 2), []
        for encode, halve in zip(self.encode, self.halve):
            skips.append(_leaky(encode(features)))
            features = _leaky(halve(skips[-1]))
        for decode in self.decode:
            doubled = functional.interpolate(features, scale_factor=2, mode="bilinear")
            features = _leaky(decode(torch.cat([doubled, skips.pop()], dim=1)))
        return self.head(features).float()

    @torch.no_grad()
    def start_as_copy(self, *sources: range) -> None:
        """Initial weights that give out the mean of these colours, each the sum of the inputs' RGB from its channels.

        They go along the full-sized skip connection. From random weights, learning that alone takes thousands of steps.
        """
        first, last = cast(list[nn.Conv2d], [self.encode[0], self.decode[-1]])
        skip = last.in_channels - first.out_channels
        self.head.weight *= 0.1
        for layer, count in (first, 3 * len(sources)), (last, 3 * len(sources)), (self.head, 3):
            for tensor in layer.parameters():
                tensor[:count] = 0
        for path, (source, color) in enumerate(product(sources, range(3))):
            first.weight[path, [channel + color for channel in source], 1, 1] = 1
            last.weight[path, skip + path, 1, 1] = 1
            self.head.weight[color, path, 1, 1] = 1 / len(sources)
        self.head.get_parameter("bias")[:3] = -0.5 - BLACK


def _picture(logits: Tensor) -> Tensor:
    """Tanh for the colour, centred on grey, and a sigmoid for the silhouette."""
    halved = logits.new_tensor([1, 1, 1, 0.5])[:, None, None]  # a sigmoid is (1 + tanh(x / 2)) / 2
    return 0.5 + halved * (halved * logits).tanh()


def part_prior(inputs: Inputs) -> Tensor:
    """Logits [B, 11, S, S] that give each pixel of the matte to the nearest part, and the rest to the background."""
    points, matte = inputs.calibration_keypoints, inputs.calibration[:, 3:]
    starts, ends = (torch.stack([points[:, each[end]].mean(dim=1) for each in _ENDS], dim=1) for end in (0, 1))
    beyond, radius = points.new_tensor([_BEYOND, _RADII])
    dx, dy = ((ends - starts) * (1 + beyond[:, None]))[..., None, None].unbind(dim=2)
    steps = torch.arange(matte.shape[2], device=points.device)
    x, y = steps - starts[..., 0, None, None], steps[:, None] - starts[..., 1, None, None]
    along = ((x * dx + y * dy) / (dx * dx + dy * dy + 1e-6)).clamp(0, 1)
    radii = torch.hypot(x - along * dx, y - along * dy) * (inputs.calibration_pixel[:, None] / radius)[..., None, None]
    parts = (-PRIOR_FALL * radii).log_softmax(dim=1).clamp(min=-12)
    return torch.cat([parts, 5 - 10 * matte], dim=1)


def warp_masks(masks: Tensor, calibration_from_target: Tensor, height: int, width: int) -> Tensor:
    """Part masks [B, 10, S, S] to the target [B, 10, H, W], each by its own transform [B, 10, 2, 3]."""
    moves = calibration_from_target.flatten(0, 1)[..., None, None] * (2 / (masks.shape[2] - 1))
    columns, rows = (torch.arange(size, device=masks.device) for size in (width, height))
    grid = (moves[:, :, 0] * columns + moves[:, :, 2] - 1) + moves[:, :, 1] * rows[:, None]
    warped = functional.grid_sample(masks.flatten(0, 1)[:, None], grid.permute(0, 2, 3, 1), align_corners=True)
    return warped.view(len(masks), -1, height, width)


class Warper(nn.Module):
    """Finds the calibration image's parts, moves each to the target pose, and merges them."""

    def __init__(self, design: Design = Design()) -> None:
        super().__init__()
        self.prior = design.part_prior
        self.parts = UNet(3 + KEYPOINTS, len(PARTS) + 1, design.width)
        self.merge = UNet(3 * len(PARTS) + 1 + KEYPOINTS, 4, design.width)
        self.merge.start_as_copy(range(0, 3 * len(PARTS), 3))

    def forward(self, inputs: Inputs) -> Warp:
        size, (height, width) = inputs.calibration.shape[2], inputs.cloud.shape[2:]
        pose = heatmaps(inputs.calibration_keypoints, size, size, CALIBRATION_SPREAD * size)
        logits = self.parts(_shown(*inputs.calibration.split(3, dim=1)), pose)
        masks = (logits + part_prior(inputs) if self.prior else logits).softmax(dim=1)
        moved = warp_masks(masks[:, :-1], inputs.calibration_from_target, height, width) * inputs.textures[:, :, 3]
        shares = moved / moved.sum(dim=1, keepdim=True).clamp(min=FAINT)  # so that overlaps and seams keep their colour
        textures = _shown(inputs.textures[:, :, :3], shares[:, :, None]).flatten(1, 2)
        silhouette = moved.max(dim=1, keepdim=True).values
        merged = self.merge(textures, silhouette, heatmaps(inputs.keypoints, height, width, TARGET_SPREAD))
        return Warp(_picture(merged), silhouette, masks)


class NeuralBlender(nn.Module):
    """Blends the re-rendered cloud with the warp. Beside the published three channels, it gives a fourth for alpha."""

    def __init__(self, design: Design = Design()) -> None:
        super().__init__()
        self.unet = UNet(11 if design.calibration else 7, 4, design.width)
        self.unet.start_as_copy(*[range(1), range(7, 8)][: 1 + design.calibration])

    def forward(self, inputs: Inputs, warp: Tensor | None) -> Tensor:
        """To straight RGBA [B, 4, H, W]."""
        color, cover = inputs.cloud.split(3, dim=1)
        images = [_shown(color, cover), _shown(inputs.normals, cover)]
        images.append(inputs.confidence[:, None, None, None].expand_as(cover))
        if warp is not None:
            images += [BLACK + warp[:, :3], warp[:, 3:]]
        return _picture(self.unet(*images))


class Generator(nn.Module):
    """The warper and the blender, which train end to end."""

    def __init__(self, design: Design = Design()) -> None:
        super().__init__()
        self.design = design
        self.warper = Warper(design) if design.calibration else None
        self.blender = NeuralBlender(design)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Warp | None]:
        warp = self.warper(inputs) if self.warper else None
        return self.blender(inputs, warp.image if warp else None), warp


class Discriminator(nn.Module):
    """Five convolutions with max pooling, and two dense layers, for images of one size."""

    def __init__(self, size: tuple[int, int], width: float = 1.0) -> None:
        super().__init__()
        count = _filters(256, width)
        self.convolutions = nn.ModuleList(nn.Conv2d(a, b, 3, 1, 1) for a, b in pairwise((3, *5 * [count])))
        flat = count * (size[0] // MULTIPLE) * (size[1] // MULTIPLE)
        self.dense = nn.ModuleList([nn.Linear(flat, count), nn.Linear(count, count)])
        self.head = nn.Linear(count, 1)

    def forward(self, image: Tensor) -> Tensor:
        """RGB [B, 3, H, W] to logits [B], whose sigmoid is the chance that it is real."""
        features = image - 0.5
        for convolution in self.convolutions:
            features = _leaky(functional.max_pool2d(convolution(features), 2))
        features = features.flatten(1)
        for dense in self.dense:
            features = _leaky(dense(features))
        return self.head(features).float()[:, 0]


def published_unets() -> list[UNet]:
    """The three U-Nets that one view passes through, at the published width, for timing."""
    return [module for module in Generator().modules() if isinstance(module, UNet)]
