"""`vcap record`, with its preview in the terminal."""

import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ..options import parse_size
from .plan import Plan

if TYPE_CHECKING:
    import numpy as np
    from rich.console import Console
    from rich.text import Text

    from .guide import Cue

REDRAW = 0.1  # seconds between a terminal's pictures
PREVIEW_COLUMNS = 100


def record(
    out: Annotated[Path, Option("--out", "-o", help="The new .db3 file.")],
    bank: Annotated[bool, Option("--bank", help="Guide the performer through one turn, and stop after it.")] = False,
    seconds: Annotated[
        float | None, Option(min=0.1, help="Of the take, or of the turn.", show_default="until Ctrl+C; a turn takes 8")
    ] = None,
    countdown: Annotated[float, Option(min=0, help="Seconds before it starts.")] = 5,
    size: Annotated[str, Option(metavar="WxH", help="The colour images' size.")] = "1280x720",
    fps: Annotated[int, Option(min=1, help="Frames per second.")] = 30,
    camera: Annotated[str, Option(help="A serial number, or a .bag or .db3 to play in a camera's place.")] = "",
    relock: Annotated[bool, Option("--relock", help="Measure the exposure again, after the light changed.")] = False,
) -> None:
    """Record a take or a bank from a RealSense. Ctrl+C stops it and keeps the file."""
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    from . import session

    plan = Plan(out, bank, seconds, countdown, parse_size(size), fps, camera, relock)
    console, beat, drawn = Console(stderr=True), "", 0.0
    for stop in signal.SIGINT, signal.SIGTERM:  # a shell starts a background job with the first ignored
        signal.signal(stop, signal.default_int_handler)

    def show(cue: "Cue", picture: "np.ndarray | None") -> None:
        nonlocal beat, drawn
        if cue.beat != beat:
            beat = cue.beat
            console.bell()
            if not console.is_terminal:
                console.out(cue.text, highlight=False)
        if console.is_terminal and picture is not None and time.monotonic() - drawn > REDRAW:
            drawn, preview = time.monotonic(), _blocks(picture, console)
            bar = ProgressBar(1, cue.done, width=min(console.width, PREVIEW_COLUMNS))
            live.update(Group(preview, Text(cue.text, "bold"), bar), refresh=True)

    with Live(console=console, auto_refresh=False, transient=True) as live:
        recorded = session.record(plan, show)
    for note in recorded.notes:
        typer.echo(f"Note: {note}", err=True)
    typer.echo(recorded.summary)
    raise typer.Exit(0 if recorded.path else 1)


def _blocks(picture: "np.ndarray", console: "Console") -> "Text":
    """Two pixels to a character."""
    import cv2
    from rich.color import Color
    from rich.style import Style
    from rich.text import Text

    height, width = picture.shape[:2]
    scale = min(min(console.width, PREVIEW_COLUMNS) / width, 2 * (console.height - 4) / height)
    size = max(int(width * scale), 1), 2 * max(int(height * scale / 2), 1)
    rows, text = cv2.resize(picture, size, interpolation=cv2.INTER_AREA).tolist(), Text(end="")
    for upper, lower in zip(rows[::2], rows[1::2]):
        for top, bottom in zip(upper, lower):
            text.append("▀", Style.from_color(Color.from_rgb(*top), Color.from_rgb(*bottom)))
        text.append("\n")
    return text
