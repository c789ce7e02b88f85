"""Prepared results on disk. Everything here can be made again, so the folder may be deleted at any time."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

import platformdirs
from filelock import FileLock

from .errors import VCapError
from .files import atomic

PACKAGE = Path(__file__).parents[1]


def default_cache() -> Path:
    return Path(os.environ.get("VCAP_CACHE") or platformdirs.user_cache_path("vcap", appauthor=False))


@cache
def code_digest(*patterns: str) -> str:
    """Changes with the package's files that match, so that a result never outlives the code that made it."""
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def entry(root: Path, stage: str, inputs: list[str], build: Callable[[Path], None]) -> Path:
    """The folder of a stage's results for these inputs. If there is none, one process has `build` fill it."""
    folder = root / stage / hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:24]
    if not folder.is_dir():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not folder.is_dir():
                    with atomic(folder) as scratch:
                        scratch.mkdir()
                        build(scratch)
        except OSError as error:
            raise VCapError(
                f"Cannot use the cache in {root}: {error.strerror}. Choose another cache folder."
            ) from error
    return folder
