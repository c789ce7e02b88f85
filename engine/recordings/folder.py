"""Folders in Open3D's layout: colour images, 16-bit depth images and intrinsic.json."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import field_validator

from ..camera import Camera
from ..errors import VCapError
from .images import decode_color, decode_depth
from .limits import MAX_FRAMES
from .recording import Frame, Recording
from .schema import ColumnMajorK, Positive, Rigid, Schema, Side, Three, Times, parse
from .sources import fingerprint_files, read_file

COLOR_FOLDERS = ("color", "colour", "rgb", "image")
FRAME_FOLDERS = (*COLOR_FOLDERS, "depth")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
INTRINSICS_FILE = "intrinsic.json"
TRAJECTORY_FILE = "trajectory.json"
DEFAULT_FPS = 30.0  # what most sensors run at; Open3D's own files state none
MILLIMETRES = 1000.0  # depth units per metre
INTRINSICS_REMEDY = (
    'Write the colour camera\'s calibration there as {"width": W, "height": H, '
    '"intrinsic_matrix": [fx, 0, 0, 0, fy, 0, cx, cy, 1]}.'
)


class Intrinsics(Schema):
    """intrinsic.json, as Open3D writes it."""

    width: Side
    height: Side
    intrinsic_matrix: ColumnMajorK
    depth_scale: Positive | None = None
    fps: Positive | None = None

    @field_validator("depth_scale")
    @classmethod
    def _units_per_metre(cls, scale: float | None) -> float | None:
        if scale is not None and scale < 1:
            raise ValueError(f"expected units per metre, which is {1 / scale:g} if {scale:g} is metres per unit")
        return scale


class Trajectory(Schema):
    """trajectory.json: what Open3D's layout has no place for. Each list has an entry per frame."""

    version: Literal[1]
    times: Times | None = None
    world_from_camera: list[Rigid] | None = None
    intrinsic_matrices: list[ColumnMajorK] | None = None
    up: Three | None = None

    @field_validator("up")
    @classmethod
    def _has_length(cls, up: list[float] | None) -> list[float] | None:
        if up is not None and not np.linalg.norm(up) > 0:
            raise ValueError("expected a direction, not zero")
        return up


def find_root(path: Path) -> Path:
    """The recording's folder, given it, its colour or depth folder, or a file in any of them."""
    folder = path if path.is_dir() else path.parent
    if folder.resolve().name.lower() in FRAME_FOLDERS and "depth" not in _entries(folder):
        return folder.resolve().parent
    is_part = path.is_dir() or path.suffix.lower() in (".json", *IMAGE_SUFFIXES)
    if not is_part and not {"depth", INTRINSICS_FILE} & _entries(folder).keys():
        raise VCapError(
            f"{path} is not a recording that VCap reads. "
            f"Choose a Record3D .r3d file, or a folder with color/, depth/ and {INTRINSICS_FILE}."
        )
    return folder


class FolderRecording(Recording):
    """Colour and depth are paired in the order of their names. Frames are 1 / fps apart unless times are stored."""

    def __init__(self, path: Path) -> None:
        self.path = path
        entries = _entries(path)
        self._colors, self._depths = _frame_files(path, entries)
        if INTRINSICS_FILE not in entries:
            raise VCapError(f"The intrinsics are missing: there is no {path / INTRINSICS_FILE}. {INTRINSICS_REMEDY}")
        self._metadata = [entries[name] for name in (INTRINSICS_FILE, TRAJECTORY_FILE) if name in entries]
        intrinsics = parse(Intrinsics, read_file(self._metadata[0]), self._metadata[0], INTRINSICS_REMEDY)
        count = len(self._colors)
        trajectory = _read_trajectory(entries.get(TRAJECTORY_FILE), count)

        self._size = intrinsics.width, intrinsics.height
        self._units_per_metre = np.float32(intrinsics.depth_scale or MILLIMETRES)
        matrices = trajectory.intrinsic_matrices or [intrinsics.intrinsic_matrix] * count
        self._K = np.reshape(matrices, (count, 3, 3)).transpose(0, 2, 1)
        poses = np.array(trajectory.world_from_camera or np.tile(np.eye(4), (count, 1, 1)))
        self._world_from_camera = np.linalg.inv(poses[0]) @ poses
        self.fps = intrinsics.fps or DEFAULT_FPS
        times = np.array(trajectory.times or np.arange(count) / self.fps)
        self.times = times - times[0]
        if trajectory.up is not None:
            self.up = poses[0, :3, :3].T @ trajectory.up / np.linalg.norm(trajectory.up)

    def camera(self, index: int) -> Camera:
        return Camera(*self._size, self._K[index].copy(), self._world_from_camera[index].copy())

    def frame(self, index: int) -> Frame:
        color = decode_color(read_file(self._colors[index]), self._colors[index], self._size)
        depth = decode_depth(read_file(self._depths[index]), self._depths[index], self._size)
        return Frame(color, depth.astype(np.float32) / self._units_per_metre, self.camera(index))

    def fingerprint(self) -> str:
        return fingerprint_files([*self._metadata, *self._colors, *self._depths])


