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
        dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher


class _Cache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stem = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        # Kernels from other files are compiled into this one, so it is out of date whenever they are.
        others = [each for each in function.__globals__.values() if isinstance(each, Dispatcher)]
        caches = [vars(each)["_cache"] for each in others if each.__module__ != function.__module__]
        imported = [each.sources for each in caches if isinstance(each, _Cache)]
        self.sources: tuple = self._impl.locator.get_source_stamp(), *imported
        self._cache_file = _Files(Path(self.cache_path), stem, self.sources)

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError, VCapError):  # a full disk costs only the time to compile again
            super().save_overload(signature, data)


class _Files:
    """A key is Numba's: the signature, the processor, and a digest of the bytecode."""

    def __init__(self, folder: Path, stem: str, source: object) -> None:
        self._folder, self._stem, self._source = folder, stem, source

    def load(self, key: tuple) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            if stored[:32] == self._check(key, stored[32:]):
                return pickle.loads(stored[32:])  # as Numba does, and only from its folders: never from VCAP_CACHE
        return None

    def save(self, key: tuple, data: Any) -> None:
        code = dumps(data)
        with atomic(self._path(key)) as scratch:
            scratch.write_bytes(self._check(key, code) + code)

    def _path(self, key: tuple) -> Path:
        kind = hashlib.sha256(repr((key[:2], sys.version_info[:2])).encode()).hexdigest()[:16]
        return self._folder / f"{self._stem}.{kind}.kernel"

    def _check(self, key: tuple, code: bytes) -> bytes:
        return hashlib.sha256(os.fsencode(repr((key, self._source, numba.__version__))) + code).digest()
