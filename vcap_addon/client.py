"""The add-on's end of the worker."""

import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

import bpy

from ..engine import messages
from ..engine.errors import VCapError
from ..engine.files import explained, scratch_folder
from ..engine.launch import launch_arguments, launch_environment
from .jobs import Status
from .preferences import WHERE_TO_SET, engine_python

Reply = TypeVar("Reply")

POLL = 0.01  # seconds that waiting for a reply may hold up the window
IDLE_SECONDS = 120.0
EXIT_WAIT = 3.0  # seconds; longer than the worker gives itself


class Worker:
    """A running engine. A temporary folder holds the messages' arrays and the engine's log."""

    def __init__(self, python: str, variables: dict[str, str]) -> None:
        self._temporary = ExitStack()
        with explained(temporary := Path(tempfile.gettempdir())):
            folder = self._temporary.enter_context(scratch_folder(temporary))
        self._python, self._variables, self._folder, self._log = python, variables, folder, folder / "log"
        try:
            with self._log.open("wb") as log:  # a file, unlike a pipe, never fills and stalls the engine
                self._process = subprocess.Popen(
                    [python, *launch_arguments("engine.worker", folder)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=variables,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except OSError as error:
            raise VCapError(f"Cannot run {python}: {error.strerror}. Check {WHERE_TO_SET}.") from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def serves(self, python: str, variables: dict[str, str]) -> bool:
        changed = {name for name, _ in variables.items() ^ self._variables.items() if name.startswith("VCAP_")}
        return python == self._python and not changed and self._process.poll() is None

    def send(self, request: object) -> None:
        with explained(self._folder):
            line = messages.encode(request, self._folder)
        with suppress(OSError):  # a dead worker is reported where its output ends
            self._requests.write(line)
            self._requests.flush()

    def ask(self, request: object, kind: type[Reply]) -> Generator[Status, None, Reply]:
        """Yields often while the engine works, and returns its reply."""
        self.send(request)
        status = Status("Waiting for the engine")
        while True:
            yield status
            with suppress(queue.Empty):
                reply = self._decode(self._lines.get(timeout=POLL))
                if isinstance(reply, messages.Failure):
                    raise VCapError(reply.message)
                if isinstance(reply, kind):
                    return reply
                assert isinstance(reply, messages.Step)
                status = Status(reply.stage, reply.done, reply.total)

    def stop(self) -> None:
        self._end()
        self._temporary.close()

    def _end(self) -> None:
        with suppress(OSError):
            self._requests.close()
        try:
            self._process.wait(EXIT_WAIT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _listen(self) -> None:
        with self._replies:
            for line in self._replies:
                if line.startswith(b'{"type"'):  # a wrapper script may print before the worker takes over stdout
                    self._lines.put(line)
        self._lines.put(b"")

    def _decode(self, line: bytes) -> object:
        if line:
            return messages.decode(line, self._folder)
        self._end()
        log = self._log.read_text(encoding="utf-8", errors="replace").strip()
        last = log.rpartition("\n")[2]
        if last.startswith(("ModuleNotFoundError", "ImportError")):
            raise VCapError(
                f"{self._python} lacks the engine's dependencies ({last}). Install them, or change {WHERE_TO_SET}."
            )
        print(log, file=sys.stderr)
        raise VCapError(
            f"The engine stopped with exit code {self._process.returncode}{f' ({last})' if last else ''}. "
            f"It may have run out of memory, or {self._python} may not be Python 3.11 or later. "
            "Its log is in the system console; trying again starts a new engine."
        )


_idle: list[tuple[Worker, threading.Timer]] = []
_idle_lock = threading.Lock()


def ask(request: object, kind: type[Reply]) -> Generator[Status, None, Reply]:
    """Yields often while the engine works, and returns its reply. Closing this stops the engine.

    An engine that has answered waits a while for the next request, which saves its start, then ends to free its memory.
    """
    worker = _take_or_start()
    try:
        reply = yield from worker.ask(request, kind)
    except BaseException:
        threading.Thread(target=worker.stop).start()  # the window need not wait for that
        raise
    _keep(worker)
    return reply


def warm_up() -> None:
    """Start the engine now, for a request to render that is still being worked out."""
    with suppress(VCapError):  # that request will meet it again
        worker = _take_or_start()
        worker.send(messages.WarmUp())
        _keep(worker)


def _take_or_start() -> Worker:
    python, variables = engine_python(), launch_environment() | ({} if bpy.app.online_access else {"VCAP_OFFLINE": "1"})
    worker = _take_idle()
    if worker and not worker.serves(python, variables):
        worker.stop()
        worker = None
    return worker or Worker(python, variables)


def _keep(worker: Worker) -> None:
    stop_idle_worker()
    timer = threading.Timer(IDLE_SECONDS, stop_idle_worker)
    timer.daemon = True
    with _idle_lock:
        _idle.append((worker, timer))
        timer.start()


def _take_idle() -> Worker | None:
    with _idle_lock:
        if not _idle:
            return None
        worker, timer = _idle.pop()
        timer.cancel()
    return worker


def stop_idle_worker() -> None:
    if worker := _take_idle():
        worker.stop()
