"""Recording for the add-on. Pictures go to it, and Stop comes from it, as files in a shared folder."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..progress import Progress
from .guide import Cue
from .plan import PREVIEW_FILE, STOP_FILE, Plan, Recorded
from .session import record

REDRAW = 0.06  # seconds between the window's pictures


def record_remotely(plan: Plan, folder: Path, progress: Progress) -> Recorded:
    latest, text, written = np.zeros((9, 16, 3), np.uint8), "", 0.0

    def show(cue: Cue, picture: np.ndarray | None) -> None:
        nonlocal latest, text, written
        if (folder / STOP_FILE).exists():
            raise KeyboardInterrupt
        if cue.text != text:
            progress(text := cue.text, 0, 0)
        latest = latest if picture is None else picture
        if time.monotonic() - written > REDRAW:
            written = time.monotonic()
            with suppress(OSError):  # Windows refuses while the add-on is reading the last one
                np.savez(folder / "next.npz", picture=latest, text=cue.text, beat=cue.beat, done=cue.done)
                (folder / "next.npz").replace(folder / PREVIEW_FILE)

    return record(plan, show)
