"""Running a kernel once for each item, on memory that torch owns."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import cuda
from torch import Tensor

from ..kernel_cache import cached_for_gpu

DEVICE = "cuda"
BLOCK = 128  # threads
MOST = torch.iinfo(torch.int64).max

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 compiles nothing without it, and NumPy 2.5 has none
cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # a distant performer is a small job
_uploads: dict[int, Tensor] = {}


def gpu_kernel(function: Callable[..., None]) -> Any:
    return cached_for_gpu(cuda.jit(function))


def launch(kernel: Any, items: int, *arguments: Any) -> None:
    """Some threads start past the last item. Tensors may be in tuples."""
    try:
        kernel[items // BLOCK + 1, BLOCK](*map(_passed, arguments))
    except Exception as error:  # the driver, the compiler and the linker share no narrower type
        raise RuntimeError(f"The GPU cannot run {kernel.__name__}: {error}") from error


def _passed(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_passed, value))
    # torch and Numba both work in the default stream, so neither waits for the other.
    return cuda.as_cuda_array(value, sync=False) if isinstance(value, Tensor) else value


def empty(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=DEVICE)


def uploaded(array: np.ndarray) -> Tensor:
    """A copy that is kept for as long as the array, which must not change."""
    if id(array) not in _uploads:
        _uploads[id(array)] = torch.tensor(np.ascontiguousarray(array), device=DEVICE)
        weakref.finalize(array, _uploads.pop, id(array))
    return _uploads[id(array)]
