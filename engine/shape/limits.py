"""What a shape model can be trained on. Shared by the engine and the add-on."""

import numpy as np

from ..errors import VCapError

MOST_FRAMES, MOST_POINTS = 2000, 25_000_000  # trained on, evenly chosen; a point is one vertex in one frame


def training_frames(count: int, vertices: int) -> np.ndarray:
    """Which of so many frames are trained on."""
    return np.linspace(0, count - 1, min(count, MOST_FRAMES, max(MOST_POINTS // vertices, 50))).round().astype(int)


def topology_changes(where: str) -> VCapError:
    return VCapError(
        f"The meshes' topology changes: {where}. A shape model needs the same vertices and faces in every frame; "
        "track or wrap one mesh through the sequence first."
    )
