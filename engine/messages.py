"""What the add-on and the worker say to each other: one JSON object a line, with large arrays in files.

A request is answered by any number of `Step`s, then by its reply or a `Failure`.
"""

import json
import uuid
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from .camera import Camera

INLINE_ARRAY_SIZE = 16  # elements: a camera's matrices stay in the line


@dataclass(frozen=True)
class Sources:
    """A performer's recordings."""

    take: Path
    bank: Path | None
    frames: int  # the take's length when it was imported


@dataclass(frozen=True)
class Surface:
    vertices: np.ndarray  # [V, 3], in the recording's world
    faces: np.ndarray  # [F, 3]
    colors: np.ndarray  # [V, 3] uint8, sRGB


@dataclass(frozen=True)
class View:
    """A picture to write."""

    path: Path
    frame: int  # of the take
    camera: Camera  # in the recording's world


@dataclass(frozen=True)
class SurveyRequest:
    take: Path


@dataclass(frozen=True)
class Surveyed:
    take: Path  # the recording itself, though the request may have named a file inside it
    stage_from_world: np.ndarray  # [4, 4]
    times: np.ndarray  # [T], seconds
    sensors: list[Camera]  # one for each frame
    preview: Surface


@dataclass(frozen=True)
class PrepareRequest:
    sources: Sources


@dataclass(frozen=True)
class Prepared:
    surface: Surface  # at the take's first frame
    notes: list[str]
    coverage: np.ndarray  # [H, W, 4] uint8, a picture of what the bank shows


@dataclass(frozen=True)
class RenderRequest:
    sources: Sources
    views: list[View]


@dataclass(frozen=True)
class ClearRequest:
    """For frames on which no performer shows: their pictures are transparent."""

    paths: list[Path]
    width: int
    height: int


@dataclass(frozen=True)
class Written:
    notes: list[str]


@dataclass(frozen=True)
class Step:
    stage: str
    done: int
    total: int


@dataclass(frozen=True)
class Failure:
    message: str  # for the user


_PARTS = Camera, Sources, Surface, View
_REQUESTS = SurveyRequest, PrepareRequest, RenderRequest, ClearRequest
_REPLIES = Surveyed, Prepared, Written, Step, Failure
_TYPES: dict[str, Any] = {kind.__name__: kind for kind in (*_PARTS, *_REQUESTS, *_REPLIES)}


def encode(message: object, folder: Path) -> bytes:
    """A message as a line. Its large arrays wait in `folder` until it is decoded."""

    def plain(value: Any) -> object:
        if isinstance(value, Path):
            return {"type": "path", "text": str(value)}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) and 0 < value.size <= INLINE_ARRAY_SIZE:
            return {"type": "array", "values": value.tolist(), "dtype": value.dtype.name}
        if isinstance(value, np.ndarray):
            name = f"{uuid.uuid4().hex}.npy"
            np.save(folder / name, value, allow_pickle=False)
            return {"type": "file", "name": name}
        return {"type": type(value).__name__} | {field.name: getattr(value, field.name) for field in fields(value)}

    return json.dumps(message, default=plain).encode() + b"\n"


def decode(line: bytes, folder: Path) -> object:
    """The inverse of `encode`; it deletes the files that it reads."""

    def typed(values: dict[str, Any]) -> object:
        match values.pop("type"):
            case "path":
                return Path(values["text"])
            case "array":
                return np.array(values["values"], values["dtype"])
            case "file":
                array = np.load(folder / values["name"], allow_pickle=False)
                (folder / values["name"]).unlink()
                return array
            case name:
                return _TYPES[name](**values)

    return json.loads(line, object_hook=typed)
