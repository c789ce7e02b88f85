"""What the user should know about a prepared take."""

from itertools import groupby

import numpy as np

from .fusion.performer import Performer

SIDES = {"front": (0, -1, 0), "back": (0, 1, 0), "left side": (1, 0, 0), "right side": (-1, 0, 0)}  # in body axes
SEEN = 0.3  # coverage at which a point's colour is its own
MOSTLY = 0.5  # of a side's points
RANGES_SHOWN = 8


def bridged_note(found: list[int], count: int) -> list[str]:
    missed = sorted(set(range(count)) - set(found))
    if not missed:
        return []
    runs = [[frame for _, frame in run] for _, run in groupby(enumerate(missed), lambda pair: pair[1] - pair[0])]
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    listed = ", ".join(ranges[:RANGES_SHOWN]) + (" and others" if len(ranges) > RANGES_SHOWN else "")
    return [
        f"The performer was not found in {len(missed)} of the take's {count} frames ({listed}). "
        "They are bridged from the frames around them."
    ]


def unseen_note(performer: Performer, has_bank: bool) -> list[str]:
    surface = performer.surface
    seen = performer.texture.coverage > SEEN
    in_frame = surface.vertices[:, 2] > np.percentile(surface.vertices[seen, 2], 2) if seen.any() else ~seen
    unseen = [name for name, side in SIDES.items() if seen[in_frame & (surface.normals @ side > 0.8)].mean() < MOSTLY]
    if in_frame.mean() < 0.8:
        unseen.append("legs")
    if not unseen:
        return []
    sides = " and ".join(filter(None, [", ".join(unseen[:-1]), unseen[-1]]))
    remedy = "Film the bank again as one full turn" if has_bank else "Add a bank: one full turn on the spot"
    source = "The bank" if has_bank else "The take, which is its own bank,"
    return [f"{source} never shows the performer's {sides}, so that is filled in. {remedy}, head to toe."]
