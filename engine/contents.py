"""Naming sources by what they hold, so that a copy is the same take and a changed file is another."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .cache import entry, file_digest
from .errors import VCapError
from .files import unreadable
from .parallel import in_order
from .progress import Progress, silent, steps
from .recordings import Recording

QUICK = 50e6  # bytes that are read again in about the time that remembering their digest would take


def recording_key(recording: Recording, cache: Path, progress: Progress = silent) -> str:
    """Its files, and what the user says of them."""
    said = replace(recording.source, path=Path(), depth=None, stop=recording.source.start + len(recording))
    return hashlib.sha256(f"{files_key(recording.files(), cache, progress)} {said!r}".encode()).hexdigest()[:32]


def files_key(files: Sequence[Path], cache: Path, progress: Progress = silent) -> str:
    """A digest of their names and bytes. Large ones are read only when their sizes or times are new to the cache."""
    states = _states(files)

    def digest(progress: Progress) -> str:
        digests = zip(steps(files, "Checking the recording", progress), in_order(file_digest, files), strict=True)
        try:
            return hashlib.sha256(os.fsencode("".join(f"{file.name}/{each}" for file, each in digests))).hexdigest()
        except OSError as error:
            raise unreadable(error.filename, error) from error

    def remember(folder: Path) -> None:
        (folder / "digest").write_text(digest(progress))

    if sum(size for _, size, *_ in states) < QUICK:
        return digest(silent)
    try:
        remembered = entry(cache, "sources", [repr(states)], remember, progress)
    except VCapError:  # no cache can be written, which need not stop a take that is prepared
        return digest(progress)
    return (remembered / "digest").read_text()


@contextmanager
def unchanged(recordings: Sequence[Recording]) -> Iterator[None]:
    """Fail if a recording is rewritten while the block reads it, since the results may then mix old and new."""
    files = [file for recording in recordings for file in recording.files()]
    before = _states(files)
    yield
    for file, old, new in zip(files, before, _states(files), strict=True):
        if old[:3] != new[:3]:
            raise VCapError(f"{file} changed while it was in use. Run this again, which redoes what depends on it.")


def _states(files: Sequence[Path]) -> list[tuple[str, int, int, int]]:
    """The second time is that of any change at all, which no copy can set back."""
    try:
        return [(file.name, (s := file.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files]
    except OSError as error:
        raise unreadable(error.filename, error) from error
