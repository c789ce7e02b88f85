"""What draws a performer's pictures: the method, and its weights."""

import hashlib
from functools import lru_cache
from pathlib import Path

import bpy
import numpy as np

from .sources import stored_path

METHODS = [
    ("SURFACE", "Surface", "Fit a surface to the bank and track it through the take. The better picture", 0),
    ("PAPER", "Paper", "The published 2D warp. Render Shots and the preview need no tracking, so they start sooner", 1),
]
MARK_BYTES = 6


def method_terms(performer: bpy.types.Object) -> list[float]:
    """Numbers that differ with the method and the weights' contents, and are NaN for a missing file."""
    terms, path = [1.0] * (performer.vcap.method == "PAPER"), stored_path(performer, "weights")
    try:
        return terms + (_mark(path, path.stat().st_size, path.stat().st_mtime_ns) if path else [])
    except OSError:
        return terms + [np.nan] * MARK_BYTES


@lru_cache(16)
def _mark(path: Path, *stamp: int) -> list[float]:
    with path.open("rb") as file:
        return list(map(float, hashlib.file_digest(file, "sha256").digest()[:MARK_BYTES]))
