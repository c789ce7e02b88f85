"""One recording, from the countdown to the finished file.

The SDK's recorder writes straight to the final name and commits each image, so whatever ends the program, the file
holds the frames up to then.
"""

import shutil
import time
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import VCapError
from ..recordings import open_recording
from ..recordings.limits import MAX_FRAMES
from ..recordings.reader import counted
from ..recordings.summary import summarize
from . import exposure
from .device import choose_streams, find_device, load_sdk, streaming
from .guide import HOLD, Cue, countdown_cue, take_cue, turn_cue
from .plan import TURN_SECONDS, Plan, Recorded

SILENCE = 5.0  # seconds without a picture, after which the camera is taken to be gone
GLANCE = 0.1  # seconds between looks at the clock while no picture comes
RESERVE = 500 * 2**20  # bytes that are left free on the disk: about ten seconds

Show = Callable[[Cue, np.ndarray | None], None]
"""Called for each picture, or with None while there is none. It stops the recording by raising KeyboardInterrupt."""


def record(plan: Plan, show: Show, device: Any = None) -> Recorded:
    """Until the plan's time is up, or a KeyboardInterrupt. `device` is one of the SDK's, in place of `plan.camera`."""
    path, rs, notes = _new_file(plan.path), load_sdk(), list[str]()
    try:
        with suppress(KeyboardInterrupt), nullcontext(device) if device else find_device(rs, plan.camera) as camera:
            _count_down(rs, camera, plan, show, notes)
            _film(rs, camera, path, plan, show, notes)
    except RuntimeError as error:
        notes.append(f"The RealSense SDK reports: {error}. Plug the camera in again, and close programs that use it.")
        if not path.exists():
            raise VCapError(notes[-1]) from error
    try:
        recording = open_recording(path)
    except VCapError:
        with suppress(OSError):
            if path.stat().st_size < 2**24:  # the calibration, and at most the first images
                path.unlink()
        if path.exists():
            raise
        return Recorded(None, "Stopped before the first frame, so nothing was saved", notes)
    facts = summarize(recording)
    if facts["gaps"]:
        notes.append(f"Frames were dropped in {counted(facts['gaps'], 'place')}. Use a faster disk, or a smaller size.")
    return Recorded(path, f"Recorded {facts['frames']} frames, {facts['seconds']:.1f} s, to {path}", notes)


def _new_file(path: Path) -> Path:
    """The SDK would replace an older file, and takes only this suffix."""
    if path.suffix.lower() == ".bag" or path.is_dir():
        raise VCapError(f"Cannot record to {path}. Give the name of a new .db3 file.")
    path = path.with_suffix(".db3") if path.suffix.lower() == ".db3" else path.with_name(f"{path.name}.db3")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(path.parent).free < 2 * RESERVE:
            raise VCapError(f"The disk of {path.parent} is nearly full. Free some space, or choose another folder.")
        path.touch(exist_ok=False)
        path.unlink()
    except OSError as error:
        raise VCapError(f"Cannot record to {path}: {error.strerror}. Choose another name or folder.") from error
    return path


def _count_down(rs: Any, device: Any, plan: Plan, show: Show, notes: list[str]) -> None:
    """The exposure is measured meanwhile, and stays locked afterwards, so that a bank and its takes look alike."""
    streams = choose_streams(rs, device, plan.size, plan.fps)
    sensor, mode = streams[0]
    if (mode.width(), mode.height(), mode.fps()) != (*plan.size, plan.fps):
        notes.append(
            f"The camera has no {plan.size[0]}x{plan.size[1]} at {plan.fps} fps, so it recorded "
            f"{mode.width()}x{mode.height()} at {mode.fps()}. On USB 2 it has fewer modes."
        )
    adjustable = exposure.is_adjustable(rs, sensor)
    measuring = adjustable and (plan.relock or not exposure.is_locked(rs, sensor))
    if not adjustable:
        notes.append("This camera's exposure cannot be locked.")
    elif not measuring:
        notes.append("The exposure is as it was last locked. Measure it again if the light has changed.")
    with streaming(rs, streams) as pictures, closing(exposure.meter(rs, sensor)) as meter:
        began = seen = time.monotonic()
        if measuring:
            next(meter)
        while (left := began + plan.countdown - time.monotonic()) > 0 or measuring:
            if (picture := pictures.next(GLANCE)) is not None:
                seen = time.monotonic()
                if measuring:
                    try:
                        meter.send(picture)
                    except StopIteration:
                        measuring = False
            elif measuring and time.monotonic() - seen > SILENCE:
                raise VCapError("The camera sends no pictures. Plug it into a USB 3 port, with a short cable.")
            show(
                countdown_cue(left, plan.countdown, plan.bank) if left > 0 else Cue("Measuring the light", ""), picture
            )


def _film(rs: Any, device: Any, path: Path, plan: Plan, show: Show, notes: list[str]) -> None:
    """The streams start anew, since a recorder that is paused for the countdown gives its first frame a wrong time."""
    turn = plan.seconds or TURN_SECONDS
    length = turn + 2 * HOLD if plan.bank else plan.seconds
    recorder = rs.recorder(str(path), device, True)
    streams = choose_streams(rs, recorder, plan.size, plan.fps)
    longest = min(length or np.inf, MAX_FRAMES / streams[0][1].fps() - 60)
    try:
        with streaming(rs, streams) as pictures:
            began, seen = None, time.monotonic()
            while began is None or time.monotonic() - began < longest:
                picture, now = pictures.next(GLANCE), time.monotonic()
                if picture is not None:
                    began, seen = began or now, now
                if now - seen > SILENCE:
                    notes.append("The camera stopped sending pictures.")
                    break
                if shutil.disk_usage(path.parent).free < RESERVE:
                    notes.append("The recording was stopped because the disk is nearly full.")
                    break
                elapsed = now - (began or now)
                cue = turn_cue(elapsed, turn) if plan.bank else take_cue(elapsed, length)
                show(cue if began else Cue("Starting", ""), picture)
    finally:
        recorder.as_recorder().pause()  # waits for the images that are still queued
        del recorder, streams  # the file is closed when the last reference goes, and a traceback would keep these
