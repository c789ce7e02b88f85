"""Working on several frames at once, in threads: the heavy parts release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from itertools import pairwise
from threading import Lock, current_thread, main_thread
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from . import memory  # noqa: F401, which sets the allocator up before any thread starts

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1  # that a farm grants
WORKERS = min(CORES, 8)  # more would only wait for the GIL, and hold more frames
AHEAD = WORKERS + 2  # items begun before the first of them is waited for, so that a slow one leaves no core idle


def in_order(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, working a few items ahead, so that a long take is never in memory whole."""
    with ThreadPoolExecutor(WORKERS) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_bands(function: Callable[[int, int], None], work: np.ndarray) -> None:
    """Call `function(start, stop)` over the rows, which each hold this much `work`.

    That is on all cores, unless the caller is already one of several.
    """
    if current_thread() is main_thread():
        cuts = np.searchsorted(np.cumsum(work), np.arange(1, WORKERS) * work.sum() / WORKERS)
        list(in_order(lambda band: function(*band), pairwise(np.unique([0, *cuts, len(work)]).tolist())))
    else:
        function(0, len(work))


def shared_results(function: Callable[[int], R]) -> Callable[[int], R]:
    """Keep the last few results, each worked out once however many threads ask for it together."""
    finding = Lock()

    @lru_cache(WORKERS + 1)
    def slots(key: int) -> "tuple[Lock, list[R]]":
        return Lock(), []

    def shared(key: int) -> R:
        with finding:
            lock, result = slots(key)
        with lock:
            if not result:
                result.append(function(key))
        return result[0]

    return shared


def one_thread_each() -> AbstractContextManager:
    """Keeps BLAS from waking threads of its own, which spin on a core for 0.1 s after even a 4x4 inverse."""
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
