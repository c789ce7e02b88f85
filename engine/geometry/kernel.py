"""How the project's Numba kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """Compile once, cache on disk, and release the GIL, so that threads can work on several frames at once."""
    options = {"cache": True, "nogil": True, "error_model": "numpy"}
    return cast(F, numba.njit(fastmath={"contract", "reassoc", "arcp", "nsz"}, **options)(function))
