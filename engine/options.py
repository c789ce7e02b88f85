"""Options that several commands have."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from .errors import VCapError

RANGE = re.compile(r"\s*(\d{0,9})\s*:\s*(\d{0,9})\s*")  # A:B, with either end optional

Cache = Annotated[Path | None, Option(help="The folder for prepared results.", show_default="the user's")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Weights = Annotated[
    Path | None, Option(help="The method's weights, from `vcap train`.", show_default="those that VCap comes with")
]
Seed = Annotated[int, Option(min=0, help="Decides everything that is random.")]


class Method(StrEnum):
    surface = "surface"
    paper = "paper"


def parse_frames(text: str, count: int) -> range:
    """A:B, with either end optional, within a recording of `count` frames."""
    match = RANGE.fullmatch(text)
    frames = range(int(match[1] or 0), int(match[2] or count)) if match else range(0)
    if not frames or frames.stop > count:
        raise VCapError(f"--frames cannot be {text}. Give a range within 0:{count}; its end is excluded.")
    return frames


def parse_size(text: str) -> tuple[int, int]:
    """WxH to (width, height)."""
    from .recordings.limits import MAX_SIDE

    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX]\s*(\d{1,9})\s*", text)
    if match is None or not all(1 <= int(side) <= MAX_SIDE for side in match.groups()):
        raise VCapError(f"--size cannot be {text}. Give a width and a height up to {MAX_SIDE}, such as 1280x720.")
    return int(match[1]), int(match[2])
