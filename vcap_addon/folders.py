"""Cameras' names as folder names."""

import itertools
import re
import unicodedata

_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')  # on any system, since shots travel between them
_DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))", re.IGNORECASE)  # Windows reserves these
MAX_BYTES = 240  # leaves room for a suffix within the usual limit of 255


def folder_names(names: list[str]) -> list[str]:
    """A folder for each name: one path component, and distinct even where the file system ignores case.

    A name that needs no change is served first, and the order of `names` matters only among equal ones.
    """
    safe = [_safe(name) for name in names]
    folders, served, taken = list(safe), set(), set(map(_folded, safe))
    for index in sorted(range(len(names)), key=lambda index: (safe[index] != names[index], names[index])):
        if _folded(safe[index]) in served:
            numbered = (f"{safe[index]}~{number}" for number in itertools.count(2))
            folders[index] = next(name for name in numbered if _folded(name) not in taken)
            taken.add(_folded(folders[index]))
        served.add(_folded(safe[index]))
    return folders


def _safe(name: str) -> str:
    name = _FORBIDDEN.sub("_", name.encode(errors="replace")[:MAX_BYTES].decode(errors="ignore"))
    return f"_{name}" if not name or _DEVICE.match(name) else name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
