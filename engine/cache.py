"""Prepared results on disk. Everything here can be made again, and any number of processes may share it."""

import errno
import hashlib
import json
import os
import re
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from .errors import VCapError
from .files import atomic, explained, scratch_folder, sweep
from .locks import POLL, locked, try_lock
from .progress import Progress, silent

if TYPE_CHECKING:
    SystemPath = Path
else:
    SystemPath = type(Path())  # before Python 3.12, Path itself cannot be subclassed

PACKAGE = Path(__file__).parents[1]
VERSION = 1
MANIFEST = "vcap-entry.json"  # the digest of each of an entry's files
UNLISTED = "found", "performers", "tracks"  # stages whose entries VCap 0.1.0 wrote with no manifest
WAITING = "Waiting for another process, which is preparing this"
_NAME = re.compile(r"[0-9a-f]{24}")


class Entry(SystemPath):
    """An entry's folder. No process can clear it while this very object is alive."""

    key: str  # names its inputs and its contents: it is what later stages depend on


_noting: list[list[Entry]] = []


def default_cache() -> Path:
    return Path(os.environ.get("VCAP_CACHE") or _own_cache())


def _own_cache() -> Path:
    return platformdirs.user_cache_path("vcap", appauthor=False)


@cache
def code_digest(*patterns: str) -> str:
    """Changes with the package's files that match, so that a result never outlives the code that made it."""
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def entry(
    root: Path, stage: str, inputs: list[str], build: Callable[[Path], None], progress: Progress = silent
) -> Entry:
    """The folder of a stage's results for these inputs. If there is no whole one, one process has `build` fill it.

    What a read-only cache lacks goes into the user's own.
    """
    name = hashlib.sha256("\0".join(inputs).encode(errors="surrogatepass")).hexdigest()[:24]
    for folder in (root / stage / name, _own_cache() / stage / name):
        found = _opened(folder) or (_built(folder, build, progress) if _is_writable(folder.parent) else None)
        if found:
            for noted in _noting:
                noted.append(found)
            return found
    raise VCapError(f"The cache in {root} is read-only, and lacks this take. Set VCAP_CACHE to a folder that is not.")


@contextmanager
def noting_entries() -> Iterator[list[Entry]]:
    """A list of the entries that the block uses."""
    _noting.append(noted := list[Entry]())
    try:
        yield noted
    finally:
        _noting.pop()


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise VCapError(
                f"Cannot use the cache in {folder.parent}: {error.strerror}. Choose another cache folder."
            ) from error
        return False
    return True


def _opened(folder: Path) -> Entry | None:
    """None if it is absent or damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        found, manifest = Entry(folder), (folder / MANIFEST).open("rb")
        weakref.finalize(found, manifest.close)
        while not try_lock(manifest, shared=True):  # it is being cleared
            time.sleep(POLL)
        listed = json.loads(text := manifest.read())
        if listed["version"] == VERSION and all(file_digest(folder / n) == d for n, d in listed["files"].items()):
            found.key = folder.name + hashlib.sha256(text).hexdigest()[:16]
            return found
    return None


def _built(folder: Path, build: Callable[[Path], None], progress: Progress) -> Entry:
    with explained(folder), locked(folder.with_suffix(".lock"), lambda: progress(WAITING, 0, 0)):
        if found := _opened(folder):
            return found
        sweep(folder.parent)
        with scratch_folder(folder.parent) as scratch:
            _fill(made := scratch / "made", build)
            files = {file.relative_to(made).as_posix(): file for file in sorted(made.rglob("*")) if file.is_file()}
            digests = {name: file_digest(file) for name, file in files.items()}
            (made / MANIFEST).write_text(json.dumps({"version": VERSION, "files": digests}))
            if found := _opened(folder):  # from a machine that this one's locks do not reach
                return found
            with suppress(FileNotFoundError):
                folder.rename(scratch / "damaged")
            made.rename(folder)
        found = _opened(folder)
    if not found:
        raise VCapError(f"{folder} does not read back as it was written. Check that disk, or choose another cache.")
    return found


def _fill(folder: Path, build: Callable[[Path], None]) -> None:
    """On a full disk, `np.save` can cut a small file short and say nothing."""
    import numpy as np

    folder.mkdir()
    try:
        build(folder)
        for file in folder.glob("*.npy"):
            np.load(file, mmap_mode="r")
    except (ValueError, EOFError):
        (folder / "probe").write_bytes(bytes(2**20))  # raises the system's own error, if that is the cause
        raise


def copy_entry(source: Path, root: Path) -> None:
    """Into another cache."""
    if not (target := root / source.parent.name / source.name).exists():
        with atomic(target) as scratch:
            shutil.copytree(source, scratch, copy_function=shutil.copyfile)


def entries(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each entry's folder, and the files in it that VCap wrote. No link is followed."""
    for folder in sorted(root.glob("*/*")):
        if _NAME.fullmatch(folder.name) and folder.is_dir() and not (folder.is_symlink() or folder.parent.is_symlink()):
            manifest = folder / MANIFEST
            try:
                names = set(json.loads(manifest.read_bytes())["files"])
                files = [file for file in folder.rglob("*") if file.relative_to(folder).as_posix() in names]
            except (OSError, ValueError, LookupError, TypeError):
                if not (manifest.exists() or (folder.parent.name in UNLISTED and folder.with_suffix(".lock").exists())):
                    continue
                files = list(folder.glob("*.np[yz]"))
            yield folder, [file for file in [*files, manifest] if file.is_file() and not file.is_symlink()]


def _size(root: Path) -> tuple[int, int]:
    """The number of entries, and their bytes."""
    count = total = 0
    for _, files in entries(root):
        with suppress(FileNotFoundError):  # cleared meanwhile
            count, total = count + 1, total + sum(file.stat().st_size for file in files)
    return count, total


def describe(root: Path) -> str:
    count, total = _size(root)
    return f"{total / 1e6:,.0f} MB in {count} {'entry' if count == 1 else 'entries'}, in {root}"


def clear(root: Path) -> str:
    """Delete the entries that no process is using, and nothing else. Returns what to tell the user."""
    before = _size(root)[1]
    for folder, files in entries(root):
        try:
            _delete_if_unused(folder, files)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise VCapError(f"Cannot delete {error.filename}: {error.strerror}.") from error
    for stage in root.glob("*/"):
        if not stage.is_symlink():
            sweep(stage, any_machine=True)
    count, left = _size(root)
    kept = f" Kept {left / 1e6:,.0f} MB that a running job is using." if count else ""
    return f"Deleted {max(before - left, 0) / 1e6:,.0f} MB from {root}.{kept}"


def _delete_if_unused(folder: Path, files: list[Path]) -> None:
    """The manifest goes last, so that an interrupted clearing can be finished."""
    lock, manifest = folder.with_suffix(".lock"), folder / MANIFEST
    with lock.open("ab") as building:
        with manifest.open("ab") as using:
            if not (try_lock(building) and try_lock(using)):
                return
            for file in set(files) - {manifest}:
                file.unlink(missing_ok=True)
        manifest.unlink()
        for inner in [*sorted(folder.rglob("*/"), reverse=True), folder]:
            with suppress(OSError):  # the user keeps something in it
                inner.rmdir()
    with suppress(OSError):
        lock.unlink()
