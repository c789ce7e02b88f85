"""A recording's main facts."""

import numpy as np

from .recording import Recording

GAP = 1.5  # frame intervals; a longer wait between two frames means that some were dropped


def summarize(recording: Recording) -> dict[str, object]:
    """Plain values, ready for JSON. The first frame is decoded, so a wrong size or bit depth shows here."""
    first = recording.frame(0)
    depths, K = first.depth[first.depth > 0], first.camera.K
    positions = np.array([recording.camera(index).position for index in range(len(recording))])
    return {
        "frames": len(recording),
        "fps": recording.fps,
        "seconds": round(float(recording.times[-1] + 1 / recording.fps), 3),
        "gaps": int((np.diff(recording.times) > GAP / recording.fps).sum()),
        "width": first.camera.width,
        "height": first.camera.height,
        "focal": K.diagonal()[:2].round(3).tolist(),
        "centre": K[:2, 2].round(3).tolist(),
        "median_depth": round(float(np.median(depths)), 3) if len(depths) else None,
        "sensor_travel": round(float(np.linalg.norm(positions, axis=1).max()), 3),
        "up": None if recording.up is None else recording.up.round(4).tolist(),
    }
