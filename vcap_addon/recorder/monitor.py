"""The camera's picture and the performer's cue, drawn large over the viewport, with a beep at each new cue."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import blf
import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..jobs import redraw

BAND = 0.16  # of the picture's height, for the cue; it is read from across a room
BEEP = 880, 0.12  # hertz and seconds


@dataclass(frozen=True)
class Shown:
    picture: np.ndarray  # [h, w, 3] uint8
    text: str
    beat: str
    done: float


class Monitor:
    """Shows what the engine last left in `path`, until it is closed."""

    def __init__(self, path: Path) -> None:
        self._path, self._changed, self._shown = path, 0, Shown(np.zeros((9, 16, 3), np.uint8), "Starting", "", 0)
        self._handle = bpy.types.SpaceView3D.draw_handler_add(self._draw, (), "WINDOW", "POST_PIXEL")
        self._speaker = None

    def update(self) -> None:
        with suppress(OSError):  # there is none yet, or it is being replaced
            if (changed := self._path.stat().st_mtime_ns) != self._changed:
                with np.load(self._path) as file:
                    shown = Shown(file["picture"], str(file["text"]), str(file["beat"]), float(file["done"]))
                if shown.beat not in ("", self._shown.beat) and not bpy.app.background:
                    self._beep()
                self._changed, self._shown = changed, shown
                redraw()

    def close(self) -> None:
        bpy.types.SpaceView3D.draw_handler_remove(self._handle, "WINDOW")
        redraw()

    def _beep(self) -> None:
        with suppress(ImportError):  # Debian builds Blender without it
            import aud

            with suppress(aud.error):  # there is no speaker
                self._speaker = speaker = self._speaker or aud.Device()
                speaker.play(aud.Sound.sine(BEEP[0]).limit(0, BEEP[1]).volume(0.5))

    def _draw(self) -> None:
        shown, region, (rows, columns) = self._shown, bpy.context.region, self._shown.picture.shape[:2]
        free = region.width - sum(each.width for each in bpy.context.area.regions if each.type == "UI")
        height = 0.85 * min(free * rows / columns, region.height / (1 + BAND))
        width, band = height * columns / rows, height * BAND
        left, bottom = (free - width) / 2, (region.height - height - band) / 2

        pixels = np.dstack([shown.picture[::-1] / np.float32(255), np.ones((rows, columns), np.float32)]).ravel()
        texture = gpu.types.GPUTexture(
            (columns, rows), format="SRGB8_A8", data=gpu.types.Buffer("FLOAT", pixels.size, pixels)
        )
        shader = gpu.shader.from_builtin("IMAGE")
        shader.uniform_sampler("image", texture)
        _rectangle(shader, left, bottom + band, width, height, texCoord=[(0, 0), (1, 0), (0, 1), (1, 1)])
        shader = gpu.shader.from_builtin("UNIFORM_COLOR")
        bar = (0.9, 0.7, 0.1, 1) if shown.beat.startswith("count") else (0.9, 0.1, 0.1, 1)
        for color, length, thickness in ((0, 0, 0, 1), width, band), (bar, width * max(shown.done, 0.01), band / 8):
            shader.uniform_float("color", color)
            _rectangle(shader, left, bottom, length, thickness)

        blf.size(0, band / 2)
        blf.size(0, band / 2 * min(0.94 * width / blf.dimensions(0, shown.text)[0], 1))
        blf.color(0, 1, 1, 1, 1)
        blf.position(0, left + (width - blf.dimensions(0, shown.text)[0]) / 2, bottom + 0.4 * band, 0)
        blf.draw(0, shown.text)


def _rectangle(shader: gpu.types.GPUShader, x: float, y: float, width: float, height: float, **more: object) -> None:
    corners = [(x, y), (x + width, y), (x, y + height), (x + width, y + height)]
    batch_for_shader(shader, "TRI_STRIP", {"pos": corners, **more}).draw(shader)
