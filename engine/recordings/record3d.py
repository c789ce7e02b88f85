"""Record3D: colour, depth and ARKit's poses, as a .r3d file, that file unzipped, or the EXR + JPG export."""

import re
from pathlib import Path
from typing import Annotated

import lzfse
import numpy as np
from pydantic import Field

from ..errors import VCapError
from ..source import DEFAULT_FPS, Source
from .archive import Archive
from .images import EXR, decode_color, decode_depth, image_size, in_metres
from .listing import Listing
from .poses import ARKIT_UP, rigid
from .reader import Reader, pinhole
from .recording import Sound
from .schema import ColumnMajorK, Positive, Rate, Schema, Side, Times, parse
from .sources import check_size, parsing, read_file
from .upsample import raise_depth

OPENGL_FROM_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])
METADATA_NAMES = "metadata", "metadata.json"
KINDS = {"jpg": "color", "jpeg": "color", "depth": "depth", "exr": "depth", "conf": "confidence"}
# Zipping by hand adds a folder on top, and on a Mac a hidden twin of each file.
FRAME_FILE = re.compile(rf"(?:^|/)(?:rgbd|rgb|depth)/([0-9]{{1,9}})\.({'|'.join(KINDS)})$", re.IGNORECASE)
REMEDY = "Copy the recording again, or export it again from Record3D."

Pose = Annotated[list[float], Field(min_length=7, max_length=7)]


class Metadata(Schema):
    """Files from before 2023 have only the first six fields."""

    w: Side
    h: Side
    fps: Rate
    K: ColumnMajorK
    poses: list[Pose] = []
    initPose: Pose | None = None
    dw: Side | None = None
    dh: Side | None = None
    frameTimestamps: Times = []
    perFrameIntrinsicCoeffs: list[tuple[Positive, Positive, float, float]] = []


