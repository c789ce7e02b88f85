"""Running what is timed. Each step has a process of its own, so that its memory is its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

from ..errors import VCapError
from ..files import explained, scratch_folder
from ..launch import ROOT, SCRIPT, launch_arguments, launch_environment
from .report import MARK, Row

# This very copy's `vcap` command, and its add-on being enabled.
COMMAND = """
import runpy, sys
runpy.run_path(sys.argv.pop(1))["load"]("engine.cli").main()
"""
ENABLE = """
import json, os, runpy, sys, time, bpy
load, began = runpy.run_path({launch!r})["load"], time.perf_counter()
load("engine")
sys.modules["vcap"].register()
print({mark!r} + json.dumps(dict(enabling=time.perf_counter() - began)), flush=True)
os._exit(0)
"""


@dataclass(frozen=True)
class Case:
    name: str
    take: Path
    bank: Path | None

    @property
    def arguments(self) -> list[str | Path]:
        return [self.take, *(("--bank", self.bank) if self.bank else ())]


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak: float | None  # megabytes, of the largest process; Windows does not tell
    results: dict[str, Any]

    def row(self, name: str, target: str = "") -> Row:
        return Row(name, self.seconds, "s", self.peak, target)


@contextmanager
def workplace(work: Path | None) -> Iterator[tuple[Path, Path]]:
    """A folder that lasts for the run, and one for the inputs and their cache, which is `work` if that is given."""
    parent = (work or Path(tempfile.gettempdir())).absolute()
    with explained(parent), scratch_folder(parent) as scratch:
        yield scratch, parent if work else scratch


@dataclass
class Bench:
    scratch: Path
    kept: Path
    take: Path | None
    bank: Path | None
    only_small: bool
    blender: list[str]
    repeats: int
    rows: list[Row] = field(default_factory=list)
    _ready: set[Case] = field(default_factory=set)

    small = Case("small", ROOT / "samples/take", ROOT / "samples/bank")

    @cached_property
    def large(self) -> Case:
        if self.take:
            return Case("yours", self.take.absolute(), self.bank and self.bank.absolute())
        if self.only_small:
            return self.small
        self.python("enlarge", self.small, out=self.kept / "large")
        return Case("large", self.kept / "large/take", self.kept / "large/bank")

    @property
    def cases(self) -> list[Case]:
        return list(dict.fromkeys([self.small, self.large]))

    @property
    def cache(self) -> Path:
        return self.kept / "cache"

    @property
    def out(self) -> Path:
        """An empty folder, so that no batch finds its work done."""
        shutil.rmtree(folder := self.scratch / "out", ignore_errors=True)
        folder.mkdir()
        return folder

    def ready(self, case: Case) -> Case:
        """Prepared, and with every kernel compiled."""
        if case not in self._ready:
            self.python("warm", case)
            self._ready.add(case)
        return case

    def found(self, name: str) -> float | None:
        return next((row.value for row in self.rows if row.name == name), None)

    def python(self, probe: str, case: Case | None = None, **values: object) -> Measured:
        """Call a function of probes.py."""
        return self._measure([sys.executable, *launch_arguments("engine.bench.probes", self._job(probe, case, values))])

    def in_blender(self, probe: str, case: Case | None = None, **values: object) -> Measured:
        """Call a function of the add-on's bench.py."""
        return self._measure([*self.blender, *launch_arguments("vcap_addon.bench", self._job(probe, case, values))])

    def vcap(self, *arguments: object) -> Measured:
        return self._measure([sys.executable, "-c", COMMAND, str(SCRIPT), *map(str, arguments)])

    def enabling(self) -> Measured:
        """Of the add-on, in a Blender that has imported none of it."""
        (script := self.scratch / "enable.py").write_text(ENABLE.format(launch=str(SCRIPT), mark=MARK), "utf-8")
        return self._measure([*self.blender, str(script)])

    def _job(self, probe: str, case: Case | None, values: dict[str, object]) -> Path:
        values = values | ({"take": case.take, "bank": case.bank} if case else {})
        (job := self.scratch / "job.json").write_text(json.dumps([probe, values], default=str))
        return job

    def _measure(self, command: list[str]) -> Measured:
        variables = launch_environment() | {"VCAP_CACHE": str(self.cache), "VCAP_PYTHON": sys.executable}
        with (self.scratch / "log").open("w+", encoding="utf-8", errors="replace") as log:
            began, peak = time.perf_counter(), None
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=variables)
            try:
                if sys.platform != "win32":
                    _, status, usage = os.wait4(process.pid, 0)
                    process.returncode = os.waitstatus_to_exitcode(status)
                    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
                process.wait()
            finally:
                process.kill()
            seconds = time.perf_counter() - began
            log.seek(0)
            lines = log.read().strip().splitlines() or [f"exit code {process.returncode}"]
        if process.returncode:
            cause = next((each for each in reversed(lines) if "Error" in each), lines[-1])
            raise VCapError(f"A step of the benchmark failed: {cause.removeprefix('Error: ')}")
        results: dict[str, Any] = next(
            (json.loads(each.removeprefix(MARK)) for each in lines if each.startswith(MARK)), {}
        )
        return Measured(seconds, peak, results)


def middle(runs: Sequence[Measured]) -> Measured:
    """The median of each figure, and the greatest peak."""
    results = {name: median(run.results[name] for run in runs) for name in runs[0].results}
    return Measured(median(run.seconds for run in runs), max(run.peak or 0 for run in runs) or None, results)
