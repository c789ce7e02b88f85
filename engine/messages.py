"""What the add-on and the worker say to each other: one JSON object a line, with large arrays in files.

A request is answered by any number of `Step`s, then by its reply or a `Failure`. An image that the .blend will keep
travels as the bytes of its file.
"""

import json
import uuid
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .camera import Camera
from .choices import AUTOMATIC, Choices
from .recorder.plan import Plan, Recorded  # noqa: F401 (a reply)
from .shape import messages as shape_messages
from .source import Source

INLINE_ARRAY_SIZE = 16  # elements: a camera's matrices stay in the line
OFFSET_RANGE = 6.5535  # metres that an image of offsets spans, in steps of 0.1 mm around its middle


@dataclass(frozen=True)
class Sources:
    """A performer's recordings, and what draws their pictures."""

    take: Path | Source
    bank: Path | Source | None
    frames: int  # the take's length when it was imported
    choices: Choices = AUTOMATIC
    bank_choices: Choices = AUTOMATIC
    method: str = "surface"
    weights: Path | None = None  # None for those that VCap comes with


@dataclass(frozen=True)
class Surface:
    vertices: np.ndarray  # [V, 3], in the recording's world
    faces: np.ndarray  # [F, 3]
    colors: np.ndarray  # [V, 3] uint8, sRGB


@dataclass(frozen=True)
class View:
    """A performer at one moment, as one camera sees them."""

    frame: int  # of the take
    camera: Camera  # in the recording's world
    scene_from_world: np.ndarray = field(default_factory=lambda: np.eye(4))
    gain: np.ndarray = field(default_factory=lambda: np.ones(3))  # on linear colour
    box_from_world: np.ndarray | None = None  # only what falls within -1 and 1 on all its axes shows
    correction: np.ndarray | None = None  # [J, 4, 4]: each bone's move about its joint, in the rest pose's axes


@dataclass(frozen=True)
class WarmUp:
    """Has the worker load the renderer, while Blender works out what to ask of it. It has no reply."""


@dataclass(frozen=True)
class SurveyRequest:
    take: Path | Source
    choices: Choices = AUTOMATIC


@dataclass(frozen=True)
class Surveyed:
    take: Path  # the recording itself, though the request may have named a file inside it
    stage_from_world: np.ndarray  # [4, 4]
    times: np.ndarray  # [T], seconds
    sensors: list[Camera]  # one for each frame
    preview: Surface
    people: int = 1  # in the first frame that shows the performer
    sound: np.ndarray | None = None  # a WAV file
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Puppet:
    """The performer as a skinned, textured mesh, standing at rest on the floor, and the take as its motion."""

    vertices: np.ndarray  # [V, 3]
    faces: np.ndarray  # [F, 3]
    uvs: np.ndarray  # [F, 3, 2]
    texture: np.ndarray  # a JPEG file
    seen: np.ndarray  # [V], below 1 where no recording saw the vertex well
    names: list[str]  # of the J bones
    parents: np.ndarray  # [J]
    heads: np.ndarray  # [J, 3]
    tails: np.ndarray  # [J, 3]
    bones: np.ndarray  # [V, K]
    bone_weights: np.ndarray  # [V, K]
    world_from_rest: np.ndarray  # [T, J, 4, 4]
    offsets: np.ndarray  # a 16-bit PNG file with a row for each frame: the moves of G nodes at rest
    nodes: np.ndarray  # [V, K], as the middles of that image's columns, from 0 to 1
    node_weights: np.ndarray  # [V, K]


@dataclass(frozen=True)
class BankViews:
    frames: list[int]
    angles: np.ndarray  # [N], radians anticlockwise from the performer's front, seen from above
    cards: np.ndarray  # a JPEG file with a picture of each, side by side
    coverage: np.ndarray  # a PNG file: the performer from four sides, with what the bank lacks in magenta


@dataclass(frozen=True)
class FindRequest:
    """Only as much preparing as the sources' method needs to render. The reply is `Written`."""

    sources: Sources


@dataclass(frozen=True)
class PrepareRequest:
    sources: Sources
    known: str = ""  # the identity of the puppet that the scene has


@dataclass(frozen=True)
class Prepared:
    identity: str
    notes: list[str]
    puppet: Puppet | None  # None if it is the known one
    bank: BankViews | None


@dataclass(frozen=True)
class Picture:
    path: Path  # its suffix gives the format. Pictures that share a video's path are its frames
    views: list[View | None]  # of each of the request's performers, or None where they do not show


@dataclass(frozen=True)
class RenderRequest:
    cast: list[Sources]
    pictures: list[Picture]
    width: int
    height: int
    fps: float = 24.0


@dataclass(frozen=True)
class Written:
    notes: list[str]
    kept: int = 0  # pictures that were already done


@dataclass(frozen=True)
class PreviewRequest:
    cast: list[Sources]
    views: list[View | None]


@dataclass(frozen=True)
class Preview:
    image: np.ndarray  # [H, W, 4] uint8, sRGB with straight alpha


@dataclass(frozen=True)
class PointsRequest:
    sources: Sources
    frame: int


@dataclass(frozen=True)
class Points:
    positions: np.ndarray  # [N, 3], in the recording's world
    colors: np.ndarray  # [N, 3] uint8, sRGB


@dataclass(frozen=True)
class BakeFrame:
    number: int  # the scene's
    terms: list[float]  # the numbers that decide its picture
    view: View


@dataclass(frozen=True)
class BakeRequest:
    sources: Sources
    folder: Path
    frames: list[BakeFrame]
    stage_from_world: np.ndarray  # [4, 4], to the axes that the shell is written in
    filter_size: float  # pixels: the width of the renderer's pixel filter, whose blur the pictures make up for


@dataclass(frozen=True)
class RecordingsRequest:
    cast: list[Sources]
    cache: Path | None = None  # a new cache, to fill with what is prepared from them


@dataclass(frozen=True)
class Recordings:
    keys: list[str]  # of each performer's recordings, which its identity starts with until they change
    files: list[Path]  # all of theirs, with the mattes


@dataclass(frozen=True)
class RecordRequest:
    plan: Plan
    folder: Path  # for the preview, and for Stop


@dataclass(frozen=True)
class DoctorRequest:
    fetch: bool = False  # download what is missing
    install: Path | None = None  # a folder to take the pose models from
    save: Path | None = None  # one to copy them to


@dataclass(frozen=True)
class CacheRequest:
    """Its reply is a Finding."""

    clear: bool = False


@dataclass(frozen=True)
class Finding:
    name: str
    value: str
    is_problem: bool = False

    def __str__(self) -> str:
        return f"{self.name:13}{'Problem: ' * self.is_problem}{self.value}"


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]


@dataclass(frozen=True)
class Step:
    stage: str
    done: int
    total: int


@dataclass(frozen=True)
class Failure:
    message: str  # for the user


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
            with (folder / name).open("wb") as file:  # given the file itself, NumPy can miss a full disk
                np.save(SimpleNamespace(write=file.write), value, allow_pickle=False)  # type: ignore[call-overload]
            return {"type": "file", "name": name}
        return {"type": type(value).__name__} | {each.name: getattr(value, each.name) for each in fields(value)}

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


_TYPES: dict[str, Any] = {
    name: kind
    for name, kind in (globals() | vars(shape_messages)).items()
    if isinstance(kind, type) and is_dataclass(kind)
}
