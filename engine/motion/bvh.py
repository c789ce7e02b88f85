"""Reading and writing BVH motion."""

import codecs
import contextlib
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import VCapError
from ..files import atomic
from ..recordings.sources import read_file
from .motion import Motion

CHANNEL = re.compile(r"([xyz])(position|rotation)", re.IGNORECASE)
COUNTS = re.compile(r"MOTION\s+Frames\s*:\s*(\S+)\s+Frame\s*Time\s*:\s*(\S+)", re.IGNORECASE)
MOST_JOINTS, MOST_FRAMES, MOST_JOINT_FRAMES = 2000, 1_000_000, 30_000_000
LARGEST = 1e9  # of any number; micrometres across a kilometre
FRAME_TIMES = 1e-5, 60.0  # seconds


@dataclass
class _Joint:
    name: str
    parent: int
    line: int
    offset: list[float] | None = None
    tip: list[float] | None = None
    channels: list[str] = field(default_factory=list)


def read_bvh(path: Path) -> Motion:
    """Raises VCapError, naming the line, for a file that is not whole and valid."""
    data = read_file(path)
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return parse_bvh(data.decode(encoding, errors="replace"))
    except ValueError as error:
        raise VCapError(f"{path} is not valid BVH: {error}. Export the motion again as BVH.") from error


