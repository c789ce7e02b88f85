"""cameras.json: named views, each placed relative to the sensor at one frame."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from .camera import Camera
from .errors import VCapError
from .files import atomic
from .recordings import Recording
from .recordings.schema import Rigid, Schema, Side, Three, check_pinhole, parse
from .recordings.sources import read_file

MAX_NAME_BYTES = 200  # file systems allow 255, suffix included
UNPORTABLE_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)
REMEDY = 'The file holds {"cameras": [...]}, each with name, frame, width, height, K and sensor_from_camera.'


@dataclass(frozen=True)
class NamedView:
    """One picture to render."""

    name: str  # a file's name, without its suffix
    frame: int  # of the take, from 0
    camera: Camera  # its world is the sensor at that frame

    def in_world(self, take: Recording) -> Camera:
        """The camera in the take's world."""
        if self.frame >= len(take):
            raise VCapError(
                f'The camera "{self.name}" asks for frame {self.frame}, but {take.path} has frames 0 to '
                f"{len(take) - 1}. Correct its frame, counting from 0."
            )
        world_from_sensor = take.camera(self.frame).world_from_camera
        return replace(self.camera, world_from_camera=world_from_sensor @ self.camera.world_from_camera)


class _Entry(Schema):
    name: str
    frame: Annotated[int, Field(ge=0)]
    width: Side
    height: Side
    K: Annotated[list[Three], Field(min_length=3, max_length=3)]
    sensor_from_camera: Rigid
    orthographic: bool = False

    @field_validator("name")
    @classmethod
    def _file_name(cls, name: str) -> str:
        if not name.strip() or UNPORTABLE_NAME.search(name) or len(name.encode()) > MAX_NAME_BYTES:
            raise ValueError(
                f"{name!r} cannot name a file on every system; "
                f'use 1 to {MAX_NAME_BYTES} bytes, with no leading dot and none of / \\ < > : " | ? *'
            )
        return name

    @field_validator("K")
    @classmethod
    def _pinhole(cls, K: list[list[float]]) -> list[list[float]]:
        check_pinhole(np.array(K), "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        return K


class _File(Schema):
    cameras: Annotated[list[_Entry], Field(min_length=1)]


def read_cameras(path: Path) -> list[NamedView]:
    """The file's views, in order. Their names are distinct file names, even where letter case is ignored."""
    views: dict[str, NamedView] = {}
    for entry in parse(_File, read_file(path), path, REMEDY).cameras:
        key = unicodedata.normalize("NFC", entry.name).casefold()
        if key in views:
            raise VCapError(f'{path} has two cameras named "{entry.name}", which would share a file. Rename one.')
        pose = np.array(entry.sensor_from_camera)
        camera = Camera(entry.width, entry.height, np.array(entry.K), pose, entry.orthographic)
        views[key] = NamedView(entry.name, entry.frame, camera)
    return list(views.values())


def write_cameras(path: Path, views: Sequence[NamedView]) -> None:
    """One camera to a line."""
    entries = [
        _Entry(
            name=view.name,
            frame=view.frame,
            width=view.camera.width,
            height=view.camera.height,
            K=view.camera.K.tolist(),
            sensor_from_camera=view.camera.world_from_camera.tolist(),
            orthographic=view.camera.orthographic,
        )
        for view in views
    ]
    lines = ",\n".join(json.dumps(entry.model_dump(exclude_defaults=True)) for entry in entries)
    with atomic(path) as scratch:
        scratch.write_text(f'{{"cameras": [\n{lines}\n]}}\n', encoding="utf-8")
