"""A benchmark's rows. Shared by the engine and the add-on."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median
from typing import Any

MARK = "VCap measured "  # starts the line on which a child process gives its results
HEADING = f"{'':62}{'Median':>10}{'Peak, MB':>10}  Target"


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str = "s"  # or "times"
    peak: float | None = None  # megabytes, of the largest process
    target: str = ""


def line(row: Row) -> str:
    value, unit = (1000 * row.value, "ms") if row.unit == "s" and abs(row.value) < 1 else (row.value, row.unit)
    figure = f"{value:.{2 if abs(value) < 10 else 1 if abs(value) < 100 else 0}f} {'x' if unit == 'times' else unit:2}"
    return f"  {row.name:60}{figure:>10}{f'{row.peak:.0f}' if row.peak else '':>10}  {row.target}".rstrip()


def seconds(action: Callable[..., object], *arguments: Any, **options: Any) -> float:
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def median_seconds(action: Callable[[Any], object], items: Iterable[Any]) -> float:
    return median(seconds(action, item) for item in items)


def hand_over(results: dict[str, Any]) -> None:
    print(f"\n{MARK}{json.dumps(results)}", flush=True)
