"""Scene time and take time, which meet in seconds."""

import bpy
import numpy as np

TIE = 1e-6  # seconds: halfway between two frames, rounding noise must not choose


def scene_fps(scene: bpy.types.Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def nearest_frame(times: np.ndarray, seconds: float) -> int:
    """The index in increasing `times` [T] nearest to `seconds`; the earlier of two, and held outside the take."""
    return int(np.searchsorted((times[:-1] + times[1:]) / 2, seconds - TIE))
