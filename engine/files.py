"""Atomic writes."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import VCapError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to make a file or folder at; it becomes `path` only if the block finishes.

    A file replaces an older file. A folder never replaces one that holds anything.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".vcap-", dir=path.parent))
        try:
            yield scratch / path.name
            (scratch / path.name).replace(path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise VCapError(
            f"Cannot write {path}: {error.strerror or error}. Free some space, or choose another folder."
        ) from error
