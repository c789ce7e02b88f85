"""When a RealSense exposed each image.

A file's index has only the times at which images reached the computer, which jitter, and lag more for colour than for
depth. The sensor's own times are inside the messages, and unpacking them all would take minutes. They are evenly spaced
while no frame is dropped, so a few are read, and more around each drop.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import numpy as np

FIRST_READS, MOST_READS = 12, 100  # for one stream
ALL_READ = 32  # images; a stream this short is read whole
STEADY = 0.02  # by which the sensor's pace may differ from its stated rate
OTHER_CLOCK = 1.0  # seconds by which two streams' delays must differ for their clocks to be unrelated


def exposure_times(arrivals: np.ndarray, fps: float, stamp: Callable[[int], tuple[int, float]]) -> np.ndarray | None:
    """Seconds for each image, given `stamp`, which reads one's count and time. None if that clock is unusable."""
    known: dict[int, tuple[int, float]] = {}

    def read(index: int) -> bool:
        with suppress(ValueError, LookupError, EOFError):  # a damaged image is reported when its frame is read
            known[index] = stamp(index)
        return index in known

    def steady(first: int, last: int) -> bool:
        counted, elapsed = np.subtract(known[last], known[first], dtype=float)
        return counted == last - first and abs(elapsed * fps / counted - 1) < STEADY

    count = len(arrivals)
    spread = np.linspace(0, count - 1, count if count <= ALL_READ else FIRST_READS).round().astype(int)
    for index in spread.tolist():
        read(index) or read(max(index - 1, 0))
    spans = deque(pairwise(sorted(known)))
    while spans and len(known) < MOST_READS:
        first, last = spans.popleft()
        if last - first > 1 and not steady(first, last) and read(middle := (first + last) // 2):
            spans += [(first, middle), (middle, last)]
    indices = sorted(known)
    seconds = np.array([known[index][1] for index in indices])
    if not indices or not (np.abs(seconds) < 1e12).all() or (np.diff(seconds) < 0).any():
        return None
    if count > 1 and seconds[0] == seconds[-1]:
        return None
    times = arrivals + np.interp(np.arange(count), indices, seconds - arrivals[indices])  # where drops are many
    times[indices] = seconds
    if indices[-1] == count - 2:  # a recording that was killed can lack its last stamp
        times[-1] = seconds[-1] + 1 / fps
    for first, last in pairwise(indices):
        if steady(first, last):
            times[first : last + 1] = np.linspace(known[first][1], known[last][1], last - first + 1)
    return times


def on_one_clock(arrivals: list[np.ndarray], exposures: list[np.ndarray | None]) -> list[np.ndarray]:
    """The best times that two streams can be compared by."""
    first, second = exposures
    if first is None or second is None:
        return arrivals
    lag = (first[:9] - arrivals[0][:9]).max() - (second[:9] - arrivals[1][:9]).max()
    return [first, second + lag if abs(lag) > OTHER_CLOCK else second]
