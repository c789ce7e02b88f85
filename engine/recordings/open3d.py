"""The files that describe a folder in Open3D's layout."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import field_validator

from ..errors import VCapError
from ..source import Source
from .listing import Listing
from .schema import ColumnMajorK, Positive, Rate, Rigid, Schema, Side, Three, Times, parse
from .sources import mentions, read_file, read_text

INTRINSICS_FILE = "intrinsic.json"
TRAJECTORY_FILE = "trajectory.json"
INTRINSICS_REMEDY = (
    'Write the colour camera\'s calibration there as {"width": W, "height": H, '
    '"intrinsic_matrix": [fx, 0, 0, 0, fy, 0, cx, cy, 1]}.'
)
TRAJECTORY_REMEDY = "Make it again, or delete it if the sensor stood still."


class Intrinsics(Schema):
    """intrinsic.json, as Open3D writes it."""

    width: Side
    height: Side
    intrinsic_matrix: ColumnMajorK
    depth_scale: Positive | None = None
    fps: Rate | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def K(self) -> np.ndarray:
        return np.reshape(self.intrinsic_matrix, (3, 3)).T

    @property
    def depth_unit(self) -> float | None:
        return self.depth_scale and 1 / self.depth_scale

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


def find_intrinsics(root: Listing, source: Source) -> Path | None:
    """Other programs use these names for files of their own kinds, which must not stand in the way of a given lens."""
    for name in INTRINSICS_FILE, "intrinsics.json", "camera_intrinsic.json":
        if (path := root.get(name)) and mentions(path, b"intrinsic_matrix"):
            return path
    return None if source.focal or source.field_of_view else root.get(INTRINSICS_FILE)


def read_intrinsics(path: Path) -> Intrinsics:
    return parse(Intrinsics, read_file(path), path, INTRINSICS_REMEDY)


def no_intrinsics(folder: Path) -> str:
    return f"The intrinsics are missing: there is no {folder / INTRINSICS_FILE}. {INTRINSICS_REMEDY}"


def find_trajectory(root: Listing) -> Path | None:
    """VCap's file, or else the one that Open3D's reconstruction leaves."""
    scene = root.folder("scene")
    return root.get(TRAJECTORY_FILE) or (Listing(scene).get("trajectory.log") if scene else None)


def read_trajectory(path: Path, count: int) -> Trajectory:
    """Of a folder of `count` frames."""
    if path.suffix.lower() == ".json":
        trajectory = parse(Trajectory, read_file(path), path, TRAJECTORY_REMEDY)
    else:
        try:  # for each frame, three whole numbers and then a matrix
            poses = np.array(read_text(path).split(), float).reshape(-1, 19)[:, 3:].reshape(-1, 4, 4)
            trajectory = Trajectory(version=1, world_from_camera=poses.tolist())
        except ValueError as error:
            raise VCapError(f"{path} is not a list of camera poses. {TRAJECTORY_REMEDY}") from error
    for values in trajectory.times, trajectory.world_from_camera, trajectory.intrinsic_matrices:
        if values is not None and len(values) != count:
            raise VCapError(f"{path} describes {len(values)} frames, but the folder holds {count}. {TRAJECTORY_REMEDY}")
    return trajectory
