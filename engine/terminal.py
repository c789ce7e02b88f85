"""Progress on standard error: bars in a terminal, plain lines in a log."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

import rich.progress
from rich.console import Console

from .progress import Progress

LINE_INTERVAL = 5.0  # seconds between a stage's lines in a log
ESTIMATE_PERIOD = 300.0  # seconds of history behind the time left; some steps take a minute


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """A Progress that lasts as long as the block."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _Lines(console)
        return
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with rich.progress.Progress(*columns, console=console, speed_estimate_period=ESTIMATE_PERIOD) as bars:
        tasks: dict[str, rich.progress.TaskID] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            if done == 0:
                bars.reset(tasks[stage])
            bars.update(tasks[stage], completed=done, total=total)

        yield show


class _Lines:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._began: dict[str, tuple[float, int]] = {}  # each running stage's first time and count
        self._printed = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now, is_new = monotonic(), stage not in self._began
        began, first = self._began.setdefault(stage, (now, done))
        if not total:
            del self._began[stage]
            self._console.out(stage, highlight=False)
            return
        if done >= total:
            del self._began[stage]
            timing = f" in {timedelta(seconds=round(now - began))}"
        elif is_new:
            timing = ""
        elif done > first and now - self._printed >= LINE_INTERVAL:
            timing = f", {timedelta(seconds=round((now - began) * (total - done) / (done - first)))} left"
        else:
            return
        self._printed = now
        self._console.out(f"{stage}: {done}/{total}{timing}", highlight=False)
