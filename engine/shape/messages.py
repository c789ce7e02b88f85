"""The add-on's requests about shapes, and their replies. Positions are in Blender's axes; a model is its bytes."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ..messages import Sources


@dataclass(frozen=True)
class ArmatureMotion:
    name: str
    bones: list[str]  # parents first
    parents: np.ndarray  # [J], -1 for none
    rest: np.ndarray  # [J, 4, 4], in the armature's own space
    lengths: np.ndarray  # [J]
    placement: np.ndarray  # [4, 4], of the armature on the first frame
    poses: np.ndarray  # [T, J, 4, 4], placed
    frame_time: float  # seconds


@dataclass(frozen=True)
class Performance:
    """A motion, and how it is played."""

    name: str
    motion: Path | ArmatureMotion
    fps: float | None = None
    loop: float | None = None  # seconds
    in_place: bool = False
    variation: float = 0.0
    seed: int = 0
    joints: list[str] | None = None  # for each of ROLES, a joint's name or nothing
    up: str | None = None  # such as "z" or "-y"


@dataclass(frozen=True)
class ModelRequest:
    path: Path | None  # None is the built-in body
    triangles: int | None = None


@dataclass(frozen=True)
class TakesRequest:
    takes: "list[Sources]"
    ranges: list[list[int]]  # each take's first frame, and the frame after its last
    direct: bool


@dataclass(frozen=True)
class MeshesRequest:
    vertices: np.ndarray  # [T, V, 3]
    faces: np.ndarray  # [F, 3]
    uvs: np.ndarray  # [F, 3, 2], or empty
    image: np.ndarray  # a PNG or JPEG file, or empty
    motion: ArmatureMotion | None  # None has a skeleton fitted
    frame_time: float
    direct: bool


@dataclass(frozen=True)
class Model:
    data: np.ndarray
    vertices: np.ndarray  # [V, 3], at rest
    faces: np.ndarray  # [F, 3]
    uvs: np.ndarray  # [F, 3, 2], or empty
    image: np.ndarray  # a PNG or JPEG file, or empty
    notes: list[str]


@dataclass(frozen=True)
class GenerateRequest:
    model: np.ndarray
    performances: list[Performance]
    paths: list[Path]  # of a PC2 file for each


@dataclass(frozen=True)
class Played:
    frames: int
    frame_time: float
    start: np.ndarray  # [3], where the hips begin
    names: list[str]  # of the motion's joints
    joints: list[str]  # the one that was taken for each of ROLES


@dataclass(frozen=True)
class Generated:
    results: list[Played | str]  # or why a motion could not be played


@dataclass(frozen=True)
class ExportRequest:
    model: np.ndarray
    performances: list[Performance]
    paths: list[Path]  # one for each, or one GLB for all
    triangles: int | None
    morphs: int


@dataclass(frozen=True)
class Exported:
    paths: list[Path]
    problems: list[str]


@dataclass(frozen=True)
class RigRequest:
    model: np.ndarray
    performance: Performance


@dataclass(frozen=True)
class Rigged:
    """The model's own skeleton, in that performance."""

    bones: list[str]
    parents: np.ndarray  # [J]
    heads: np.ndarray  # [J, 3]
    tails: np.ndarray  # [J, 3]
    posed_from_rest: np.ndarray  # [T, J, 4, 4]
