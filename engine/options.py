"""Options that several commands have."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from .errors import VCapError

Cache = Annotated[Path | None, Option(help="The folder for prepared results.", show_default="the user's")]
Seed = Annotated[int, Option(min=0, help="Decides everything that is random.")]


def parse_frames(text: str, count: int) -> range:
    """A:B, with either end optional, within a recording of `count` frames."""
    match = re.fullmatch(r"\s*(\d{0,9})\s*:\s*(\d{0,9})\s*", text)
    frames = range(int(match[1] or 0), int(match[2] or count)) if match else range(0)
    if not frames or frames.stop > count:
        raise VCapError(f"--frames cannot be {text}. Give a range within 0:{count}; its end is excluded.")
    return frames
