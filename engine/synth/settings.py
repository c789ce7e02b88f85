"""What varies from one simulated case to the next."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ..errors import VCapError
from ..recordings.limits import MAX_FRAMES

SensorKind = Literal["tof", "stereo", "phone"]
SIDES = 64, 4096  # pixels; the image sizes that can be filmed
MAX_SCATTERED = 8  # a bank of up to this many frames is scattered views, and a longer one is a turn


@dataclass(frozen=True)
class Settings:
    """The seed decides everything not named here: the room, the lights, the turn, the true views and the noise."""

    seed: int = 0
    start: float | None = None  # seconds into the motion; None picks a lively part
    frames: int = 45
    fps: float = 30.0
    bank_frames: int = 36
    views: int = 16
    paired: bool = False  # each true view is also filmed on the next frame
    sensor: SensorKind = "tof"
    size: tuple[int, int] = (1280, 960)  # width, height
    field_of_view: float = 55.0  # degrees, from top to bottom
    fill: float = 0.75  # of the image's height, that the framed part of the standing performer spans
    upper_body: bool = False  # frame from the thighs up
    sensor_height: float = 1.2  # metres
    heading: float = 0.0  # degrees that the performance is turned away from the sensor
    restyle: bool = False  # vary the clothes and the body's proportions
    quality: int = 92  # JPEG
    compact: bool = False  # small files: a soft and noiseless room, coarser depth, and the slowest compression

    def __post_init__(self) -> None:
        limits = {
            "seed": (self.seed, 0, np.inf),
            "start": (self.start or 0, 0, np.inf),
            "number of frames": (self.frames, 1, MAX_FRAMES),
            "frame rate": (self.fps, 1, 240),
            "number of bank frames": (self.bank_frames, 1, MAX_FRAMES),
            "number of views": (self.views, 1, MAX_FRAMES),
            "width": (self.size[0], *SIDES),
            "height": (self.size[1], *SIDES),
            "field of view": (self.field_of_view, 20, 100),
            "fill": (self.fill, 0.2, 1),
            "sensor's height": (self.sensor_height, 0.3, 2.5),
            "JPEG quality": (self.quality, 1, 100),
        }
        for name, (value, low, high) in limits.items():
            if not low <= value <= high:
                raise VCapError(f"The {name} cannot be {value}. Choose a value from {low} to {high}.")
        if self.sensor not in get_args(SensorKind):
            raise VCapError(f"There is no sensor called {self.sensor}. Choose tof, stereo or phone.")


def random_settings(seed: int) -> Settings:
    """A short case for training, with the performer 350 to 900 pixels tall."""
    rng = np.random.default_rng(abs(seed))
    kinds: list[SensorKind] = ["tof", "tof", "stereo", "phone"]
    sensor = kinds[rng.integers(len(kinds))]
    fill = rng.uniform(0.68, 0.88)
    height = rng.uniform(350, 900) / fill
    aspect = 0.75 if sensor == "phone" else rng.choice([0.75, 1.0, 1.25])
    scattered = rng.random() < 1 / 3
    upper_body = bool(rng.random() < 0.2)
    lens = (58, 70) if sensor == "phone" else (45, 70)
    return Settings(
        seed=seed,
        frames=12,
        fps=15.0,
        bank_frames=int(rng.integers(4, MAX_SCATTERED + 1) if scattered else rng.integers(24, 49)),
        views=11,
        paired=True,
        sensor=sensor,
        size=(8 * round(height * aspect / 8), 8 * round(height / 8)),
        field_of_view=rng.uniform(*lens) * (0.75 if upper_body else 1),
        fill=fill,
        upper_body=upper_body,
        sensor_height=rng.uniform(0.85, 1.6),
        heading=rng.normal(0, 30),
        restyle=True,
        quality=int(rng.integers(82, 96)),
    )
