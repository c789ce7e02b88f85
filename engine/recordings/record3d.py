"""Record3D's .r3d: a ZIP of JPEG colour, LZFSE-compressed depth and ARKit's camera poses."""

import re
import threading
import zipfile
import zlib
from pathlib import Path
from typing import Annotated

import liblzfse
import numpy as np
from pydantic import AfterValidator, Field
from scipy.spatial.transform import Rotation

from ..camera import Camera
from ..errors import VCapError
from .images import corrupt, decode_color
from .limits import MAX_FRAMES
from .recording import Frame, Recording, Sound
from .schema import ColumnMajorK, Positive, Schema, Side, Times, parse
from .sources import check_size, fingerprint_files, unreadable
from .upsample import upsample_depth

OPENGL_FROM_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])
ARKIT_UP = np.array([0.0, 1.0, 0.0])
REMEDY = "Copy the file again, or export it again from Record3D as .r3d."


def _unit_quaternion(pose: list[float]) -> list[float]:
    if abs(np.linalg.norm(pose[:4]) - 1) > 0.01:
        raise ValueError("expected a unit quaternion and a position")
    return pose


Pose = Annotated[list[float], Field(min_length=7, max_length=7), AfterValidator(_unit_quaternion)]


class Metadata(Schema):
    """Files from before 2023 have only the first six fields."""

    w: Side
    h: Side
    fps: Positive
    K: ColumnMajorK
    poses: list[Pose] = []
    initPose: Pose | None = None
    dw: Side | None = None
    dh: Side | None = None
    frameTimestamps: Times = []
    perFrameIntrinsicCoeffs: list[tuple[Positive, Positive, float, float]] = []


