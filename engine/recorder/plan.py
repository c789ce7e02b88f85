"""What is asked of a recording, and what came of it. Shared by the engine and the add-on."""

from dataclasses import dataclass
from pathlib import Path

TURN_SECONDS = 8.0
SDK = "pyrealsense2>=2.59"  # the `record` extra; older ones cannot write .db3
NO_SDK = "Recording needs the RealSense SDK"
PREVIEW_FILE, STOP_FILE = "preview.npz", "stop"  # in the folder that the add-on shares with the worker


@dataclass(frozen=True)
class Plan:
    path: Path
    bank: bool = False  # guide one turn, and stop after it
    seconds: float | None = None  # of the take, or of the bank's turn
    countdown: float = 5.0
    size: tuple[int, int] = (1280, 720)
    fps: int = 30
    camera: str = ""  # a serial number, or a recording to play
    relock: bool = False  # measure the exposure anew, though an earlier recording has locked it


@dataclass(frozen=True)
class Recorded:
    path: Path | None  # None if it was stopped before the first frame
    summary: str
    notes: list[str]
