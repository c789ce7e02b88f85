"""Reading source files."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import VCapError
from ..files import unreadable
from .limits import MAX_FILE_BYTES


def corrupt(name: object) -> VCapError:
    """The error for a file, or a part of one, that cannot be decoded."""
    return VCapError(f"{name} is corrupt or cut short. Copy or export the recording again.")


@contextmanager
def parsing(name: object, *errors: type[Exception]) -> Iterator[None]:
    """Report as corrupt whatever goes wrong while bytes from `name` are taken apart, `errors` included."""
    try:
        yield
    except (ValueError, LookupError, ArithmeticError, EOFError, struct.error, *errors) as error:  # type: ignore[misc]
        raise corrupt(name) from error


def check_size(name: object, size: int) -> None:
    """Refuse a file of `size` bytes before it fills the memory."""
    if size > MAX_FILE_BYTES:
        raise VCapError(
            f"{name} holds {size >> 20} MB, over the limit of {MAX_FILE_BYTES >> 20} MB unpacked. "
            "Check that it is the right file, or export it again."
        )


def read_file(path: Path) -> bytes:
    """A whole file, within the size limit."""
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error


def read_part(path: Path, start: int, size: int) -> bytes:
    """Up to `size` bytes of a file, within the size limit. Any thread may call it."""
    check_size(f"A part of {path}", size)
    try:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(size)
    except OSError as error:
        raise unreadable(path, error) from error


def mentions(path: Path, word: bytes) -> bool:
    """Whether it is a file with this ASCII word near its start, in any of the encodings that JSON may have."""
    return path.is_file() and word in read_part(path, 0, min(path.stat().st_size, 2**16)).replace(b"\0", b"")


def read_text(path: Path) -> str:
    """A whole UTF-8 file."""
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise VCapError(f"{path} is not UTF-8 text. Save it as UTF-8, or export the recording again.") from error
