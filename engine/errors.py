"""The one exception whose message is meant for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class VCapError(Exception):
    """Names the cause and the remedy. Interfaces show it as it is, with no traceback."""


@contextmanager
def out_of_memory_explained() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise VCapError("The engine ran out of memory. Close other programs, or use smaller pictures.") from error
