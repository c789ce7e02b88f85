"""A recording's main facts."""

from typing import Any

import numpy as np

from .recording import UNIT_REMEDY, Recording

GAP = 1.5  # frame intervals; a longer wait between two frames means that some were dropped
SENSED = (0.3, 12.0)  # metres; with half of its depth outside this range, no sensor is filming a person


def summarize(recording: Recording) -> dict[str, Any]:
    """Plain values, ready for JSON. The first frame is decoded, so a wrong size or bit depth shows here."""
    first = recording.frame(0)
    depths, K = first.depth[first.depth > 0], first.camera.K
    positions = np.array([recording.camera(index).position for index in range(len(recording))])
    median = float(np.median(depths)) if len(depths) else None
    return {
        "format": recording.format,
        "frames": len(recording),
        "fps": recording.fps,
        "seconds": round(float(recording.times[-1] + 1 / recording.fps), 3),
        "gaps": int((np.diff(recording.times) > GAP / recording.fps).sum()),
        "width": first.camera.width,
        "height": first.camera.height,
        "focal": K.diagonal()[:2].round(3).tolist(),
        "centre": K[:2, 2].round(3).tolist(),
        "median_depth": median and round(median, 3),
        "sensor_travel": round(float(np.linalg.norm(positions, axis=1).max()), 3),
        "up": None if recording.up is None else recording.up.round(4).tolist(),
        "sound": recording.sound() is not None,
        "notes": [*recording.notes, *_unit_note(median)],
    }


def _unit_note(median: float | None) -> list[str]:
    if median is None or SENSED[0] < median < SENSED[1]:
        return []
    return [f"The first frame's median depth is {median:.3g} m, so the depth unit may be wrong. {UNIT_REMEDY}"]
