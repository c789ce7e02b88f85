"""How the project's Numba kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from ..kernel_cache import cached

F = TypeVar("F", bound=Callable[..., object])

unsigned = cast(Callable[[Any], int], np.uint32)  # an index that a kernel need not test for counting from the end
single = cast(Callable[[Any], float], np.float32)  # any other number would widen a kernel's arithmetic to float64


def kernel(function: F) -> F:
    """Compile once, cache on disk, and release the GIL, so that threads can work on several frames at once."""
    relaxed = {"contract", "reassoc", "arcp", "nsz"}  # all of fastmath but its assumption that numbers are finite
    return cast(F, cached(numba.njit(function, nogil=True, error_model="numpy", fastmath=relaxed)))
