"""Steering glibc's allocator, which otherwise maps each image afresh, and keeps every thread's freed memory."""

import ctypes
import platform
import sys

import numpy as np

np.empty(31 << 20, np.uint8)  # once it has had a block this large back, it reuses smaller ones


def release_memory() -> None:
    """Return what is free to the system. Other systems' allocators are left to themselves."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
