"""What a user may decide about a recording before it is prepared."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Choices:
    person: int = 0  # counted from the picture's left, from 1; 0 follows the clearest
    near: float = 0  # metres from the sensor: people and pixels that are nearer, or farther, are the room's
    far: float = 1e3
    mattes: Path | None = None  # a folder with an image for each frame, which replace the engine's own mattes
    skipped: Sequence[int] = ()  # a bank's frames that are not to be fused


AUTOMATIC = Choices()