def parse_bvh(text: str) -> Motion:
    """Raises ValueError, naming the line, for text that is not whole and valid."""
    if text.lstrip()[:9].upper() != "HIERARCHY":
        raise ValueError("line 1: it does not start with HIERARCHY")
    lines = text.rstrip().splitlines()
    start = next((index for index, line in enumerate(lines) if line.lstrip()[:6].upper() == "MOTION"), len(lines))
    header = COUNTS.search(rest := "\n".join(lines[start:]))
    if header is None:
        raise ValueError(f"line {min(start + 1, len(lines))}: it has no MOTION section with Frames: and Frame Time:")
    joints = _hierarchy(lines[:start])
    count_line, time_line = (start + 1 + rest.count("\n", 0, header.end(group)) for group in (1, 2))
    (count,), (frame_time,) = _numbers([header[1]], count_line), _numbers([header[2]], time_line)
    if count != int(count) or not 1 <= count <= (most := min(MOST_FRAMES, MOST_JOINT_FRAMES // len(joints))):
        raise ValueError(f"line {count_line}: the frame count must be a whole number from 1 to {most}")
    if not FRAME_TIMES[0] <= frame_time <= FRAME_TIMES[1]:
        raise ValueError(f"line {time_line}: the frame time must be from {FRAME_TIMES[0]} to {FRAME_TIMES[1]} seconds")
    values = _frames(lines[time_line:], time_line + 1, sum(len(joint.channels) for joint in joints))
    if len(values) != count:
        raise ValueError(
            f"line {len(lines)}: it holds {len(values)} frames, and line {count_line} promises {count:.0f}"
        )

    offsets = np.array([joint.offset for joint in joints])
    translations = np.tile(offsets, (len(values), 1, 1))
    rotations = np.tile([0.0, 0, 0, 1], (len(values), len(joints), 1))
    columns = iter(values.T)
    for index, joint in enumerate(joints):
        turn = list(rotations[:, index].T)
        for channel in joint.channels:
            axis, column = "xyz".index(channel[0]), next(columns)
            if channel.endswith("position"):
                translations[:, index, axis] = column
                continue
            cos, sin = np.cos(np.radians(column) / 2), np.sin(np.radians(column) / 2)
            for a, b in (axis, 3), ((axis + 1) % 3, (axis + 2) % 3):  # times the quaternion about this axis
                turn[a], turn[b] = cos * turn[a] + sin * turn[b], cos * turn[b] - sin * turn[a]
        rotations[:, index] = np.column_stack(turn)
    tips = {index: np.array(joint.tip) for index, joint in enumerate(joints) if joint.tip}
    parents = np.array([joint.parent for joint in joints])
    return Motion(tuple(joint.name for joint in joints), parents, offsets, tips, rotations, translations, frame_time)


def write_bvh(path: Path, motion: Motion) -> None:
    """Roots get position channels, and so does any other joint that leaves its offset."""
    slack = 1e-6 * np.abs(motion.offsets).max()
    slides = (motion.parents < 0) | (np.abs(motion.translations - motion.offsets).max(axis=(0, 2)) > slack)
    lines, columns = ["HIERARCHY"], []

    def describe(joint: int, indent: str) -> None:
        def offset(vector: np.ndarray) -> str:
            return "OFFSET " + " ".join(f"{value:.7f}" for value in vector)

        channels = ["Xposition", "Yposition", "Zposition"] * int(slides[joint]) + [
            "Zrotation",
            "Xrotation",
            "Yrotation",
        ]
        lines.append(f"{indent}{'JOINT' if indent else 'ROOT'} {motion.names[joint]}\n{indent}{{")
        lines.append(
            f"{indent}\t{offset(motion.offsets[joint])}\n{indent}\tCHANNELS {len(channels)} {' '.join(channels)}"
        )
        with warnings.catch_warnings(action="ignore"):  # of gimbal lock, where the angles are still right
            angles = np.unwrap(Rotation.from_quat(motion.rotations[:, joint].copy()).as_euler("ZXY"), axis=0)
        columns.extend([motion.translations[:, joint]] * int(slides[joint]) + [np.degrees(angles)])
        children = np.flatnonzero(motion.parents == joint).tolist()
        for child in children:
            describe(child, indent + "\t")
        if not children:
            tip = offset(motion.tips.get(joint, 0.3 * motion.offsets[joint]))
            lines.append(f"{indent}\tEnd Site\n{indent}\t{{\n{indent}\t\t{tip}\n{indent}\t}}")
        lines.append(f"{indent}}}")

    for root in np.flatnonzero(motion.parents < 0).tolist():
        describe(root, "")
    lines += ["MOTION", f"Frames: {len(motion)}", f"Frame Time: {motion.frame_time:.10g}"]
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        np.savetxt(file, np.hstack(columns), "%.6f", header="\n".join(lines), comments="")


def _numbers(words: list[str], line: int) -> list[float]:
    try:
        numbers = [float(word) for word in words]
    except ValueError as error:
        raise ValueError(f"line {line}: {str(error)[:80]}") from error
    if not all(abs(number) <= LARGEST for number in numbers):
        raise ValueError(f"line {line}: a number is not finite, or is over {LARGEST:g}")
    return numbers


def _frames(lines: list[str], first_line: int, channels: int) -> np.ndarray:
    with contextlib.suppress(ValueError):
        values = np.loadtxt(lines, comments=None, ndmin=2) if lines else np.empty((0, channels))
        if values.shape[1] == channels and (np.abs(values) <= LARGEST).all():
            return values
    # Something is wrong; only this slower way can say where.
    for line, content in enumerate(lines, first_line):
        if (words := content.split()) and len(_numbers(words, line)) != channels:
            raise ValueError(f"line {line}: a frame has {len(words)} values, but the joints have {channels} channels")
    raise ValueError(f"line {first_line}: the frames from here on are not plain numbers")


def _hierarchy(lines: list[str]) -> list[_Joint]:
    joints: list[_Joint] = []
    blocks: list[int | None] = []  # the open braces: a joint's index, or None for an End Site
    awaited: list[int | None] = []  # the block whose opening brace comes next
    for line, content in enumerate(lines, 1):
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
                joints.append(_Joint(" ".join(words), -1 if inside is None else inside, line))
                if len(joints) > MOST_JOINTS:
                    raise ValueError(f"line {line}: it has over {MOST_JOINTS} joints")
            elif keyword == "END" and inside is not None:
                awaited.append(None)
            elif keyword == "OFFSET" and blocks and len(words) == 3:
                owner = joints[next(block for block in reversed(blocks) if block is not None)]
                setattr(owner, "tip" if inside is None else "offset", _numbers(words, line))
            elif keyword == "CHANNELS" and inside is not None:
                if words[:1] != [str(len(words) - 1)] or len(words) > 10 or not all(map(CHANNEL.fullmatch, words[1:])):
                    raise ValueError(f"line {line}: expected a count, then that many channels such as Xrotation")
                joints[inside].channels = [word.lower() for word in words[1:]]
            elif keyword != "HIERARCHY":
                raise ValueError(f"line {line}: unexpected {statement.strip()[:60]!r}")
    if blocks or awaited or not joints:
        raise ValueError(f"line {len(lines)}: the hierarchy has no joints, or a brace is not closed")
    for joint in joints:
        if joint.offset is None:
            raise ValueError(f"line {joint.line}: the joint {joint.name} has no OFFSET")
    return joints