class Record3DRecording(Recording):
    """Depth of every confidence is kept: the lowest is often all there is on hair and limbs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        try:
            self._zip = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise VCapError(f"{path} is cut short, or is not a Record3D file. {REMEDY}") from error
        names = self._zip.namelist()
        metadata_name = next((name for name in names if name.rpartition("/")[2] == "metadata"), None)
        if metadata_name is None:
            raise VCapError(f"{path} has no metadata, so its intrinsics are unknown. {REMEDY}")
        metadata = parse(Metadata, self._read(metadata_name), f"The metadata of {path}", REMEDY)
        self._folder = metadata_name.removesuffix("metadata") + "rgbd/"  # zipping by hand adds a folder on top
        self._numbers = self._frame_numbers(names)
        self._metadata = metadata
        for field in "poses", "frameTimestamps", "perFrameIntrinsicCoeffs":
            if 0 < (count := len(getattr(metadata, field))) <= self._numbers[-1]:
                raise VCapError(f"{path} has {self._numbers[-1] + 1} frames but only {count} {field}. {REMEDY}")

        self.fps = metadata.fps
        stamps = metadata.frameTimestamps
        times = np.array(stamps)[self._numbers] if stamps else np.array(self._numbers) / self.fps
        self.times = times - times[0]
        self._world_from_camera = np.tile(np.eye(4), (len(times), 1, 1))
        if metadata.poses:
            self._read_poses(metadata)

    def camera(self, index: int) -> Camera:
        K = np.reshape(self._metadata.K, (3, 3)).T
        if self._metadata.perFrameIntrinsicCoeffs:
            K[0, 0], K[1, 1], K[0, 2], K[1, 2] = self._metadata.perFrameIntrinsicCoeffs[self._numbers[index]]
        return Camera(self._metadata.w, self._metadata.h, K, self._world_from_camera[index].copy())

    def frame(self, index: int) -> Frame:
        stem, size = f"{self._folder}{self._numbers[index]}", (self._metadata.w, self._metadata.h)
        color = decode_color(self._read(f"{stem}.jpg"), f"{stem}.jpg in {self.path}", size)
        return Frame(color, upsample_depth(self._depth(f"{stem}.depth"), *size), self.camera(index))

    def sound(self) -> Sound | None:
        member = self._folder.removesuffix("rgbd/") + "sound.m4a"
        return Sound(self._read(member)) if member in self._zip.namelist() else None

    def fingerprint(self) -> str:
        return fingerprint_files([self.path])

    def _read(self, member: str) -> bytes:
        name = f"{member} in {self.path}"
        check_size(name, self._zip.getinfo(member).file_size)
        try:
            with self._lock:
                return self._zip.read(member)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise corrupt(name) from error
        except OSError as error:
            raise unreadable(self.path, error) from error

    def _frame_numbers(self, names: list[str]) -> list[int]:
        pattern = re.compile(re.escape(self._folder) + r"(0|[1-9][0-9]{0,8})\.(jpg|depth)")
        found = [match for name in names if (match := pattern.fullmatch(name))]
        colors, depths = ({int(match[1]) for match in found if match[2] == kind} for kind in ("jpg", "depth"))
        if colors != depths:
            raise VCapError(
                f"{self.path} has {len(colors)} colour images and {len(depths)} depth images; "
                f"frame {min(colors ^ depths)} has only one of the two. {REMEDY}"
            )
        if not colors:
            raise VCapError(f"{self.path} holds no frames. {REMEDY}")
        if len(colors) > MAX_FRAMES:
            raise VCapError(f"{self.path} holds {len(colors)} frames, over the limit of {MAX_FRAMES}. Trim the take.")
        return sorted(colors)

    def _read_poses(self, metadata: Metadata) -> None:
        poses = _matrices(metadata.poses)
        # Old files store poses relative to the first, whose place in ARKit's level world is initPose.
        relative = np.allclose(poses[0], np.eye(4), atol=1e-5)
        if relative and metadata.initPose:
            poses = _matrices([metadata.initPose]) @ poses
        arkit_from_camera = poses[self._numbers] @ OPENGL_FROM_OPENCV
        world_from_arkit = np.linalg.inv(arkit_from_camera[0])
        self._world_from_camera = world_from_arkit @ arkit_from_camera
        if not np.allclose(poses[0], np.eye(4), atol=1e-5):  # an exact identity was never measured against gravity
            self.up = world_from_arkit[:3, :3] @ ARKIT_UP

    def _depth(self, member: str) -> np.ndarray:
        """[h, w] float32 metres, 0 where there is none."""
        metadata, name = self._metadata, f"{member} in {self.path}"
        packed = self._read(member)
        try:
            check_size(name, _unpacked_size(packed))
            values = np.frombuffer(liblzfse.decompress(packed), "<f4")
            # Depth covers the colour's view, so where its size is not stated it has the colour's proportions.
            width = metadata.dw or round(np.sqrt(len(values) * metadata.w / metadata.h))
            depth = values.reshape(metadata.dh or round(width * metadata.h / metadata.w), width)
        except (liblzfse.error, ValueError) as error:
            raise corrupt(name) from error
        if not depth.size:
            raise corrupt(name)
        return np.where(np.isfinite(depth) & (depth > 0), depth, np.float32(0))


def _matrices(poses: list[list[float]]) -> np.ndarray:
    """Poses (qx, qy, qz, qw, x, y, z) to [N, 4, 4]."""
    values = np.array(poses)
    matrices = np.tile(np.eye(4), (len(values), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = Rotation.from_quat(values[:, :4]).as_matrix(), values[:, 4:]
    return matrices


def _unpacked_size(packed: bytes) -> int:
    """An LZFSE stream's size in bytes, from its blocks' headers. The decoder has no limit, and grows until it fits."""
    if not packed.endswith(b"bvx$"):
        raise ValueError("the stream has no end mark")
    blocks = re.finditer(rb"bvx[-12n](?=(....))", packed, re.DOTALL)
    return sum(int.from_bytes(block[1], "little") for block in blocks)
