"""Sharing a batch's frames out among a farm's tasks. Shared by the engine and the add-on."""

import re
from collections.abc import Sequence

from .errors import VCapError

WHOLE = "1/1"
HELP = "Only the Ith of N equal runs of the frames, counted from 1, for one task of a farm."


def chunk_of(frames: Sequence[int], chunk: str) -> Sequence[int]:
    """The run of `frames` that I/N names. It may be empty, if there are more runs than frames."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", chunk)
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise VCapError(f"--chunk cannot be {chunk}. Give it as I/N, with I from 1 to N, such as 2/8.")
    start, stop = (-(-len(frames) * index // int(match[2])) for index in (int(match[1]) - 1, int(match[1])))
    return frames[start:stop]


def tally(total: int, kept: int, noun: str, folder: object) -> str:
    """What a batch did."""
    made = f"Wrote {total - kept} {noun}{'s' * (total - kept != 1)} to {folder}"
    return f"{made}; {kept} more {'was' if kept == 1 else 'were'} up to date" if kept else made
