"""Atomic writes, and the scratch folders that they go through."""

import errno
import os
import platform
import re
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from .errors import VCapError
from .locks import try_lock

FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
OWNER = ".vcap-owner"  # in a scratch folder: the file that its process keeps locked
ABANDONED = 7 * 86400  # seconds after which another machine's scratch is swept: its locks may not reach this one
_HOST = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_SCRATCH = re.compile(r"\.vcap-([0-9a-f]{8})-[0-9a-f]{12}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to make a file or folder at; it becomes `path` only if the block finishes.

    A file replaces an older file. A folder never replaces one that holds anything.
    """
    with explained(path), scratch_folder(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


def check_unused(folder: Path) -> None:
    """Refuse, before any long work, a folder that would overwrite something."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise VCapError(f"{folder} already exists and is not an empty folder. Choose a new folder, or delete that one.")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the system's errors, while `path` is made, into messages. One that names another file is about that file."""
    try:
        yield
    except BrokenPipeError:  # whoever was shown the progress has gone
        raise
    except OSError as error:
        named = Path(os.fsdecode(error.filename)) if isinstance(error.filename, str | bytes | Path) else path
        ours = named.is_relative_to(path) or path.is_relative_to(named) or _SCRATCH.search(str(named))
        if ours or error.errno in FULL:
            remedy = "Free some space, or choose another folder."
            raise VCapError(f"Cannot write {path}: {error.strerror or error}. {remedy}") from error
        raise unreadable(named, error) from error


def unreadable(path: object, error: OSError) -> VCapError:
    """The error for a file that the system will not read."""
    return VCapError(f"Cannot read {path}: {error.strerror or error}. Check its path and its permissions.")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that lasts as long as the block. If the process is killed, a later one sweeps it away."""
    parent.mkdir(parents=True, exist_ok=True)
    _sweep_once(parent)
    while True:  # a sweep may take it in the moment before it is locked
        folder = parent / f".vcap-{_HOST}-{secrets.token_hex(6)}"
        folder.mkdir(0o700)
        try:
            try:
                owner = (folder / OWNER).open("ab")
            except FileNotFoundError:
                continue
            with owner:
                if try_lock(owner) and (folder / OWNER).exists():
                    yield folder
                    return
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def sweep(parent: Path, any_machine: bool = False) -> None:
    """Remove the scratch folders that this user's killed processes left here."""
    with suppress(OSError):
        for name in os.listdir(parent):  # noqa: PTH208 (ten times quicker among thousands of frames)
            if (match := _SCRATCH.fullmatch(name)) and not (folder := parent / name).is_symlink():
                with suppress(OSError):
                    status = folder.stat()
                    mine = sys.platform == "win32" or status.st_uid == os.getuid()
                    if mine and (any_machine or match[1] == _HOST or time.time() - status.st_mtime > ABANDONED):
                        _remove_if_unowned(folder)


_sweep_once = lru_cache(256)(sweep)


def _remove_if_unowned(folder: Path) -> None:
    """Under the lock, so that a process that has only just made the folder finds it taken or gone."""
    with (folder / OWNER).open("ab") as owner:
        if not try_lock(owner, otherwise=False):
            return
        shutil.rmtree(folder, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)  # on Windows and NFS, the open file was in the way
