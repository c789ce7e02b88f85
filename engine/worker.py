"""The engine as the add-on's child process. It answers requests until its input ends."""

import _thread
import os
import queue
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from . import messages
from .errors import VCapError
from .progress import Progress, steps

if TYPE_CHECKING:
    from .capture import Capture

GRACE = 2.0  # seconds for interrupted work to remove its scratch files


def main(folder: Path) -> None:
    """Serve the standard streams; `folder` holds the messages' arrays."""
    requests, replies = _take_streams()
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a parent started in the background passes on SIG_IGN

    def send(message: object) -> None:
        replies.write(messages.encode(message, folder))
        replies.flush()

    def progress(stage: str, done: int, total: int) -> None:
        send(messages.Step(stage, done, total))

    with suppress(KeyboardInterrupt):
        threading.Thread(target=_listen, args=(requests, lines), daemon=True).start()
        for line in iter(lines.get, b""):
            try:
                send(_answer(messages.decode(line, folder), progress))
            except VCapError as error:
                send(messages.Failure(str(error)))
    os._exit(0)  # Blender is waiting, and Python would first finish its threads' work and unload torch


def _take_streams() -> tuple[BinaryIO, BinaryIO]:
    """Private copies of stdin and stdout, so that no library or child process can read a request or spoil a reply."""
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return streams


def _listen(requests: BinaryIO, lines: queue.SimpleQueue[bytes]) -> None:
    """The end of input stops even a long job: the user cancelled it, or Blender is gone."""
    for line in requests:
        lines.put(line)
    _thread.interrupt_main()
    lines.put(b"")
    time.sleep(GRACE)
    os._exit(0)


def _answer(request: object, progress: Progress) -> object:
    """Each job imports what it needs, so that the worker listens at once and a survey does not wait for torch."""
    match request:
        case messages.SurveyRequest(take):
            return _survey(take, progress)
        case messages.PrepareRequest(sources):
            return _prepared(_prepare(sources, progress))
        case messages.RenderRequest():
            return _render(request, progress)
        case messages.ClearRequest():
            return _clear(request, progress)
    raise TypeError(f"Not a request: {request}")


def _survey(take: Path, progress: Progress) -> messages.Surveyed:
    from .survey import survey

    found = survey(take, progress)
    sensors = [found.recording.camera(index) for index in range(len(found.recording))]
    preview = messages.Surface(found.preview.vertices, found.preview.faces, found.preview.colors)
    return messages.Surveyed(found.recording.path, found.stage_from_world, found.recording.times, sensors, preview)


def _prepare(sources: messages.Sources, progress: Progress) -> "Capture":
    from .capture import prepare
    from .recordings import open_recording

    frames = len(open_recording(sources.take))
    if frames != sources.frames:
        raise VCapError(
            f"{sources.take} has {frames} frames, but had {sources.frames} when it was imported. "
            "Point the performer at the original recording, or import this one as a new take."
        )
    return prepare(sources.take, sources.bank, progress=progress)


def _prepared(capture: "Capture") -> messages.Prepared:
    from .coverage import coverage_picture

    mesh = capture.mesh(0)
    surface = messages.Surface(mesh.vertices, mesh.faces, mesh.colors)
    return messages.Prepared(surface, capture.notes, coverage_picture(capture.performer))


def _render(request: messages.RenderRequest, progress: Progress) -> messages.Written:
    from .shots import Shot, write_shots

    capture = _prepare(request.sources, progress)
    write_shots(capture, [Shot(view.path, view.frame, view.camera) for view in request.views], progress)
    return messages.Written(capture.notes)


def _clear(request: messages.ClearRequest, progress: Progress) -> messages.Written:
    from .shots import write_png

    for path in steps(request.paths, "Writing empty frames", progress):
        write_png(path, np.zeros((request.height, request.width, 4), np.uint8))
    return messages.Written([])
