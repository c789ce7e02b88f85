"""Training, on the sample as a case, and the measures that judge it."""

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from vcap.engine.evaluation.metrics import l1, ms_ssim, psnr
from vcap.engine.progress import silent
from vcap.engine.rendering.view import load_blender
from vcap.engine.training import loop
from vcap.engine.training.examples import case_examples
from vcap.engine.training.losses import over
from vcap.engine.training.shards import Crops, write_shard
from vcap.models.blender import CHANNELS, Blender, UNet, blend_by_rule


@pytest.fixture
def vgg(tmp_path):
    """A narrow, random network under VGG's names, so that nothing is downloaded."""
    torch.manual_seed(0)
    tensors = {f"features.{layer}.weight": 0.1 * torch.randn(4, 4 if layer else 3, 3, 3) for layer in (0, 2, 5, 7)}
    save_file(tensors | {name.replace("weight", "bias"): torch.zeros(4) for name in tensors}, tmp_path / "vgg")
    return tmp_path / "vgg"


def test_training_beats_the_fixed_rule_and_resumes(samples, sample_capture, vgg, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "PAIRS", 2)
    monkeypatch.setattr(loop, "WARM_UP", 5)
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 30)
    write_shard(tmp_path / "shard", case_examples(samples, sample_capture))
    arguments = [tmp_path / "shard"], vgg, tmp_path / "checkpoint"
    loop.train(*arguments, 40, 0, silent)
    done = []
    blender = loop.train(*arguments, 60, 0, lambda stage, step, total: done.append(step)).cpu()
    assert done == list(range(30, 61))

    layers, true = Crops([tmp_path / "shard"]).batch(24, np.random.default_rng(1))
    with torch.no_grad():
        ours, rule = (
            (over(blend(layers), 0.5) - over(true, 0.5)).square().mean() for blend in (blender, blend_by_rule)
        )
    assert ours < rule < 0.01


def test_weights_of_version_1_give_the_picture_that_they_gave(tmp_path):
    torch.manual_seed(0)
    old, layers = Blender(), torch.rand(1, CHANNELS, 32, 32)
    old.unet = UNet(24, 8, (32, 48, 64, 64))
    save_file(old.state_dict(), tmp_path / "old.safetensors", {"version": "1"})
    with torch.no_grad():
        torch.testing.assert_close(load_blender(tmp_path / "old.safetensors")(layers), old(layers[:, :24]))


def test_the_measures_agree_with_hand_calculations():
    image = np.random.default_rng(0).random((200, 200, 3)).astype(np.float32)
    assert psnr(image + 0.1, image) == pytest.approx(20, abs=1e-3)
    assert l1(image + 0.1, image) == pytest.approx(25.5, abs=1e-3)
    assert ms_ssim(image, image) == pytest.approx(1, abs=1e-4)
    assert ms_ssim(cv2.blur(image, (9, 9)), image) < ms_ssim(cv2.blur(image, (3, 3)), image) < 0.99
    flat = np.full_like(image, 0.2)  # no contrast, so only the coarsest scale's brightness counts
    assert ms_ssim(flat, 2 * flat) == pytest.approx((0.1601 / 0.2001) ** 0.1333, abs=1e-3)
