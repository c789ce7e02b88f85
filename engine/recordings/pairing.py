"""Which depth image goes with which colour image."""

import numpy as np

FURTHEST = 0.75  # of a frame's interval; further apart than this, the true partner is missing


def pair_by_time(
    colors: np.ndarray, depths: np.ndarray, interval: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Indices into two increasing lists of times, with no image used twice.

    `interval` is the faster stream's time between frames; it is measured if not given.
    """
    if not len(colors) or not len(depths):
        return np.zeros(0, int), np.zeros(0, int)
    usual = [np.median(np.diff(times)) for times in (colors, depths) if len(times) > 1]
    interval = interval or min((step for step in usual if step > 0), default=np.inf)
    # Streams half a frame apart would change partners with every jitter, so their steady offset is taken out first.
    phases = 2j * np.pi * (colors - depths[_nearest(depths, colors)]) / interval
    shift = np.angle(np.exp(phases).sum()) / (2 * np.pi) * interval if np.isfinite(interval) else 0
    partners = _nearest(depths, colors - shift)
    apart = np.abs(colors - shift - depths[partners])
    order = np.lexsort((apart, partners))
    chosen = order[np.unique(partners[order], return_index=True)[1]]
    chosen = chosen[np.abs(colors[chosen] - depths[partners[chosen]]) <= FURTHEST * interval]
    return chosen, partners[chosen]


def _nearest(times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.searchsorted((times[1:] + times[:-1]) / 2, wanted)
