"""What librealsense's two containers, .bag and .db3, have in common."""

import struct
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .images import Size


@dataclass(frozen=True)
class Calibration:
    size: Size
    lens: tuple[float, ...]  # fx, fy, cx, cy
    model: str
    coefficients: tuple[float, ...]
    fps: float
    from_reference: np.ndarray | None  # [4, 4], from the axes of whichever stream the SDK measures the others by


@dataclass(frozen=True)
class Image:
    encoding: str  # ROS's name or librealsense's, or PNG
    data: bytes
    size: Size | None = None
    step: int | None = None  # bytes from one row to the next
    unit: float | None = None  # metres per stored value, if the frame states it


class Container(Protocol):
    """A stream is named by the start of its topics, such as /device_0/sensor_0/Depth_0.

    Methods raise what `sources.parsing` reports, and any thread may call them.
    """

    suffix: str
    arrivals: dict[str, list[float]]  # by topic: the second at which each message reached the computer
    share_kept: float | None  # of the file's bytes; None if it was never finished, and so does not say

    def calibration(self, stream: str) -> Calibration: ...

    def depth_unit(self, topic: str) -> float: ...

    def image(self, topic: str, index: int) -> Image: ...

    def stamp(self, topic: str, index: int) -> tuple[int, float]:
        """The sensor's own count and time of an image."""


class Fields:
    """A message's fields, in order. ROS 2's are `aligned` to their sizes, after a header of four bytes."""

    def __init__(self, data: bytes, aligned: bool = False) -> None:
        self._data, self._aligned, self._at = data, aligned, 4 * aligned

    def numbers(self, layout: str) -> tuple:
        """In the notation of `struct`. Aligned ones must be of four bytes each."""
        self._at += -self._at % 4 * self._aligned
        values = struct.unpack_from(f"<{layout}", self._data, self._at)
        self._at += struct.calcsize(f"<{layout}")
        return values

    def raw(self, count: int | None = None) -> bytes:
        """`count` bytes, or as many as a length in front of them says."""
        count = self.numbers("I")[0] if count is None else count
        self._at += count
        if self._at > len(self._data):
            raise EOFError
        return self._data[self._at - count : self._at]

    def text(self) -> str:
        return self.raw().rstrip(b"\0").decode(errors="replace")

    def rest(self) -> bytes:
        return self._data[self._at :]

    def image(self) -> Image:
        """A sensor_msgs/Image, after its header."""
        height, width = self.numbers("II")
        encoding, _, (step,) = self.text(), self.raw(1), self.numbers("I")
        return Image(encoding, self.raw(), (width, height), step)
