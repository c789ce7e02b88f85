"""Stray Scanner's folders: a colour video, depth and confidence images, and ARKit's poses in a table."""

import csv
from pathlib import Path

import numpy as np

from ..errors import VCapError
from ..source import Source
from .limits import check_frames
from .listing import VIDEO_SUFFIXES, Listing, numbers
from .poses import ARKIT_UP, rigid
from .reader import pinhole
from .schema import check_pinhole
from .sequence import ImageSequence
from .sources import read_text
from .video import Video

POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]  # the only columns of the first versions, which have no header
LENS = ["fx", "fy", "cx", "cy"]
REMEDY = "Copy the whole folder from Stray Scanner again."


class StrayRecording(ImageSequence):
    format = "Stray Scanner folder"

    def __init__(self, source: Source, root: Listing, odometry: Path) -> None:
        super().__init__(source, root.path)
        movie, matrix = root.get(*(f"rgb{suffix}" for suffix in VIDEO_SUFFIXES)), root.get("camera_matrix.csv")
        depths, confidences = _by_number(root, "depth"), _by_number(root, "confidence")
        if movie is None or not depths:
            raise VCapError(f"{root.path} has no {'depth images' if movie else 'rgb.mp4'}. {REMEDY}")
        video = Video(movie, as_stored=True)  # an edit list can hide its first frame, which has depth like the rest
        table = _read_odometry(odometry)
        frames, chosen, rows = _matched(list(depths), table, len(video) + video.lost).T
        pairs = frames[frames < len(video)], chosen[frames < len(video)]
        rated = {depths[number]: path for number, path in confidences.items() if number in depths}
        count = self._set_frames(video, list(depths.values()), pairs, None, confidences=rated)
        self._files += [odometry, *([matrix] if matrix else [])]
        table = {name: column[rows[:count]] for name, column in table.items()}
        self._set_times(table["timestamp"] if "timestamp" in table else video.times[pairs[0][:count]])

        lenses = np.column_stack([table.get(name, np.full(count, np.nan)) for name in LENS])
        K, unknown = pinhole(lenses), np.isnan(lenses).any(axis=1)
        if unknown.any():
            missing = f"{root.path} has no camera_matrix.csv."
            K[unknown] = _read_matrix(matrix) if matrix else self._given_lens(video.size, missing)
        self._set_lens(video.size, K)
        poses = np.column_stack([table[name] for name in POSE])
        if not np.isnan(poses).all():  # phones without LiDAR record none
            try:
                self._set_poses(rigid(poses[:, 3:], poses[:, :3]), ARKIT_UP)
            except ValueError as error:
                raise VCapError(f"{odometry} has a rotation that is not a unit quaternion. {REMEDY}") from error


def _matched(depths: list[float], table: dict[str, np.ndarray], frames: int) -> np.ndarray:
    """[N, 3]: a frame of the video, a depth image and a row. They are in step, or else the images' numbers tell."""
    numbered = table.get("frame", np.arange(len(table["x"]))).tolist()
    if len(depths) == len(numbered) == frames:
        return np.arange(frames).repeat(3).reshape(-1, 3)
    row_of = {number: row for row, number in enumerate(numbered)}
    matches = [(row_of[number], place, row_of[number]) for place, number in enumerate(depths) if number in row_of]
    return np.array(matches, int).reshape(-1, 3)


def _by_number(root: Listing, name: str) -> dict[float, Path]:
    folder = root.folder(name)
    files = Listing(folder).files(".png", ".npy") if folder else []
    return {found[-1]: path for path in files if (found := numbers(path.name))}


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """Those that hold anything, with their line numbers."""
    text = read_text(path).replace("\t", ";")
    if ";" in text:  # saved by a spreadsheet, where any comma is a decimal one
        text = text.replace(",", ".").replace(";", ",")
    try:
        rows = enumerate(csv.reader(text.splitlines(), skipinitialspace=True), 1)
        return [(line, row) for line, row in rows if "".join(row).strip()]
    except csv.Error as error:
        raise VCapError(f"{path} is not a table ({error}). {REMEDY}") from error


def _read_odometry(path: Path) -> dict[str, np.ndarray]:
    """Its columns by name, with NaN in empty cells."""
    rows = _rows(path)
    check_frames(path, len(rows) - 1)
    names = [cell.strip().lower() for cell in rows[0][1]] if rows else []
    if set(POSE) <= set(names):
        rows = rows[1:]
    elif len(names) == len(POSE):
        names = POSE
    else:
        raise VCapError(f"{path} should start with the columns timestamp, frame, {', '.join(POSE)}. {REMEDY}")
    wanted = {name: at for at, name in enumerate(names) if name in ("timestamp", "frame", *POSE, *LENS)}
    if rows and len(rows[-1][1]) <= max(wanted.values()):  # the app was stopped while it wrote this row
        rows.pop()
    values = np.zeros((len(rows), len(wanted)))
    for index, (line, row) in enumerate(rows):
        try:
            values[index] = [float(row[at].strip() or "nan") for at in wanted.values()]
            if any(cell.strip() for cell in row[len(names) :]):
                raise ValueError("more cells than columns")
        except (ValueError, IndexError) as error:
            raise VCapError(
                f"{path}, line {line}: expected a number for each of {', '.join(wanted)}. {REMEDY}"
            ) from error
    return dict(zip(wanted, values.T))


def _read_matrix(path: Path) -> np.ndarray:
    try:
        K = np.array([[cell for cell in row if cell.strip()] for _, row in _rows(path)], float).reshape(3, 3)
        check_pinhole(K, "rows")
    except ValueError as error:
        raise VCapError(f"{path} should have three rows: 'fx, 0, cx', '0, fy, cy' and '0, 0, 1'. {REMEDY}") from error
    return K
