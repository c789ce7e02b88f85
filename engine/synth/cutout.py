"""Alpha-clipped hair as plain triangles, so that colour, depth and shadows all see the same holes."""

import numpy as np

FINEST_EDGE = 0.004  # metres; under two pixels in a full-length shot
MAX_SPLITS = 5
PROBES = np.array([(i + 1 / 3, j + 1 / 3, 4 - i - j + 1 / 3) for i in range(5) for j in range(5 - i)], np.float32) / 5
QUARTERS = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]])  # of the corners, then the edges' middles


def cut_out(corners: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """Split triangles [F, 3, C] along the outline of the texture's `solid` [H, W] part, and drop the rest.

    Each corner's values start with its position and its uv; the others are interpolated along with them.
    """
    kept = []
    size = np.array(solid.shape[::-1])
    for splits in range(MAX_SPLITS + 1):
        texels = np.floor(PROBES @ corners[..., 3:5] * size).astype(int) % size
        cover = solid[texels[..., 1], texels[..., 0]].mean(axis=1)
        following = np.roll(corners, -1, axis=1)
        large = np.linalg.norm((corners - following)[..., :3], axis=2).max(axis=1, initial=0) > FINEST_EDGE
        split = (cover > 0) & (cover < 1) & large & (splits < MAX_SPLITS)
        kept.append(corners[~split & (cover >= 0.5)])
        points = np.concatenate([corners[split], (corners[split] + following[split]) / 2], axis=1)
        corners = points[:, QUARTERS].reshape(-1, *corners.shape[1:])
    return np.concatenate(kept)
