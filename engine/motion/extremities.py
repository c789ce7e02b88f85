"""Telling the head, hands and feet of a branching shape, a skeleton or a surface, from distances along it alone."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

CANDIDATES = 8  # ends that are considered: the five, and a tail, a hem or a prop
# Between the head, the hands and the feet of a person, along the body, in statures.
HUMAN = np.array(
    [
        [0.0, 0.63, 0.63, 1.08, 1.08],
        [0.63, 0.0, 1.0, 1.27, 1.27],
        [0.63, 1.0, 0.0, 1.27, 1.27],
        [1.08, 1.27, 1.27, 0.0, 1.12],
        [1.08, 1.27, 1.27, 1.12, 0.0],
    ]
)


def rank_extremities(distances_from: Callable[[int], np.ndarray]) -> list[tuple[float, np.ndarray]]:
    """Readings of the shape, the most human first: a misfit in statures, and the head, two hands and two feet [5].

    `distances_from` gives one node's distance along the shape to every node. Left and right are not told apart.
    """
    ends: list[int] = []
    rows, nearest = [], distances_from(0)
    while len(ends) < CANDIDATES and nearest.max() > 0:
        ends.append(int(nearest.argmax()))
        rows.append(distances_from(ends[-1]))
        nearest = np.min(rows, axis=0)
    readings = [
        (head, *hands, *feet)
        for head in range(len(ends))
        for hands in combinations(sorted({*range(len(ends))} - {head}), 2)
        for feet in combinations(sorted({*range(len(ends))} - {head, *hands}), 2)
    ]
    if not readings:
        return []
    chosen = np.array(readings)
    measured = np.array(rows)[:, ends][chosen[:, :, None], chosen[:, None]]
    statures = measured.sum(axis=(1, 2), keepdims=True) / HUMAN.sum()
    # The ends that were found first stick out furthest, and are the likeliest.
    misfits = np.sqrt(((measured / statures - HUMAN) ** 2).mean(axis=(1, 2))) + 0.005 * (chosen.sum(axis=1) - 10)
    return [(float(misfits[index]), np.array(ends)[chosen[index]]) for index in np.argsort(misfits, kind="stable")]
