"""Reading BVH motion."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import VCapError
from ..recordings.sources import read_file

CHANNEL = re.compile(r"([xyz])(position|rotation)", re.IGNORECASE)
HEADER = re.compile(r"^\s*MOTION\s+Frames\s*:\s*(\S+)\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Motion:
    """A skeleton and its poses, in the file's own axes and units. Parents come before their children."""

    names: tuple[str, ...]
    parents: np.ndarray  # [J] int, -1 for a root
    offsets: np.ndarray  # [J, 3], each joint from its parent at rest
    tips: dict[int, np.ndarray]  # joint to its End Site's offset [3]
    rotations: np.ndarray  # [T, J, 4] quaternions (x, y, z, w), parent from joint
    translations: np.ndarray  # [T, J, 3] in the parent's frame: the offset, or the position channels that replace it
    frame_time: float  # seconds

    def __len__(self) -> int:
        return len(self.rotations)

    def rest_positions(self) -> np.ndarray:
        """[J, 3], with every rotation at zero."""
        positions = self.offsets.copy()
        for joint in np.flatnonzero(self.parents >= 0):
            positions[joint] += positions[self.parents[joint]]
        return positions

    def world_from_joints(self, frames: np.ndarray) -> np.ndarray:
        """[N, J, 4, 4] at `frames` [N], which may fall between frames and are clamped to the motion."""
        frames = np.clip(frames, 0, len(self) - 1)
        before, after = np.floor(frames).astype(int), np.ceil(frames).astype(int)
        share = (frames - before)[:, None, None]
        first, second = self.rotations[before], self.rotations[after]
        second = np.where((first * second).sum(axis=2, keepdims=True) < 0, -second, second)
        matrices = np.tile(np.eye(4), (len(frames), len(self.names), 1, 1))
        rotations = Rotation.from_quat((first + share * (second - first)).reshape(-1, 4))
        matrices[..., :3, :3] = rotations.as_matrix().reshape(len(frames), -1, 3, 3)
        matrices[..., :3, 3] = (1 - share) * self.translations[before] + share * self.translations[after]
        for joint in np.flatnonzero(self.parents >= 0):
            matrices[:, joint] = matrices[:, self.parents[joint]] @ matrices[:, joint]
        return matrices


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] | None = None
    tip: list[float] | None = None
    channels: list[str] = field(default_factory=list)


def read_bvh(path: Path) -> Motion:
    """Raises VCapError, naming the line, for a file that is not whole and valid."""
    try:
        return parse_bvh(read_file(path).decode("utf-8-sig", errors="replace"))
    except ValueError as error:
        raise VCapError(f"{path} is not valid BVH: {error}. Export the motion again as BVH.") from error


def parse_bvh(text: str) -> Motion:
    """Raises ValueError, naming the line, for text that is not whole and valid."""
    text = "\n".join(text.splitlines())
    header = HEADER.search(text)
    if not text.lstrip().upper().startswith("HIERARCHY"):
        raise ValueError("it does not start with HIERARCHY")
    if header is None:
        raise ValueError("it has no MOTION section with Frames: and Frame Time:")
    joints = _hierarchy(text[: header.start()])
    line = text.count("\n", 0, header.end()) + 1
    count, frame_time = _numbers([header[1], header[2]], line)
    if frame_time <= 0:
        raise ValueError(f"line {line}: the frame time must be above zero")
    values = _frames(text[header.end() :], line, sum(len(joint.channels) for joint in joints))
    if len(values) < max(count, 1):
        raise ValueError(f"it holds {len(values)} frames, and its header promises {count:g}")

    offsets = np.array([joint.offset for joint in joints])
    translations = np.tile(offsets, (len(values), 1, 1))
    rotations = np.empty((len(values), len(joints), 4))
    columns = iter(values.T)
    for index, joint in enumerate(joints):
        rotation = Rotation.identity(len(values))
        for channel in joint.channels:
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                translations[:, index, axis] = next(columns)
            else:
                rotation = rotation * Rotation.from_rotvec(np.radians(next(columns))[:, None] * np.eye(3)[axis])
        rotations[:, index] = rotation.as_quat()
    tips = {index: np.array(joint.tip) for index, joint in enumerate(joints) if joint.tip}
    parents = np.array([joint.parent for joint in joints])
    return Motion(tuple(joint.name for joint in joints), parents, offsets, tips, rotations, translations, frame_time)


def _numbers(words: list[str], line: int) -> list[float]:
    try:
        numbers = [float(word) for word in words]
    except ValueError as error:
        raise ValueError(f"line {line}: {error}") from error
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f"line {line}: a number is not finite")
    return numbers


def _frames(text: str, first_line: int, channels: int) -> np.ndarray:
    rows = []
    for line, content in enumerate(text.split("\n"), first_line):
        if words := content.split():
            if len(words) != channels:
                raise ValueError(
                    f"line {line}: a frame has {len(words)} values, but the joints have {channels} channels"
                )
            rows.append(np.array(_numbers(words, line)))
    return np.array(rows)


def _hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    blocks: list[int | None] = []  # the open braces: a joint's index, or None for an End Site
    awaited: list[int | None] = []  # the block whose opening brace comes next
    for line, content in enumerate(text.split("\n"), 1):
        for statement in filter(str.strip, re.split(r"([{}])", content)):
            keyword, *words = statement.split()
            keyword = keyword.upper()
            inside = blocks[-1] if blocks else None
            if bool(awaited) != (keyword == "{"):
                raise ValueError(f"line {line}: an opening brace is missing or out of place")
            if keyword == "{":
                blocks.append(awaited.pop())
            elif keyword == "}" and blocks:
                blocks.pop()
            elif (keyword == "ROOT" and not blocks) or (keyword == "JOINT" and inside is not None):
                awaited.append(len(joints))
                joints.append(_Joint(" ".join(words), -1 if inside is None else inside))
            elif keyword == "END" and inside is not None:
                awaited.append(None)
            elif keyword == "OFFSET" and blocks and len(words) == 3:
                owner = joints[next(block for block in reversed(blocks) if block is not None)]
                setattr(owner, "tip" if inside is None else "offset", _numbers(words, line))
            elif keyword == "CHANNELS" and inside is not None:
                if words[:1] != [str(len(words) - 1)] or not all(map(CHANNEL.fullmatch, words[1:])):
                    raise ValueError(f"line {line}: expected a count, then that many channels such as Xrotation")
                joints[inside].channels = [word.lower() for word in words[1:]]
            elif keyword != "HIERARCHY":
                raise ValueError(f"line {line}: unexpected {statement.strip()[:60]!r}")
    if blocks or awaited or not joints:
        raise ValueError("the hierarchy has no joints, or a brace is not closed")
    for joint in joints:
        if joint.offset is None:
            raise ValueError(f"the joint {joint.name} has no OFFSET")
    return joints
