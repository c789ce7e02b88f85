"""Compiled kernels on disk, where Numba would keep them: in NUMBA_CACHE_DIR, beside the code, or in the user's cache.

Numba's own store numbers its files through an index. Two processes can take one number, and a killed one can leave the
index pointing at older code; either runs the wrong machine code. Here a file is named for its key, and checked.
"""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.serialize import dumps

from .errors import VCapError
from .files import atomic


def cached(dispatcher: Any) -> Any:
    """Have a jitted function keep its machine code. With nowhere to write, each process compiles it."""
    with suppress(RuntimeError):
        dispatcher._cache = _keep_in_files(FunctionCache(dispatcher.py_func), dispatcher.py_func)
    return dispatcher


def cached_for_gpu(dispatcher: Any) -> Any:
    with suppress(RuntimeError):
        dispatcher.enable_caching()
        _keep_in_files(dispatcher._cache, dispatcher.py_func)
    return dispatcher


def _keep_in_files(cache: Any, function: Any) -> Any:
    stem = ".".join([*function.__module__.split(".")[-2:], function.__name__])
    # Kernels from other files are compiled into this one, so it is out of date whenever they are.
    others = [each for each in function.__globals__.values() if isinstance(each, Dispatcher)]
    stores = [
        getattr(vars(each)["_cache"], "_cache_file", None) for each in others if each.__module__ != function.__module__
    ]
    imported = [each.sources for each in stores if isinstance(each, _Files)]
    cache._cache_file = _Files(Path(cache.cache_path), stem, (cache._impl.locator.get_source_stamp(), *imported))
    return cache


class _Files:
    """A key is Numba's: the signature, the processor, and a digest of the bytecode."""

    def __init__(self, folder: Path, stem: str, sources: tuple) -> None:
        self._folder, self._stem, self.sources = folder, stem, sources

    def load(self, key: tuple) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            if stored[:32] == self._check(key, stored[32:]):
                return pickle.loads(stored[32:])  # as Numba does, and only from its folders: never from VCAP_CACHE
        return None

    def save(self, key: tuple, data: Any) -> None:
        code = dumps(data)
        with suppress(OSError, VCapError), atomic(self._path(key)) as scratch:  # a full disk costs only a compilation
            scratch.write_bytes(self._check(key, code) + code)

    def _path(self, key: tuple) -> Path:
        kind = hashlib.sha256(repr((key[:2], sys.version_info[:2])).encode()).hexdigest()[:16]
        return self._folder / f"{self._stem}.{kind}.kernel"

    def _check(self, key: tuple, code: bytes) -> bytes:
        return hashlib.sha256(os.fsencode(repr((key, self.sources, numba.__version__))) + code).digest()
