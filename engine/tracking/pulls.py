"""What a frame asks of a posed rig.

Every kind of evidence becomes the same thing: pulls, each asking one point to move a distance along a direction.
The skeleton's solver and the non-rigid one both take them.
"""

from dataclasses import dataclass

import numpy as np

INDEPENDENT = 0.04  # metres: a patch of surface this wide counts as one measurement


@dataclass(frozen=True)
class Pulls:
    """Least squares: the sum of (direction . move of the point - distance) ** 2. Both are scaled by the weight."""

    points: np.ndarray  # [R] int32
    directions: np.ndarray  # [R, 3] float32
    distances: np.ndarray  # [R] float32
    misfit: float = 0  # how badly the pose explains this evidence, bounded per measurement

    def thinned(self, every: int) -> "Pulls":
        """One in `every`, each as strong as those that it stands for."""
        strength = np.float32(np.sqrt(every))
        return Pulls(
            self.points[::every].copy(), strength * self.directions[::every], strength * self.distances[::every]
        )

    def __add__(self, other: "Pulls") -> "Pulls":
        return Pulls(
            np.concatenate([self.points, other.points]),
            np.concatenate([self.directions, other.directions]),
            np.concatenate([self.distances, other.distances]),
            self.misfit + other.misfit,
        )
