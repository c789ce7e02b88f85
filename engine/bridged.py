"""Telling the user which frames were bridged."""

from itertools import groupby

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
