"""Running a network where it is quickest: on a CUDA GPU if there is one, or else on the CPU."""

import copy
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor


@cache
def gpu() -> torch.device | None:
    return torch.device("cuda") if torch.cuda.is_available() else None


@cache
def has_bfloat16() -> bool:
    """Whether the CPU has instructions for it, which make convolutions three times faster. Without, they are slower."""
    return torch.cpu._is_avx512_bf16_supported()


def infer(network: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Inputs and result are on the CPU. What the GPU cannot do, for want of memory or of a driver, the CPU does."""
    if threading.current_thread() is not threading.main_thread():
        torch.set_num_threads(1)  # views are being rendered side by side, and torch's own threads would spin
    with torch.inference_mode():
        if device := gpu():
            with suppress(RuntimeError):
                return _moved(network, device)(*(each.to(device) for each in inputs)).cpu()
            torch.cuda.empty_cache()
        with torch.autocast("cpu", enabled=has_bfloat16()):
            return network(*inputs).float()


@lru_cache(4)
def _moved(network: Any, device: torch.device) -> Callable[..., Tensor]:
    return copy.deepcopy(network).to(device) if isinstance(network, torch.nn.Module) else network
