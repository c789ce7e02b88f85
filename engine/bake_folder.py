"""The files of one performer's bake, which the engine writes and Blender plays."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from .errors import VCapError
from .exporting.pc2 import count_samples
from .files import atomic

VERSION = 1
RECORD = "bake.json"
LOCK = ".lock"  # held while frames join the bake
SHELL = "shell.npz"  # `vertices`, `faces`, and `uvs` into HIDDEN
# The shell's vertices, and their u, v and depth. Named by their first frame, which a saved .blend counts on.
POSITIONS, PROJECTION = "positions_{:04d}.pc2", "projection_{:04d}.pc2"
HIDDEN = "hidden.png"  # colours for the parts of the shell that the picture does not show
COLOR, LAYER = "color_{:04d}.png", "layer_{:04d}.png"  # by scene frame: the picture, and its depths and alpha


@dataclass(frozen=True)
class Record:
    shell: str  # the identity of the puppet that the shell was made for
    terms: dict[int, list[float]]  # of each baked scene frame
    first: int = 0  # the scene frame that the point caches start on


EMPTY = Record("", {})


def read_record(folder: Path) -> Record:
    """Empty if any file that all frames need is missing or cut short."""
    try:
        stored = json.loads((folder / RECORD).read_bytes())
        if stored["version"] > VERSION:
            raise VCapError(f"The bake in {folder} was made by a newer VCap. Update the add-on.")
        terms = {int(frame): numbers for frame, numbers in stored["frames"].items()}
        record = Record(stored["shell"], terms, int(stored["first"]))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return EMPTY
    samples = min(count_samples(folder / name.format(record.first)) for name in (POSITIONS, PROJECTION))
    whole = terms and max(terms) < record.first + samples and zipfile.is_zipfile(folder / SHELL)
    return record if whole and _is_whole_png(folder / HIDDEN) else EMPTY


def write_record(folder: Path, record: Record) -> None:
    frames = dict(sorted(record.terms.items()))
    with atomic(folder / RECORD) as scratch:
        stored = {"version": VERSION, "shell": record.shell, "first": record.first, "frames": frames}
        scratch.write_text(json.dumps(stored))


def has_pictures(folder: Path, frame: int) -> bool:
    return all((folder / name.format(frame)).is_file() for name in (COLOR, LAYER))


def whole_pictures(folder: Path, frame: int) -> bool:
    """Slower than `has_pictures`, since it reads them."""
    return all(_is_whole_png(folder / name.format(frame)) for name in (COLOR, LAYER))


def _is_whole_png(path: Path) -> bool:
    """By its chunks' own checksums."""
    try:
        data, at = memoryview(path.read_bytes()), 8
    except OSError:
        return False
    while (end := at + 8 + int.from_bytes(data[at : at + 4])) + 4 <= len(data):
        if zlib.crc32(data[at + 4 : end]) != int.from_bytes(data[end : end + 4]):
            return False
        if data[at + 4 : at + 8] == b"IEND":
            return True
        at = end + 4
    return False
