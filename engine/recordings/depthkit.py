"""Depthkit's combined-per-pixel exports: colour above, depth as hue below, and the lens in a text file."""

import re
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from ..errors import VCapError
from ..geometry.kernel import kernel
from ..source import DEFAULT_FPS, Source
from .images import decode_color, image_size
from .listing import COLOR_SUFFIXES, VIDEO_SUFFIXES, Listing, numbers
from .reader import Reader, pinhole
from .recording import Sound
from .schema import Positive, Schema, parse
from .sources import read_file
from .video import Video

MARK = b"depthFocalLength"  # in every version's metadata
FURTHEST = 50  # a far clip beyond this is in millimetres, as the first versions wrote it
VIVID = 0.5  # the saturation and the value above which a pixel holds depth
REMEDY = "Export it again from Depthkit, as Combined per Pixel."


class Point(Schema):
    x: float
    y: float


class Extent(Schema):
    x: Positive
    y: Positive


class Crop(Point):
    z: Positive  # width and height, as shares of the sensor's image
    w: Positive


class Perspective(Schema):
    depthImageSize: Extent
    depthFocalLength: Extent
    depthPrincipalPoint: Point
    nearClip: Annotated[float, Field(ge=0, le=1e6)]
    farClip: Annotated[float, Field(gt=0, le=1e6)]
    crop: Crop = Crop(x=0, y=0, z=1, w=1)


class Metadata(Schema):
    perspectives: Annotated[list[Perspective], Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _nest(cls, values: object) -> object:
        """Version 0.2 has its one perspective at the top level."""
        return {"perspectives": values.get("perspectives", [values])} if isinstance(values, dict) else values


def media_of(metadata: Path, root: Listing, alone: bool) -> list[Path]:
    """A clip's video, its numbered images, or its one still. If it is `alone` in the folder, names need not match."""
    stem = metadata.stem.lower()
    beside = root.files(*VIDEO_SUFFIXES, *COLOR_SUFFIXES)
    named = [path for path in beside if re.match(re.escape(stem) + "[^a-z0-9]", path.name.lower())]
    exact = [path for path in named if path.stem.lower() == stem and path.suffix.lower() in VIDEO_SUFFIXES]
    if not named and (inner := root.folder(stem)):
        named = Listing(inner).files(*COLOR_SUFFIXES)
    files = exact or named or (beside if alone else [])
    videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
    counted = [path for path in files if numbers(path.name.lower().removeprefix(stem))]
    return videos[:1] or counted or files[:1]


class DepthkitRecording(Reader):
    """The extrinsics are not used: players disagree on their order and axes, and the body shows which way is up."""

    format = "Depthkit"

    def __init__(self, source: Source, metadata_path: Path, media: list[Path]) -> None:
        if not media:
            raise VCapError(f"{metadata_path} has no video or picture of the same name beside it. {REMEDY}")
        super().__init__(source, media[0] if len(media) == 1 else metadata_path)
        self._files = [metadata_path, *media]
        metadata = parse(Metadata, read_file(metadata_path), metadata_path, REMEDY)
        if len(metadata.perspectives) > 1:
            raise VCapError(f"{metadata_path} is of several sensors, and VCap works from one. Export one perspective.")
        view = metadata.perspectives[0]
        if view.farClip <= view.nearClip:
            raise VCapError(f"{metadata_path}: farClip is not beyond nearClip. {REMEDY}")
        per_metre = 1000 if view.farClip > FURTHEST else 1
        self._near, self._far = (clip / per_metre for clip in (view.nearClip, view.farClip))

        self._stills, self._video = media, Video(media[0]) if media[0].suffix.lower() in VIDEO_SUFFIXES else None
        if self._video:
            self._stacked = self._video.size
            self._set_times(self._video.times, self._video.fps)
            if self._video.lost:
                self._note_cut(len(self), self._video.lost)
        else:
            self._stacked = image_size(read_file(media[0]), media[0])
            self._set_times(np.arange(len(media)) / (source.fps or DEFAULT_FPS), source.fps or DEFAULT_FPS)
        if self._stacked[1] % 2:
            raise VCapError(f"{media[0]} has an odd height, so it is not colour above depth. {REMEDY}")

        size, crop = (self._stacked[0], self._stacked[1] // 2), view.crop
        sensor, focal, centre = (
            np.array([pair.x, pair.y])
            for pair in (view.depthImageSize, view.depthFocalLength, view.depthPrincipalPoint)
        )
        scale = size / (sensor * [crop.z, crop.w])
        self._set_lens(size, pinhole(np.r_[focal * scale, (centre - sensor * [crop.x, crop.y]) * scale]))

    def sound(self) -> Sound | None:
        return self._video.sound() if self._video else None

    def _images(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        if self._video:
            stacked = self._video.color(index)
        else:
            stacked = decode_color(read_file(self._stills[index]), self._stills[index], self._stacked)
        color, coded = np.split(stacked, 2)
        return color.copy(), _hue_depth(coded, self._near, self._far)


@kernel
def _hue_depth(coded: np.ndarray, near: float, far: float) -> np.ndarray:
    """[H, W] float32 from [H, W, 3] uint8 RGB, whose hue runs once round the circle from `near` to `far`."""
    depth = np.zeros(coded.shape[:2], np.float32)
    for y, x in np.ndindex(depth.shape):
        red, green, blue = float(coded[y, x, 0]), float(coded[y, x, 1]), float(coded[y, x, 2])
        value = max(red, green, blue)
        chroma = value - min(red, green, blue)
        if value > 255 * VIVID and chroma > value * VIVID:
            if value == red:
                sixths = (green - blue) / chroma + 6 * (green < blue)
            else:
                sixths = 2 + (blue - red) / chroma if value == green else 4 + (red - green) / chroma
            depth[y, x] = near + sixths / 6 * (far - near)
    return depth
