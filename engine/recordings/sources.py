"""Reading source files, and telling cheaply whether they have changed."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ..errors import VCapError
from .limits import MAX_FILE_BYTES


def unreadable(path: object, error: OSError) -> VCapError:
    """The error for a file that the system will not read."""
    return VCapError(f"Cannot read {path}: {error.strerror or error}. Check its path and its permissions.")


def check_size(name: object, size: int) -> None:
    """Refuse a file of `size` bytes before it fills the memory."""
    if size > MAX_FILE_BYTES:
        raise VCapError(
            f"{name} holds {size >> 20} MB, over the limit of {MAX_FILE_BYTES >> 20} MB for one file. "
            "Check that it is the right file, or export it again."
        )


def read_file(path: Path) -> bytes:
    """A whole file, within the size limit."""
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error


def fingerprint_files(paths: Iterable[Path]) -> str:
    """A digest of the files' names, sizes and modification times. Moving their folder does not change it."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = path.stat()
        except OSError as error:
            raise unreadable(path, error) from error
        digest.update(b"%b/%d/%d/" % (os.fsencode(path.name), status.st_size, status.st_mtime_ns))
    return digest.hexdigest()[:32]
