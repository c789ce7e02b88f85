"""Steering glibc's allocator, which otherwise maps each image afresh, and keeps every thread's freed memory."""

import ctypes
import platform
import sys

TRIM_THRESHOLD, MMAP_MAX, ARENA_MAX = -1, -4, -8  # mallopt's parameters

_glibc = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
if _glibc:  # one heap for all threads and sizes, whose free memory waits for `release_memory`
    for _setting in ((ARENA_MAX, 1), (MMAP_MAX, 0), (TRIM_THRESHOLD, 2**29)):
        _glibc.mallopt(*_setting)


def release_memory() -> None:
    """Return what is free to the system. Other systems' allocators are left to themselves."""
    if _glibc:
        _glibc.malloc_trim(0)
