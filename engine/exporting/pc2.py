"""Point Cache 2: the positions of a mesh's vertices on each frame, which Blender's Mesh Cache modifier plays."""

import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..files import atomic

HEADER = struct.Struct("<12siiffi")  # signature, version, vertices, first frame, frames per sample, samples


def write_pc2(path: Path, frames: Iterable[np.ndarray]) -> None:
    """One sample for each of at least one frame's vertices [V, 3]."""
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.seek(HEADER.size)
        sizes = [file.write(np.asarray(vertices, "<f4").tobytes()) for vertices in frames]
        file.seek(0)
        file.write(HEADER.pack(b"POINTCACHE2", 1, sizes[0] // 12, 0, 1, len(sizes)))


def count_samples(path: Path) -> int:
    """0 if the file is missing or cut short."""
    try:
        with path.open("rb") as file:
            _, _, vertices, _, _, samples = HEADER.unpack(file.read(HEADER.size))
        return samples if path.stat().st_size == HEADER.size + 12 * vertices * samples else 0
    except (OSError, struct.error):
        return 0


def read_pc2(path: Path) -> np.ndarray:
    """[T, V, 3] float32, from a file that `write_pc2` made."""
    with path.open("rb") as file:
        _, _, vertices, _, _, samples = HEADER.unpack(file.read(HEADER.size))
        return np.fromfile(file, "<f4").reshape(samples, vertices, 3)
