"""Long work, written once as a generator: run to its end from scripts, or a step at a time in the window.

Closing a job cancels it. Undo may free any of Blender's data while a job waits, so a job keeps references to that
data only across yields that say `holds_scene`.
"""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

import bpy

from ..engine.errors import VCapError

Result = TypeVar("Result")

TICK = 0.05  # seconds between a job's turns in the window
TURN = 0.02  # seconds that a turn lasts
PRINT_INTERVAL = 5.0  # seconds between the progress lines of one stage


@dataclass(frozen=True)
class Status:
    stage: str
    done: int = 0
    total: int = 0
    holds_scene: bool = False  # the window takes no input but Esc until the next status
    waits_for_user: bool = False  # to leave Edit Mode
    detail: str = ""


@dataclass(frozen=True)
class Outcome:
    summary: str
    notes: tuple[str, ...] = ()
    then: Callable[[], object] | None = None  # called in the window, once the job has ended


Job = Generator[Status, None, Outcome]


class Meter:
    """A job's latest status, and the time left in its stage at the pace so far."""

    def __init__(self) -> None:
        self.status = self._first = Status("Starting")
        self._first_time = self._time = 0.0

    def update(self, status: Status, now: float) -> None:
        if status.stage != self.status.stage or status.done < self.status.done:
            self._first, self._first_time = status, now
        if status != self.status:
            self.status, self._time = status, now

    @property
    def fraction(self) -> float:
        return self.status.done / max(self.status.total, 1)

    @property
    def text(self) -> str:
        stage, done, total = self.status.stage, self.status.done, self.status.total
        if not total:
            return stage
        if done in (self._first.done, total):
            return f"{stage} {done}/{total}"
        left = round((self._time - self._first_time) / (done - self._first.done) * (total - done))
        return f"{stage} {done}/{total}, {left // 60}:{left % 60:02d} left"


def run(job: Generator[Status, None, Result]) -> Result:
    """Block until the job ends, printing its progress."""
    meter, printed_stage, printed_time = Meter(), "", 0.0
    with closing(job):
        while True:
            try:
                meter.update(next(job), now := time.monotonic())
            except StopIteration as end:
                return end.value
            if meter.status.waits_for_user:
                bpy.ops.object.mode_set(mode="OBJECT")
            if meter.status.stage != printed_stage or now - printed_time > PRINT_INTERVAL:
                print(f"VCap: {meter.text}", flush=True)
                printed_stage, printed_time = meter.status.stage, now


@dataclass(frozen=True)
class WindowJob:
    job: Job
    meter: Meter
    timer: bpy.types.Timer
    gives_way: bool


running: WindowJob | None = None  # the window runs one job at a time


def is_busy() -> bool:
    return bool(running and not running.gives_way)


class JobOperator(bpy.types.Operator):
    """A base for operators whose `execute` returns `self.start(context, job)`."""

    gives_way = False  # another job cancels this one, rather than being refused
    shares_escape = False  # Esc also reaches whatever else is running
    _job: Job | None = None

    def start(self, context: bpy.types.Context, job: Job) -> set[str]:
        global running
        try:
            if bpy.app.background or not self.options.is_invoke:
                return self._finish(run(job))
            if is_busy():
                raise VCapError("Another VCap job is running. Wait for it, or press Esc to cancel it.")
        except VCapError as error:
            return self._fail(error)
        stop()
        timer = context.window_manager.event_timer_add(TICK, window=context.window)
        running = WindowJob(job, Meter(), timer, self.gives_way)
        context.window_manager.modal_handler_add(self)
        self._job = job
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if running is None or running.job is not self._job:
            return {"CANCELLED", "PASS_THROUGH"}
        if event.type == "ESC" and event.value == "PRESS":
            stop()
            self.report({"WARNING"}, "Cancelled")
            return {"CANCELLED", "PASS_THROUGH"} if self.shares_escape else {"CANCELLED"}
        if event.type != "TIMER":
            return {"RUNNING_MODAL"} if running.meter.status.holds_scene else {"PASS_THROUGH"}
        try:
            deadline = time.monotonic() + TURN
            while time.monotonic() < deadline:
                running.meter.update(next(running.job), time.monotonic())
        except StopIteration as end:
            stop()
            if end.value.then:
                _later(end.value.then)
            return self._finish(end.value)
        except VCapError as error:
            stop()
            return self._fail(error)
        except BaseException:
            stop()
            raise
        _show(f"VCap: {running.meter.text}. Esc cancels")
        return {"PASS_THROUGH"}

    def cancel(self, context: bpy.types.Context) -> None:
        """Blender calls this when the window closes or another file opens, and when a file browser is dismissed."""
        if running and running.job is self._job:
            stop()

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return self.execute(context)

    def _finish(self, outcome: Outcome) -> set[str]:
        if outcome.summary:
            self.report({"INFO"}, outcome.summary)
        for note in outcome.notes:
            self.report({"WARNING"}, note)
        return {"FINISHED"}

    def _fail(self, error: VCapError) -> set[str]:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}


def _later(action: Callable[[], object]) -> None:
    """After the present operator has ended, and made its undo step."""

    def act() -> None:
        with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
            action()

    bpy.app.timers.register(act)


def redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                area.tag_redraw()


def _show(text: str | None) -> None:
    for window in bpy.context.window_manager.windows:
        window.workspace.status_text_set(text)
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in (("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")):
                    region.tag_redraw()


def stop() -> None:
    """End the window's job, if there is one."""
    global running
    if running:
        stopped, running = running, None
        bpy.context.window_manager.event_timer_remove(stopped.timer)
        stopped.job.close()
        _show(None)