class Record3DRecording(Reader):
    format = "Record3D"

    def __init__(self, source: Source, path: Path) -> None:
        super().__init__(source, path)
        archive = None if path.is_dir() else Archive(path)
        if archive:
            names, self._read = list(archive.members), archive.read
        else:
            files = _files(Listing(path))
            names, self._read, self._files = list(files), lambda name: read_file(files[name]), list(files.values())
        self._members: dict[str, dict[int, str]] = {kind: {} for kind in KINDS.values()}
        others = {}
        for name in names:
            if match := FRAME_FILE.search(name):
                self._members[KINDS[match[2].lower()]][int(match[1])] = name
            else:
                others[name.rpartition("/")[2].lower()] = name
        colors, depths, is_cut = self._members["color"], self._members["depth"], archive and archive.is_cut
        self._numbers, self._sound = sorted(colors.keys() & depths.keys()), others.get("sound.m4a")
        if not self._numbers:
            problem = "is cut short before its first whole frame" if is_cut else "holds no Record3D frames"
            raise VCapError(f"{path} {problem}. If it is a zipped folder, unzip it first. Otherwise: {REMEDY}")
        stated = next((others[name] for name in METADATA_NAMES if name in others), None)
        if stated:
            self._metadata = metadata = parse(Metadata, self._read(stated), f"The metadata of {path}", REMEDY)
        else:
            self._metadata = metadata = self._without_metadata(bool(is_cut))
        for field in "poses", "frameTimestamps", "perFrameIntrinsicCoeffs":
            if 0 < (count := len(getattr(metadata, field))) <= self._numbers[-1]:
                raise VCapError(f"{path} has {self._numbers[-1] + 1} frames but only {count} {field}. {REMEDY}")
        if is_cut:
            self._note_cut(len(self._numbers), len(metadata.poses) - len(self._numbers) if metadata.poses else None)
        else:
            self._note_unpaired(len(colors), len(depths), len(self._numbers))

        stamps, lenses = metadata.frameTimestamps, metadata.perFrameIntrinsicCoeffs
        times = np.array(stamps)[self._numbers] if stamps else np.array(self._numbers) / metadata.fps
        self._set_times(times, metadata.fps)
        K = pinhole(np.array(lenses)[self._numbers]) if lenses else np.reshape(metadata.K, (3, 3)).T
        self._set_lens((metadata.w, metadata.h), K)
        if metadata.poses:
            self._read_poses(metadata)

    def sound(self) -> Sound | None:
        metadata, first = self._metadata, self._numbers[0]
        start = metadata.frameTimestamps[first] - metadata.frameTimestamps[0] if metadata.frameTimestamps else None
        return Sound(self._read(self._sound), start or first / self.fps) if self._sound else None

    def _images(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        jpeg, distances, rating = (files.get(self._numbers[index], "") for files in self._members.values())
        color = decode_color(self._read(jpeg), f"{jpeg} in {self.path}", self._size)
        depth, confidence = in_metres(self._depth(distances)), None
        if rating:
            with parsing(name := f"{rating} in {self.path}"):
                confidence = np.frombuffer(_unpack(self._read(rating), name), np.uint8).reshape(depth.shape)
        return color, raise_depth(depth, color, f"{distances} in {self.path}", confidence)

    def _without_metadata(self, is_cut: bool) -> Metadata:
        """With the user's lens, the frames of a file that lost its metadata still open, as from a still sensor."""
        first = self._members["color"][self._numbers[0]]
        size = image_size(self._read(first), f"{first} in {self.path}")
        cut = f" is cut short after {len(self._numbers)} whole frames and" if is_cut else ""
        K = self._given_lens(size, f"{self.path}{cut} has no metadata, so its intrinsics are unknown. {REMEDY}")
        return Metadata(w=size[0], h=size[1], fps=self.source.fps or DEFAULT_FPS, K=K.T.ravel().tolist())

    def _read_poses(self, metadata: Metadata) -> None:
        values = np.array([*metadata.poses, metadata.initPose or [0, 0, 0, 1, 0, 0, 0]])
        self._check_numbers("poses", values)
        try:
            *_, initial = poses = rigid(values[:, :4], values[:, 4:])
        except ValueError as error:
            raise VCapError(f"The metadata of {self.path}: poses: {error} and a position. {REMEDY}") from error
        # Old files store poses relative to the first, whose place in ARKit's level world is initPose.
        if np.allclose(poses[0], np.eye(4), atol=1e-5):
            poses = initial @ poses
        level = not np.allclose(poses[0], np.eye(4), atol=1e-5)  # an exact identity was never measured against gravity
        self._set_poses(poses[self._numbers] @ OPENGL_FROM_OPENCV, ARKIT_UP if level else None)

    def _depth(self, member: str) -> np.ndarray:
        """[h, w] in metres, as stored."""
        metadata, name, data = self._metadata, f"{member} in {self.path}", self._read(member)
        if data.startswith(EXR):
            return decode_depth(data, name)
        with parsing(name):
            values = np.frombuffer(_unpack(data, name), "<f4")
            # Depth covers the colour's view, so where its size is not stated it has the colour's proportions.
            width = metadata.dw or max(round(np.sqrt(len(values) * metadata.w / metadata.h)), 1)
            return values.reshape(metadata.dh or max(round(width * metadata.h / metadata.w), 1), width)


def _files(root: Listing) -> dict[str, Path]:
    """By the names that they would have in a .r3d file."""
    files = {name: path for name in (*METADATA_NAMES, "sound.m4a") if (path := root.get(name))}
    for name in "rgbd", "rgb", "depth":
        if folder := root.folder(name):
            files |= {f"{name}/{path.name}": path for path in Listing(folder).files(*KINDS)}
    return files


def _unpack(packed: bytes, name: str) -> bytes:
    """An LZFSE stream. Its decoder has no limit, and grows until it fits, so the blocks' headers are summed first."""
    with parsing(name, lzfse.error):
        if not packed.endswith(b"bvx$"):
            raise ValueError("the stream has no end mark")
        blocks = re.finditer(rb"bvx[-12n](?=(....))", packed, re.DOTALL)
        check_size(name, sum(int.from_bytes(block[1], "little") for block in blocks))
        return lzfse.decompress(packed)