def _entries(folder: Path) -> dict[str, Path]:
    return {entry.name.lower(): entry for entry in sorted(folder.iterdir())}


def _numbers(path: Path) -> list[float]:
    """The numbers in a file's name, so that 9 sorts before 10, and the time 1.25 before 1.5."""
    return [float(number) for number in re.findall(r"[0-9]+(?:\.[0-9]+)?", path.stem)]


def _images(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES]
    return sorted((path for path in files if not path.name.startswith(".")), key=lambda path: (_numbers(path), path))


def _frame_files(root: Path, entries: dict[str, Path]) -> tuple[list[Path], list[Path]]:
    folders = {name: entry for name, entry in entries.items() if entry.is_dir()}
    color = next((folders[name] for name in COLOR_FOLDERS if name in folders), None)
    if color is None or "depth" not in folders:
        inner = f" Did you mean {folders['take']}?" if "take" in folders else ""
        raise VCapError(
            f"{root} has no {'color' if color is None else 'depth'}/ folder. Choose a folder that holds color/, "
            f"depth/ and {INTRINSICS_FILE}, or a Record3D .r3d file.{inner}"
        )
    colors, depths = _images(color), _images(folders["depth"])
    for folder, images in (color, colors), (folders["depth"], depths):
        if not images:
            raise VCapError(f"{folder} holds no JPEG or PNG images. Export the recording's frames into it.")
        if len(images) > MAX_FRAMES:
            raise VCapError(f"{folder} holds {len(images)} images, over the limit of {MAX_FRAMES}. Split the take.")
    _check_pairs(root, colors, depths)
    return colors, depths


def _check_pairs(root: Path, colors: list[Path], depths: list[Path]) -> None:
    """Refuse what pairing by order would get wrong. Names that share no numbers, such as timestamps, pass."""
    color_at, depth_at = ({tuple(_numbers(path)): path for path in paths} for paths in (colors, depths))
    alone = sorted(color_at.keys() ^ depth_at.keys()) if color_at.keys() & depth_at.keys() else []
    example = f"; {(color_at | depth_at)[alone[0]].relative_to(root)} has no partner" if alone else ""
    remedy = "Restore the missing images, or remove those that have no partner."
    if len(colors) != len(depths):
        raise VCapError(f"{root} has {len(colors)} colour images but {len(depths)} depth images{example}. {remedy}")
    if any(number.is_integer() for key in alone for number in key):
        raise VCapError(f"The colour and depth images in {root} are numbered differently{example}. {remedy}")


def _read_trajectory(path: Path | None, count: int) -> Trajectory:
    if path is None:
        return Trajectory(version=1)
    remedy = "Convert the recording again, or delete this file if the sensor stood still."
    trajectory = parse(Trajectory, read_file(path), path, remedy)
    for values in trajectory.times, trajectory.world_from_camera, trajectory.intrinsic_matrices:
        if values is not None and len(values) != count:
            raise VCapError(f"{path} describes {len(values)} frames, but the folder holds {count}. {remedy}")
    return trajectory
