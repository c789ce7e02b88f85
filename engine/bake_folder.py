"""The files of one performer's bake, which the engine writes and Blender plays."""

import json
from dataclasses import dataclass
from pathlib import Path

from .errors import VCapError
from .files import atomic

VERSION = 1
RECORD = "bake.json"
SHELL = "shell.npz"  # `vertices`, `faces`, and `uvs` into HIDDEN
# The shell's vertices, and their u, v and depth. Named by their first frame, which a saved .blend counts on.
POSITIONS, PROJECTION = "positions_{:04d}.pc2", "projection_{:04d}.pc2"
HIDDEN = "hidden.png"  # colours for the parts of the shell that the picture does not show
COLOR, LAYER = "color_{:04d}.png", "layer_{:04d}.png"  # by scene frame: the picture, and its depths and alpha


@dataclass(frozen=True)
class Record:
    shell: str  # the identity of the puppet that the shell was made for
    terms: dict[int, list[float]]  # of each baked scene frame

    @property
    def first(self) -> int:
        return min(self.terms, default=0)


EMPTY = Record("", {})


def read_record(folder: Path) -> Record:
    """Empty if any file that all frames need is missing."""
    try:
        stored = json.loads((folder / RECORD).read_bytes())
        if stored["version"] > VERSION:
            raise VCapError(f"The bake in {folder} was made by a newer VCap. Update the add-on.")
        record = Record(stored["shell"], {int(frame): terms for frame, terms in stored["frames"].items()})
    except (OSError, ValueError, LookupError, TypeError):
        return EMPTY
    needed = SHELL, HIDDEN, POSITIONS.format(record.first), PROJECTION.format(record.first)
    return record if all((folder / name).is_file() for name in needed) else EMPTY


def write_record(folder: Path, record: Record) -> None:
    with atomic(folder / RECORD) as scratch:
        scratch.write_text(json.dumps({"version": VERSION, "shell": record.shell, "frames": record.terms}))


def has_pictures(folder: Path, frame: int) -> bool:
    return all((folder / name.format(frame)).is_file() for name in (COLOR, LAYER))
