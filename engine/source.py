"""A recording's path, with what the user says of it. Shared by the engine and the add-on."""

import math
from dataclasses import dataclass
from pathlib import Path

from .errors import VCapError

DEFAULT_FPS = 30.0  # what most sensors run at
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}  # of depth, in metres


@dataclass(frozen=True)
class Source:
    """The lens, the depth unit and the frame rate are used only where the recording states none."""

    path: Path
    start: int = 0  # the first frame used, counted from 0
    stop: int | None = None  # the frame after the last one used
    focal: tuple[float, float] | None = None  # fx and fy, in the colour image's pixels
    centre: tuple[float, float] | None = None  # cx and cy; the image's middle if not given
    field_of_view: float | None = None  # degrees from left to right, in place of `focal`
    depth_unit: float | None = None  # metres per stored value
    fps: float | None = None
    depth: Path | None = None  # a folder of depth images, when `path` holds only the colour

    def __post_init__(self) -> None:
        for name, value, low, high in (
            *(("focal length in pixels", focal, 10, 100_000) for focal in self.focal or ()),
            *(("optical centre in pixels", centre, -100_000, 100_000) for centre in self.centre or ()),
            ("field of view in degrees", self.field_of_view, 1, 170),
            ("depth unit, in metres per stored value,", self.depth_unit, 1e-6, 1),
            ("frame rate", self.fps, 0.01, 1000),
            ("first frame", self.start, 0, math.inf),
        ):
            if value is not None and not low <= value <= high:
                raise VCapError(f"The {name} cannot be {value:g}. Give a number from {low:g} to {high:g}.")
        # A message carries pairs as lists, and equal sources must compare equal.
        object.__setattr__(self, "focal", self.focal and tuple(self.focal))
        object.__setattr__(self, "centre", self.centre and tuple(self.centre))

    def __str__(self) -> str:
        return str(self.path)
