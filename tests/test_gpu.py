"""Drawing on a GPU. Without one, its kernels are compiled, and then run as Python, a thread at a time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from vcap.engine.evaluation.metrics import psnr
from vcap.engine.orbit import orbit_cameras
from vcap.engine.rendering import device, view
from vcap.engine.rendering.layers import draw_layers

pytest.importorskip("numba_cuda")

from numba import cuda

from vcap.engine.gpu import launcher, layers, raster

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@cache
def compiled(kernel, signature):
    return cuda.compile_ptx(kernel.py_func, signature, cc=(8, 0))[0]


@pytest.fixture
def emulated(monkeypatch):
    def lower(array, index, value):
        array[index] = min(array[index], value)

    def launch(kernel, items, *arguments):
        arguments = launcher._passed(arguments)
        assert ".entry" in compiled(kernel, tuple(map(kernel.typeof_pyval, arguments)))
        with monkeypatch.context() as patch:
            patch.setitem(kernel.py_func.__globals__, "cuda", thread)
            for item in reversed(range(items + 1)):
                thread.item = item
                kernel.py_func(*arguments)

    thread = SimpleNamespace(grid=lambda _: thread.item, atomic=SimpleNamespace(min=lower))
    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(8, 0)))
    monkeypatch.setattr(launcher, "DEVICE", "cpu")
    monkeypatch.setattr(launcher, "_uploads", {})
    monkeypatch.setattr(launcher, "cuda", SimpleNamespace(as_cuda_array=lambda tensor, sync: tensor.numpy()))
    for module in (raster, layers):
        monkeypatch.setattr(module, "launch", launch)


@pytest.mark.parametrize("filmed", [True, False])
def test_the_gpus_kernels_draw_the_cpus_layers(sample_capture, emulated, filmed):
    live = sample_capture.live_in(sample_capture.state(3), sample_capture.footage.observe(3) if filmed else None)
    camera = sample_capture.take.camera(3)
    camera.world_from_camera[0, 3] += 0.3
    framing = view.frame_performer(live, camera)
    head = framing.camera.window(framing.size[0] // 2 - 60, 0, 96, 80)
    ours = layers.draw_layers(sample_capture.performer, live, head, framing.pixel).permute(1, 2, 0).numpy()
    cpus = draw_layers(sample_capture.performer, live, head, framing.pixel)
    assert 0.1 < cpus[..., :3].any(axis=2).mean() < 0.95
    assert (np.abs(ours - cpus) > 1e-3).any(axis=2).mean() < 0.002


def test_a_gpu_that_cannot_draw_a_view_leaves_it_to_the_cpu(sample_capture, monkeypatch):
    def full(*_):
        tried.append(True)
        raise torch.OutOfMemoryError

    camera, tried = sample_capture.take.camera(0), []
    monkeypatch.setattr(view, "can_draw", lambda: False)
    expected = sample_capture.render(0, camera)
    monkeypatch.setattr(view, "can_draw", lambda: True)
    monkeypatch.setattr(layers, "draw_layers", full)
    assert np.array_equal(sample_capture.render(0, camera), expected) and tried


@needs_gpu
def test_a_gpu_agrees_with_the_cpu_and_with_itself(sample_capture, monkeypatch):
    shots = list(orbit_cameras(sample_capture, (640, 512), range(1)))[::9]
    frame, camera = shots[0]
    shots.append((frame, replace(camera, K=camera.K * [[0.3], [0.3], [1]])))
    assert device.can_draw()
    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.setattr(view, "draw_layers", None)  # so that falling back on the CPU fails
        drawn = [sample_capture.render(*shot) for shot in shots]
        again = list(pool.map(lambda shot: sample_capture.render(*shot), shots[::-1]))[::-1]
    monkeypatch.setattr(view, "can_draw", lambda: False)
    monkeypatch.setattr(device, "gpu", lambda: None)
    for shot, first, second in zip(shots, drawn, again, strict=True):
        pair = [each[..., :3] / 255 * each[..., 3:] / 255 for each in (first, sample_capture.render(*shot))]
        shown = first[..., 3] > 0
        assert np.array_equal(first, second) and psnr(pair[0][shown], pair[1][shown]) > 45
