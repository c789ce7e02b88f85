"""Folders of the TUM RGB-D benchmark, and the many data sets that copy its layout."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from ..errors import VCapError
from ..source import Source
from . import open3d
from .limits import check_frames
from .listing import Listing
from .pairing import pair_by_time
from .poses import interpolated
from .reader import LARGEST, pinhole
from .sequence import ImageSequence
from .sources import read_text

DEPTH_UNIT = 1 / 5000  # metres
# The benchmark's three Kinects, which its folders are named after: fx, fy, cx, cy at 640x480.
LENSES = {"1": (517.3, 516.5, 318.6, 255.3), "2": (520.9, 521.0, 325.1, 249.7), "3": (535.4, 539.2, 320.1, 247.6)}


class TumRecording(ImageSequence):
    format = "TUM RGB-D folder"

    def __init__(self, source: Source, root: Listing, color_list: Path, depth_list: Path) -> None:
        super().__init__(source, root.path)
        (color_times, colors), (depth_times, depths) = _listed(root, color_list), _listed(root, depth_list)
        stated, truth = open3d.find_intrinsics(root, source), root.get("groundtruth.txt")
        intrinsics = open3d.read_intrinsics(stated) if stated else None
        unit = (intrinsics and intrinsics.depth_unit) or source.depth_unit or DEPTH_UNIT
        pairs = pair_by_time(color_times, depth_times)
        count = self._set_frames(colors, depths, pairs, unit, intrinsics.size if intrinsics else None)
        self._files += [path for path in (color_list, depth_list, stated, truth) if path]
        times = color_times[pairs[0][:count]]
        self._set_times(times)
        kinect = re.search(r"(?:freiburg|\bfr)([123])", root.path.resolve().name.lower())
        if intrinsics:
            self._set_lens(self._size, intrinsics.K)
        elif kinect and self._size == (640, 480) and not (source.focal or source.field_of_view):
            self._set_lens(self._size, pinhole(np.array(LENSES[kinect[1]])))
        else:
            self._set_lens(self._size, self._given_lens(self._size, open3d.no_intrinsics(root.path)))
        if truth:
            self._set_poses(_poses(truth, times))


def _lines(path: Path) -> list[tuple[int, str]]:
    numbered = enumerate((line.strip() for line in read_text(path).splitlines()), 1)
    return [(number, line) for number, line in numbered if line and not line.startswith("#")]


def _listed(root: Listing, path: Path) -> tuple[np.ndarray, list[Path]]:
    """The times and files of a list's images, less those that have been deleted."""

    @cache
    def listing(name: str) -> Listing | None:
        folder = root.folder(name) if name else root.path
        return Listing(folder) if folder else None

    files, lines = {}, _lines(path)
    check_frames(path, len(lines))
    for number, line in lines:
        match = re.fullmatch(
            r"([0-9]{1,12}(?:\.[0-9]*)?)(?:\s*,\s*|\s+)(?:\./)?(?:(.*)/)?(.+)", line.replace("\\", "/")
        )
        if match is None:
            raise VCapError(f"{path}, line {number}: expected a time in seconds and a file's path. Correct that line.")
        folder = listing((match[2] or "").lower())
        if folder and (file := folder.get(match[3].lower())):
            files[float(match[1])] = file
    if not files:
        raise VCapError(f"None of the images that {path} lists is in {root.path}. Copy the whole folder again.")
    times = sorted(files)
    return np.array(times), [files[time] for time in times]


def _poses(path: Path, times: np.ndarray) -> np.ndarray:
    try:
        rows = np.array([line.replace(",", " ").split() for _, line in _lines(path)], float)
        if rows.ndim != 2 or rows.shape[1] != 8 or not (np.abs(rows) < LARGEST).all():
            raise ValueError("expected eight numbers")
        rows = rows[np.argsort(rows[:, 0])]
        if rows[0, 0] > times[-1] + 1 or rows[-1, 0] < times[0] - 1 or not rows[:, 4:].any(axis=1).all():
            raise ValueError("expected poses at the images' times")
        return interpolated(times, rows[:, 0], rows[:, 4:], rows[:, 1:4])
    except ValueError as error:
        raise VCapError(
            f"{path} should have lines of 'timestamp tx ty tz qx qy qz qw', at the images' times. "
            "Correct it, or delete it if the sensor stood still."
        ) from error
