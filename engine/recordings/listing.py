"""Folders as people leave them: any letter case, any numbering, and litter from file managers."""

import os
import re
from pathlib import Path

from .limits import check_frames

COLOR_FOLDERS = ("color", "colour", "rgb", "image", "images", "colors", "colours")
DEPTH_FOLDERS = ("depth", "depths")
FRAME_FOLDERS = (*COLOR_FOLDERS, *DEPTH_FOLDERS, "rgbd", "confidence")
COLOR_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".ppm", ".webp")
IMAGE_SUFFIXES = (*COLOR_SUFFIXES, ".exr", ".npy", ".pgm")
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi")
NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")


class Listing:
    """A folder's visible entries, found by their names in lower case."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with os.scandir(path) as entries:
            self._names = sorted(entry.name for entry in entries if not entry.name.startswith("."))
        self._spelled = {name.lower(): name for name in self._names}

    def __contains__(self, name: str) -> bool:
        return name in self._spelled

    def get(self, *names: str) -> Path | None:
        """The first of these that is there."""
        return next((self.path / self._spelled[name] for name in names if name in self._spelled), None)

    def folder(self, *names: str) -> Path | None:
        """The first of these that is a folder."""
        return next((path for name in names if (path := self.get(name)) and path.is_dir()), None)

    def files(self, *suffixes: str) -> list[Path]:
        """In the order of the numbers in their names."""
        names = [name for name in self._names if name.lower().endswith(suffixes)]
        check_frames(self.path, len(names) // 3)  # a frame has up to three files
        return [self.path / name for name in sorted(names, key=numbers)]


def numbers(name: str) -> tuple[float, ...]:
    """Those in a file's name, so that 9 sorts before 10, and the time 1.25 before 1.5. Whole ones are ints."""
    found = NUMBER.findall(name.rpartition(".")[0])
    return tuple([float(number) if "." in number else int(number) for number in found])
