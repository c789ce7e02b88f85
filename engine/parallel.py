"""Working on several frames at once, in threads: the heavy parts release the GIL."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import pairwise
from threading import Lock, current_thread, main_thread
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from .memory import release_memory

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1  # that a farm grants
WORKERS = min(CORES, 8)  # more would only wait for the GIL, and hold more frames
AHEAD = WORKERS + 2  # items begun before the first of them is waited for, so that a slow one leaves no core idle
RELEASE_EVERY = 100  # items; releasing memory costs about as much as one


def in_order(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, working a few items ahead, so that a long take is never in memory whole."""
    with ThreadPoolExecutor(WORKERS) as pool:
        pending: deque[Future[R]] = deque()
        for count, item in enumerate(items, 1):
            if count % RELEASE_EVERY == 0:
                release_memory()
            pending.append(pool.submit(function, item))
            if len(pending) > AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def side_by_side(*calls: Callable[[], Any]) -> list[Any]:
    """Their results: on all cores, unless the caller is already one of several."""
    return list((in_order if current_thread() is main_thread() else map)(operator.call, calls))


def in_bands(function: Callable[[int, int], None], count: int) -> None:
    """Call `function(start, stop)` over range(count), `side_by_side`."""
    ends = np.linspace(0, count, 4 * WORKERS + 1, dtype=int).tolist()
    side_by_side(*(partial(function, *band) for band in pairwise(ends)))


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


def one_thread_each() -> threadpool_limits:
    """A context that keeps BLAS from starting threads of its own, which fight ours over matrices this small."""
    return threadpool_limits(1, "blas")
