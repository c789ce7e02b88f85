"""Locks between processes. The system releases them when their holder dies, however it dies."""

import errno
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

TAKEN = errno.EACCES if sys.platform == "win32" else errno.EAGAIN
POLL = 0.05  # seconds between tries, in which a wait can be interrupted


def try_lock(file: IO[bytes], shared: bool = False, otherwise: bool = True) -> bool:
    """Whether the file is now locked, until it is closed. `otherwise` is the answer of a disk that has no locks.

    Windows has no shared lock, and needs none here, since it deletes no file that is open.
    """
    try:
        if sys.platform != "win32":
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        elif not shared:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    except OSError as error:
        return otherwise and error.errno != TAKEN
    return True


@contextmanager
def locked(path: Path, waiting: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Hold the lock that an empty file stands for. `waiting` is called once if another process has it."""
    with path.open("ab") as file:
        if not try_lock(file):
            waiting()
            while not try_lock(file):
                time.sleep(POLL)
        yield
