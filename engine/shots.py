"""Rendering many views to PNG files. A batch that is run again makes only what is missing or out of date."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from .camera import Camera
from .errors import VCapError
from .files import sweep
from .parallel import in_order, one_thread_each
from .png import write_png
from .progress import Progress, silent, steps
from .recordings import Recording
from .seals import inputs_of, is_done


class Renderer(Protocol):
    """The part of a capture that shots need."""

    @property
    def key(self) -> str:
        """Differs whenever any picture might."""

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
        if folder.resolve() in source.frame_folders():
            raise VCapError(f"{folder} is where the recording {source.path} keeps its frames. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise VCapError(f"Cannot write in {folder}: {error.strerror or error}. Choose another folder.") from error


def render_in_order(capture: Renderer, views: Iterable[tuple[int, Camera]]) -> Iterator[np.ndarray]:
    """The pictures of these frames and cameras, several being rendered at once."""
    with one_thread_each():
        yield from in_order(lambda view: capture.render(*view), views)


def write_shots(capture: Renderer, shots: Sequence[Shot], progress: Progress = silent) -> int:
    """Render those that are not done, in the order of the frames, so that each is read once. Returns how many were."""

    def write(shot: Shot) -> bool:
        inputs = inputs_of(capture.key, shot.frame, shot.camera)
        if not (done := is_done(shot.path, inputs)):
            write_png(shot.path, capture.render(shot.frame, shot.camera), inputs)
        return done

    shots = sorted(shots, key=lambda shot: shot.frame)
    for folder in {shot.path.parent for shot in shots}:
        sweep(folder)
    with one_thread_each():
        return sum(done for _, done in zip(steps(shots, "Rendering", progress), in_order(write, shots), strict=True))
