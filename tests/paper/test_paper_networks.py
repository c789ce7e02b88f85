"""The networks' layers, against the supplement's text."""

import math

import pytest
import torch
from torch import nn

from vcap.models.paper import Design, Discriminator, Generator, Inputs, heatmaps, part_prior, warp_masks


def layers(network):
    """(inputs, filters, kernel, stride) of each convolution."""
    convolutions = [each for each in network.modules() if isinstance(each, nn.Conv2d)]
    return [(each.in_channels, each.out_channels, each.kernel_size[0], each.stride[0]) for each in convolutions]


def random_inputs(height=32, width=64):
    torch.manual_seed(0)
    identity = torch.eye(2, 3).expand(1, 10, 2, 3)
    images = torch.rand(1, 4, height, width), torch.rand(1, 3, height, width)
    calibration = torch.ones(1, 4, 32, 32), 32 * torch.rand(1, 17, 2), torch.tensor([0.06])
    return Inputs(
        *images, torch.ones(1), torch.rand(1, 17, 2), *calibration, identity, torch.rand(1, 10, 4, height, width)
    )


def test_the_u_nets_have_the_published_layers():
    with torch.device("meta"):
        generator = Generator()
    halving = [(64, 64, 4, 2), *4 * [(128, 128, 4, 2)]]
    decoding = [*4 * [(256, 128, 3, 1)], (192, 32, 3, 1)]
    unets = {generator.warper.parts: (20, 11), generator.warper.merge: (48, 4), generator.blender.unet: (11, 4)}
    for unet, (inputs, outputs) in unets.items():
        encoding = [(inputs, 64, 3, 1), (64, 128, 3, 1), *3 * [(128, 128, 3, 1)]]
        assert layers(unet) == [*encoding, *halving, *decoding, (32, outputs, 3, 1)]


def test_the_discriminator_has_the_published_layers():
    critic = Discriminator((32, 64))
    assert layers(critic) == [(3, 256, 3, 1), *4 * [(256, 256, 3, 1)]]
    assert [each.out_features for each in critic.modules() if isinstance(each, nn.Linear)] == [256, 256, 1]
    assert critic(torch.rand(2, 3, 32, 64)).shape == (2,)


def test_each_keypoint_is_a_gaussian_in_its_own_channel():
    maps = heatmaps(torch.tensor([[[5.0, 2.0]] * 17]), 8, 12, spread=3)
    assert maps.shape == (1, 17, 8, 12)
    assert (maps[0, 16, 2, 5], maps[0, 16, 2, 8], maps[0, 0, 5, 8]) == pytest.approx((1, math.exp(-0.5), math.exp(-1)))


def test_each_mask_moves_by_its_own_transform():
    masks, moves = torch.zeros(1, 10, 8, 8), torch.eye(2, 3).repeat(1, 10, 1, 1)
    masks[0, :2, 3, 4] = 1
    moves[0, 1] = torch.tensor([[0, 1, -1], [-1, 0, 12]])
    assert (warp_masks(masks, moves, 6, 10) > 0.99).nonzero().tolist() == [[0, 0, 3, 4], [0, 1, 5, 9]]


def test_the_prior_gives_a_limbs_pixels_to_that_limb():
    inputs = random_inputs()
    inputs.calibration_keypoints[:] = torch.tensor([28.0, 28.0])
    inputs.calibration_keypoints[0, [7, 9]] = torch.tensor([[4.0, 10.0], [4.0, 4.0]])
    inputs.calibration[0, 3, :, 16:] = 0
    owners = part_prior(inputs)[0].argmax(dim=0)
    assert (owners[6, 4], owners[1, 4], owners[6, 20]) == (4, 4, 10)


def test_the_published_generator_trains_end_to_end():
    generator = Generator(Design(mask_size=32))
    output, warp = generator(random_inputs())
    assert output.shape == warp.image.shape == (1, 4, 32, 64)
    torch.testing.assert_close(warp.masks.sum(dim=1), torch.ones(1, 32, 32))
    output.sum().backward()
    assert all(weight.grad.any() for weight in generator.parameters())


def test_without_calibration_only_the_cloud_is_used():
    generator, inputs = Generator(Design(0.25, 32, calibration=False)), random_inputs()
    before, warp = generator(inputs)
    inputs.textures.zero_()
    assert warp is None and torch.equal(generator(inputs)[0], before)
