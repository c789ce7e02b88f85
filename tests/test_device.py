"""The networks' device. No real GPU is needed."""

import numpy as np
import pytest
import torch

from vcap.engine.rendering import device
from vcap.engine.weights import load_blender
from vcap.models.blender import CHANNELS, EDGE


@pytest.fixture
def layers():
    layers = torch.rand(1, CHANNELS, 64, 32, generator=torch.manual_seed(0))
    layers[:, EDGE] = torch.linspace(-1, 1, 32)
    return layers


def test_a_gpu_that_runs_out_of_memory_leaves_the_view_to_the_cpu(layers, monkeypatch):
    def network(given):
        places.append(given.device.type)
        if given.is_meta:
            raise torch.OutOfMemoryError
        return 2 * given

    places = []
    monkeypatch.setattr(device, "gpu", lambda: torch.device("meta"))
    assert torch.equal(device.infer(network, layers), 2 * layers) and places == ["meta", "cpu"]


def test_the_blender_makes_no_tensor_on_another_device_and_its_shared_copy_stays(layers):
    moved = device.moved(load_blender(), torch.device("meta"))
    assert moved(layers.to("meta")).shape == (1, 4, 64, 32) and next(load_blender().parameters()).is_cpu


def test_bfloat16_draws_what_float32_does(sample_capture, monkeypatch):
    camera, pictures = sample_capture.take.camera(0).window(0, 0, 640, 960), []
    camera.world_from_camera[0, 3] += 0.3
    for narrow in (True, False):
        monkeypatch.setattr(device, "has_bfloat16", lambda narrow=narrow: narrow)
        picture = sample_capture.render(3, camera).astype(float)
        pictures.append(picture[..., :3] * picture[..., 3:] / 255)
    shown = pictures[1].any(axis=2)
    assert shown.sum() > 5000 and 10 * np.log10(255**2 / np.square(pictures[0] - pictures[1])[shown].mean()) > 45


def test_blending_in_strips_gives_what_training_does():
    layers = torch.zeros(1, CHANNELS, 320, 96)
    layers[:, EDGE] = -1
    for top, left in [(20, 0), (100, 40)]:  # the second crosses into the next strip, and the last strip is empty
        layers[..., top : top + 60, left : left + 30] = torch.rand(CHANNELS, 60, 30, generator=torch.manual_seed(top))
    with torch.inference_mode():
        strips = load_blender()(layers)
    whole, drawn = load_blender()(layers).detach(), layers[0, EDGE] > -1
    torch.testing.assert_close(strips[..., drawn], whole[..., drawn])
    assert not strips[..., 256:, :].any()
