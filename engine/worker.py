"""The engine as the add-on's child process. It answers requests until its input ends."""

import _thread
import os
import queue
import signal
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from . import messages
from .errors import VCapError, out_of_memory_explained
from .files import explained
from .memory import collect_seldom
from .progress import Progress

GRACE = 2.0  # seconds for interrupted work to remove its scratch files


def main(folder: Path) -> None:
    """Serve the standard streams; `folder` holds the messages' arrays."""
    collect_seldom()
    requests, replies = _take_streams()
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a parent started in the background passes on SIG_IGN

    def send(message: object) -> None:
        with explained(folder):
            line = messages.encode(message, folder)
        replies.write(line)
        replies.flush()

    def progress(stage: str, done: int, total: int) -> None:
        send(messages.Step(stage, done, total))

    with suppress(KeyboardInterrupt, BrokenPipeError):
        threading.Thread(target=_listen, args=(requests, lines), daemon=True).start()
        for line in iter(lines.get, b""):
            try:
                with out_of_memory_explained():
                    if reply := _answer(messages.decode(line, folder), progress):
                        send(reply)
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
        case messages.SurveyRequest():
            return _survey(request, progress)
        case messages.RecordRequest(plan, folder):
            from .recorder.remote import record_remotely

            return record_remotely(plan, folder, progress)
        case messages.RecordingsRequest():
            from .scene.recordings import describe

            return describe(request, progress)
        case messages.CacheRequest(clear):
            from . import cache

            return messages.Finding("Cache", (cache.clear if clear else cache.describe)(cache.default_cache()))
        case messages.DoctorRequest(fetch, install, save):
            from .doctor import diagnose

            return messages.Diagnosis(diagnose(fetch, install, save))
    if type(request) in vars(messages.shape_messages).values():
        from .shape.answers import answer
    else:
        from .scene.answers import answer

    return None if isinstance(request, messages.WarmUp) else answer(request, progress)


def _survey(request: messages.SurveyRequest, progress: Progress) -> messages.Surveyed:
    from .detection.blazepose import BlazePose
    from .detection.following import people_in
    from .recordings.sound import write_sound
    from .survey import survey

    found = survey(request.take, progress, request.choices)
    take, people = found.recording, len(list(people_in(BlazePose(), found.first)))
    with tempfile.TemporaryDirectory() as folder:
        wave = Path(folder) / "sound.wav"
        sound = np.fromfile(wave, np.uint8) if write_sound(take, wave) else None
    sensors = [take.camera(index) for index in range(len(take))]
    preview = messages.Surface(found.preview.vertices, found.preview.faces, found.preview.colors)
    return messages.Surveyed(
        take.path, found.stage_from_world, take.times, sensors, preview, people, sound, [*take.notes]
    )
