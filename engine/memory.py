"""Steering glibc's allocator, which otherwise maps each image afresh, and Python's collector."""

import atexit
import ctypes
import gc
import platform
import sys

COLLECT_EVERY = 50_000  # objects; at Python's 700, collecting takes a fifth of the time that imports do
TRIM_THRESHOLD, MMAP_MAX, ARENA_MAX = -1, -4, -8  # mallopt's parameters

_glibc = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
if _glibc:  # one heap for all threads and sizes, which reuses free memory rather than fault it in again
    for _setting in ((ARENA_MAX, 1), (MMAP_MAX, 0), (TRIM_THRESHOLD, 2**29)):
        _glibc.mallopt(*_setting)


def collect_seldom() -> None:
    """For a process that is VCap's own."""
    gc.set_threshold(COLLECT_EVERY)
    atexit.register(_end_quickly)


def _end_quickly() -> None:
    """Python would search all of torch for cycles as it ends. Triton, which training loads, needs that search."""
    if "triton" not in sys.modules:
        gc.freeze()


def release_memory() -> None:
    """Return what is free to the system. Other systems' allocators are left to themselves."""
    if _glibc:
        _glibc.malloc_trim(0)
