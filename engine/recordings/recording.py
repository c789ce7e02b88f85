"""What every recording format provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..camera import Camera
from ..source import Source

UNIT_REMEDY = (
    "Give the depth unit with --depth-unit or in the import dialog; if intrinsic.json has a depth_scale, correct that."
)


@dataclass(frozen=True)
class Frame:
    """One instant, with depth registered to the colour image."""

    color: np.ndarray  # [H, W, 3] uint8, sRGB, in RGB order
    depth: np.ndarray  # [H, W] float32, metres along the camera's z; 0 where there is none
    camera: Camera  # the sensor, in the recording's world


@dataclass(frozen=True)
class Sound:
    """What was heard during a recording. `sound.write_sound` makes a file of it."""

    media: Path | bytes  # a file with an audio track, or its contents
    start: float = 0.0  # seconds into it at which the recording's first frame falls


class Recording(ABC):
    """Frames read on demand, by index, from any thread.

    A recording's world is the sensor's frame (OpenCV axes, metres) at its first frame.
    """

    source: Source  # opens it again
    path: Path  # its own file or folder, though it may have been opened by a file inside
    format: str  # a name for users
    notes: Sequence[str] = ()  # for users: frames that were lost or left out
    fps: float
    times: np.ndarray  # [T] float64, seconds since the first frame, increasing
    up: np.ndarray | None = None  # [3], against gravity in the world, where the format stores it

    def __len__(self) -> int:
        return len(self.times)

    def sound(self) -> Sound | None:
        """None if the recording is silent."""
        return None

    def frame_folders(self) -> set[Path]:
        """The resolved folders in which a new picture would be taken for one of its frames."""
        return set()

    @abstractmethod
    def camera(self, index: int) -> Camera:
        """The sensor at a frame, without decoding it."""

    @abstractmethod
    def frame(self, index: int) -> Frame:
        """Raises VCapError, naming the file, when the frame is corrupt."""

    @abstractmethod
    def files(self) -> list[Path]:
        """Those that the frames depend on."""
