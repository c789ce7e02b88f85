"""Working on several frames at once, in threads: the heavy parts release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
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


def one_thread_each() -> threadpool_limits:
    """A context that keeps BLAS from starting threads of its own, which fight ours over matrices this small."""
    return threadpool_limits(1, "blas")
