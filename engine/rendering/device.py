"""Running a network where it is quickest: on a CUDA GPU if there is one, or else on the CPU."""

import copy
import importlib.util
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..camera import Camera

T = TypeVar("T")

_gpu_thread = ThreadPoolExecutor(1)  # cuDNN plans each size of picture anew in each thread


@cache
def gpu() -> torch.device | None:
    return torch.device("cuda") if torch.cuda.is_available() else None


@cache
def has_bfloat16() -> bool:
    """Whether the CPU has instructions for it, which make convolutions three times faster. Without, they are slower."""
    return torch.cpu._is_avx512_bf16_supported()


@cache
def can_draw() -> bool:
    """Whether the GPU can draw a view's layers too. That takes numba-cuda, in a build that suits the driver."""
    if not (gpu() and importlib.util.find_spec("numba_cuda")):
        return False
    with suppress(ImportError):
        from ..gpu.raster import project

        return on_gpu(lambda: project(Camera(1, 1, np.eye(3)), np.ones((1, 3), np.float32))) is not None
    return False


def on_gpu(work: Callable[[], T]) -> T | None:
    """None if the GPU cannot do it, for want of memory or of a driver."""
    with suppress(RuntimeError):
        return _gpu_thread.submit(torch.inference_mode()(work)).result()
    torch.cuda.empty_cache()
    return None


def infer(network: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Inputs and result are on the CPU. What the GPU cannot do, the CPU does."""
    if threading.current_thread() is not threading.main_thread():
        torch.set_num_threads(1)  # views are being rendered side by side, and torch's own threads would spin
    if device := gpu():
        result = on_gpu(lambda: moved(network, device)(*(each.to(device) for each in inputs)).cpu())
        if result is not None:
            return result
    with torch.inference_mode(), torch.autocast("cpu", enabled=has_bfloat16()):
        return network(*inputs).float()


@lru_cache(4)
def moved(network: Any, device: torch.device) -> Callable[..., Tensor]:
    return copy.deepcopy(network).to(device) if isinstance(network, torch.nn.Module) else network
