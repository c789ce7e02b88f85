"""Training the default blender, with the sample as a case, and the measures that judge it."""

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from vcap.engine.cache import default_cache
from vcap.engine.capture import prepare
from vcap.engine.evaluation.metrics import l1, ms_ssim, psnr
from vcap.engine.preparation import fit_bank
from vcap.engine.progress import silent
from vcap.engine.training import run, tuning
from vcap.engine.training.cases import captured_cases
from vcap.engine.training.config import read_config
from vcap.engine.weights import load_blender
from vcap.models.blender import BANK, CHANNELS, SENSOR_FACING, Blender, UNet


def test_training_beats_the_fixed_rule_and_its_weights_render(samples, sample_capture, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "prepare", lambda *_: sample_capture)
    config, out = read_config(steps=60, batch=2, warm_up=5), tmp_path / "mine.safetensors"
    scores = run.train_on_cases(captured_cases(samples, tmp_path), config, out, tmp_path).scores
    assert scores["output"] > scores["rule"] > 20

    mine, sensor = prepare(samples / "take", samples / "bank", weights=out), sample_capture.take.camera(5)
    assert mine.key != sample_capture.key
    assert 25 < psnr(mine.render(5, sensor)[..., 3] / 255, sample_capture.render(5, sensor)[..., 3] / 255) < 60


def test_a_bank_alone_gives_true_views_to_fine_tune_on(vcap, samples, sample_capture, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "vcap.engine.capture.fit_bank", lambda *_: fit_bank(sample_capture.bank, default_cache(), silent)
    )
    monkeypatch.setattr(tuning, "VIEWS", 9)
    out = tmp_path / "hers.safetensors"
    code, output, _ = vcap("train", "--bank", samples / "bank", "-o", out, "--work", tmp_path, "--steps", 10)
    assert code == 0 and "Validation: rule" in output
    shipped, tuned = (
        torch.nn.utils.parameters_to_vector(each.contiguous() for each in load_blender(path).parameters())
        for path in (None, out)
    )
    assert 0 < (tuned - shipped).norm() < 0.05 * shipped.norm()

    back = tuning.turned_view(prepare(samples / "bank"), 0, 18)
    solid = back[back[..., -1] > 0.99]
    assert np.median(solid[:, SENSOR_FACING]) < -0.5
    assert psnr(solid[:, BANK], solid[:, CHANNELS:-1]) > 22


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
