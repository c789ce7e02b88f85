"""Rendering many views to PNG files."""

import tempfile
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from .camera import Camera
from .errors import VCapError
from .files import atomic
from .progress import Progress, silent, steps
from .recordings import Recording
from .recordings.folder import FRAME_FOLDERS

WRITERS = 2  # threads; encoding a picture takes about as long as rendering it
BACKLOG = 4  # pictures that may wait for a writer, which bounds the memory on a slow disk


class Renderer(Protocol):
    """The part of a capture that shots need."""

    def render(self, frame: int, camera: Camera) -> np.ndarray: ...


@dataclass(frozen=True)
class Shot:
    """One picture and where it goes."""

    path: Path
    frame: int  # of the take, from 0
    camera: Camera  # in the recording's world


def check_destination(folder: Path, sources: Sequence[Recording]) -> None:
    """Make the folder, before the long work, unless it cannot be written or pictures there would join a recording."""
    for source in sources:
        if folder.resolve().parent == source.path.resolve() and folder.resolve().name.lower() in FRAME_FOLDERS:
            raise VCapError(f"{folder} is where the recording {source.path} keeps its frames. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise VCapError(f"Cannot write in {folder}: {error.strerror or error}. Choose another folder.") from error


def write_png(path: Path, image: np.ndarray) -> None:
    """Write [H, W, 4] uint8 RGBA atomically."""
    with atomic(path) as scratch:
        scratch.write_bytes(cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGBA2BGRA))[1].data)


def write_shots(capture: Renderer, shots: Sequence[Shot], progress: Progress = silent) -> None:
    """Render in the order of the frames, so that each is prepared once, while other threads encode and write."""
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(WRITERS) as pool:
        for shot in steps(sorted(shots, key=lambda shot: shot.frame), "Rendering", progress):
            pending.append(pool.submit(write_png, shot.path, capture.render(shot.frame, shot.camera)))
            while pending and (len(pending) > BACKLOG or pending[0].done()):
                pending.popleft().result()
        for write in pending:
            write.result()
