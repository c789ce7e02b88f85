"""Working on several frames at once, in threads: the heavy parts release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
R = TypeVar("R")

WORKERS = min(os.cpu_count() or 1, 8)  # more would only wait for the GIL, and hold more frames


def in_order(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, working a few items ahead, so that a long take is never in memory whole."""
    with ThreadPoolExecutor(WORKERS) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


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
