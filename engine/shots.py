"""Rendering many views to PNG files."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from .camera import Camera
from .errors import VCapError
from .files import atomic
from .parallel import in_order, one_thread_each
from .progress import Progress, silent, steps
from .recordings import Recording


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
        if folder.resolve() in source.frame_folders():
            raise VCapError(f"{folder} is where the recording {source.path} keeps its frames. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise VCapError(f"Cannot write in {folder}: {error.strerror or error}. Choose another folder.") from error


def write_png(path: Path, image: np.ndarray) -> None:
    """Write uint8 RGB [H, W, 3] or RGBA [H, W, 4] atomically."""
    with atomic(path) as scratch:
        scratch.write_bytes(
            cv2.imencode(
                ".png", cv2.cvtColor(image, cv2.COLOR_RGBA2BGRA if image.shape[2] == 4 else cv2.COLOR_RGB2BGR)
            )[1].data
        )


def render_in_order(capture: Renderer, views: Iterable[tuple[int, Camera]]) -> Iterator[np.ndarray]:
    """The pictures of these frames and cameras, several being rendered at once."""
    with one_thread_each():
        yield from in_order(lambda view: capture.render(*view), views)


def write_shots(capture: Renderer, shots: Sequence[Shot], progress: Progress = silent) -> None:
    """Render in the order of the frames, so that each is prepared once."""
    shots = sorted(shots, key=lambda shot: shot.frame)
    images = render_in_order(capture, ((shot.frame, shot.camera) for shot in shots))
    written = in_order(lambda pair: write_png(pair[0].path, pair[1]), zip(shots, images, strict=True))
    for _ in zip(steps(shots, "Rendering", progress), written, strict=True):
        pass
