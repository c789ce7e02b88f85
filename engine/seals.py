"""A seal is a line in an output's own metadata: one digest of what it was made from and of the rest of its bytes.

So a batch needs no record beside its files, which any number of processes may write, and a file that was cut short,
edited or replaced does not pass for done.
"""

import hashlib
import json
import mmap
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from .cache import code_digest

TAG = b"VCap seal 1 "
DIGITS = 32
SPARE = 4  # bytes after the digits that the digest leaves out: in a PNG file, they are the line's own checksum
BLANK = TAG.decode() + "0" * DIGITS + " " * SPARE  # what a writer puts in the metadata, for `seal` to fill in
CODE = "engine/**/*.py", "models/*.py"

Data = bytes | bytearray | mmap.mmap


def inputs_of(*values: object) -> str:
    """Names numbers, text, arrays, and lists and dataclasses of those, with this version of the engine."""

    def plain(value: Any) -> object:
        return [getattr(value, each.name) for each in fields(value)] if is_dataclass(value) else value.tolist()

    return hashlib.sha256(json.dumps([code_digest(*CODE), values], default=plain).encode()).hexdigest()


def digits(inputs: str, *rest: Data | memoryview) -> bytes:
    """`rest` is the file before its seal's tag, and after the spare bytes."""
    digest = hashlib.sha256(inputs.encode())
    for part in rest:
        digest.update(part)
    return digest.hexdigest()[:DIGITS].encode()


def _due(data: mmap.mmap, inputs: str) -> tuple[int, bytes]:
    """Where the digits are, and what they should be."""
    if not 0 <= (at := data.find(TAG)) <= len(data) - len(BLANK):
        raise ValueError("no seal")
    with memoryview(data) as view:
        return at + len(TAG), digits(inputs, view[:at], view[at + len(BLANK) :])


def seal(path: Path, inputs: str) -> None:
    """Fill in a finished file's BLANK."""
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            at, due = _due(data, inputs)
        file.seek(at)
        file.write(due)


def is_done(path: Path, inputs: str) -> bool:
    """Whether the file is whole, and was made from these inputs."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            at, due = _due(data, inputs)
            return data[at : at + DIGITS] == due
    except (OSError, ValueError):
        return False
