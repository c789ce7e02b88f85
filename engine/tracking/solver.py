"""Gauss-Newton on the skeleton's pose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..body.rig import Posed, Rig
from ..body.skeleton import ANGLES, LEAST, MOST, NAMES, PARAMETERS, PARENTS, SPREAD, Pose, angles_of
from ..geometry.kernel import kernel
from .pulls import Pulls

LIMIT_SLACK = np.radians(2)  # past a joint's limit, this much costs one standard deviation
DAMPING = (
    1 / np.array([0.1] * 3 + [0.2] * 3 + [0.25] * ANGLES) ** 2
)  # steps much beyond these metres and radians are held back

# The inverse covariance of usual poses. People tend to raise both arms, and bend both elbows, alike.
_MIRRORED = np.array(
    [
        np.eye(ANGLES)[angles_of([NAMES.index(f"Left{name}")])[angle]]
        - np.eye(ANGLES)[angles_of([NAMES.index(f"Right{name}")])[angle]]
        for name, angle in [("Arm", 1), ("ForeArm", 0)]
    ]
)
USUAL = (np.eye(ANGLES) + 2 * _MIRRORED.T @ _MIRRORED) / SPREAD**2

FineSteps = Sequence[tuple[float, float]]
"""Each step's tolerance in metres, and its stride: the multiple of the Gauss-Newton step that is taken.

Depth is matched afresh at each step, so its equations resist a sliding that costs nothing, and plain steps fall short.
Long strides make up for that, and short ones settle what those overshoot, as in Chebyshev's iteration.
"""

Evidence = Callable[[Posed, float], Pulls]
"""The pulls on a posed rig, at a tolerance in metres."""


@dataclass(frozen=True)
class Expectation:
    """Angles that the pose is likely to be near, such as the last frame's.

    The hold is heavy-tailed, joint by joint: a joint with no evidence stays, and one that has moved is let go.
    """

    angles: np.ndarray  # [ANGLES]
    spread: np.ndarray  # [ANGLES], radians

    def weights(self, angles: np.ndarray) -> np.ndarray:
        away = (((angles - self.angles) / self.spread) ** 2).reshape(-1, 3).sum(axis=1)
        return 1 / (self.spread**2 * np.repeat(1 + away / 6, 3))


@dataclass(frozen=True)
class Equations:
    """One frame's normal equations for a step from its pose."""

    matrix: np.ndarray  # [PARAMETERS, PARAMETERS]
    vector: np.ndarray  # [PARAMETERS]


def pose_system(pose: Pose, jacobian: np.ndarray, pulls: Pulls, habit: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """Normal equations for the pulls and the joints' usual range. Columns after the pose's are the caller's.

    `habit` is how much the usual pose counts: less than 1 for a frame that is one of many alike.
    """
    matrix, vector = (jacobian.T @ jacobian).astype(float), (pulls.distances @ jacobian).astype(float)
    excess = pose.angles - pose.angles.clip(LEAST, MOST)
    angles = np.arange(6, PARAMETERS)
    matrix[6:PARAMETERS, 6:PARAMETERS] += habit * USUAL
    matrix[angles, angles] += (excess != 0) / LIMIT_SLACK**2
    vector[angles] -= habit * USUAL @ pose.angles + excess / LIMIT_SLACK**2
    return matrix, vector


def pose_equations(
    rig: Rig, pose: Pose, evidence: Evidence, tolerance: float, expected: Expectation | None, habit: float = 1
) -> Equations:
    posed = rig.pose(pose)
    pulls = evidence(posed, tolerance)
    matrix, vector = pose_system(pose, pose_jacobian(rig, posed, pulls), pulls, habit)
    hold = DAMPING.copy()
    if expected:
        weights = expected.weights(pose.angles)
        hold[6:] += weights
        vector[6:] += weights * (expected.angles - pose.angles)
    return Equations(matrix + np.diag(hold), vector)


def fit_pose(
    rig: Rig, pose: Pose, evidence: Evidence, tolerances: Sequence[float], expected: Expectation | None = None
) -> Pose:
    """One step at each of the tolerances."""
    for tolerance in tolerances:
        equations = pose_equations(rig, pose, evidence, tolerance, expected)
        pose = pose.moved(np.linalg.solve(equations.matrix, equations.vector))
    return pose


def eliminate_pose(system: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From one frame's [matrix | vector] for its pose and then some unknowns that frames share, that for those alone.

    With it, [B | b] such that the pose's step is b - B @ theirs.
    """
    back = np.linalg.solve(system[:PARAMETERS, :PARAMETERS] + np.diag(DAMPING), system[:PARAMETERS, PARAMETERS:])
    return system[PARAMETERS:, PARAMETERS:] - system[PARAMETERS:, :PARAMETERS] @ back, back


def strain(pose: Pose) -> float:
    """How unusual the pose is, in the units of a misfit."""
    excess = pose.angles - pose.angles.clip(LEAST, MOST)
    return float(0.1 * (((pose.angles / SPREAD) ** 2).sum() + ((excess / LIMIT_SLACK) ** 2).sum()))


def pose_jacobian(rig: Rig, posed: Posed, pulls: Pulls, slipping: bool = False) -> np.ndarray:
    """[R, PARAMETERS]: how far each pull's point moves along its direction, per unit of step.

    With `slipping`, three more columns for each joint after the hips, for its shift in the world.
    """
    binding = rig.binding
    return _jacobian(
        pulls.points,
        pulls.directions,
        posed.points,
        binding.indices,
        binding.weights,
        posed.joints,
        posed.axes,
        PARENTS,
        slipping,
    )


@kernel
def _jacobian(
    pulled: np.ndarray,
    directions: np.ndarray,
    points: np.ndarray,
    bones: np.ndarray,
    weights: np.ndarray,
    joints: np.ndarray,
    axes: np.ndarray,
    parents: np.ndarray,
    slipping: bool,
) -> np.ndarray:
    jacobian = np.zeros((len(pulled), PARAMETERS + ANGLES * slipping), np.float32)
    shares = np.zeros(len(joints))
    for r in range(len(pulled)):
        i, dx, dy, dz = pulled[r], directions[r, 0], directions[r, 1], directions[r, 2]
        jacobian[r, 0], jacobian[r, 1], jacobian[r, 2] = dx, dy, dz
        for k in range(bones.shape[1]):
            shares[bones[i, k]] += weights[i, k]
        for j in range(len(joints) - 1, -1, -1):
            share, shares[j] = shares[j], 0
            if share > 0:
                if j:
                    shares[parents[j]] += share
                    for a in range(3 * slipping):
                        jacobian[r, PARAMETERS + 3 * j - 3 + a] = share * directions[r, a]
                x, y, z = points[i, 0] - joints[j, 0], points[i, 1] - joints[j, 1], points[i, 2] - joints[j, 2]
                tx, ty, tz = y * dz - z * dy, z * dx - x * dz, x * dy - y * dx
                for a in range(3):
                    jacobian[r, 3 + 3 * j + a] = share * (tx * axes[j, a, 0] + ty * axes[j, a, 1] + tz * axes[j, a, 2])
    return jacobian
