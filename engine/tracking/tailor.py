"""Learning from a take how its performer bends. The bank cannot tell, since it holds one pose."""

from collections.abc import Sequence

import numpy as np

from ..body.skeleton import NAMES, PARAMETERS, Pose
from ..body.tailoring import CHANGES, JOINTS, TAILORING, changes, tailored, tailoring_jacobian
from ..fusion.surface import Surface
from ..fusion.texture import Texture
from ..parallel import in_order
from .align import fine_evidence
from .observation import Observation
from .solver import DAMPING, pose_jacobian, pose_system

INDEPENDENT_POSES = 6  # however many frames there are, they say no more than this many unrelated ones
ROUNDS = (0.015, 0.012), (0.01, 0.008), (0.008, 0.008)  # tolerances, metres; the pattern is matched anew for each
SYMMETRY = 0.7  # the correlation between a person's left and right


def _prior() -> np.ndarray:
    """The inverse covariance of tailorings."""
    other = [
        NAMES.index(name.replace("Left", "#").replace("Right", "Left").replace("#", "Right")) - 1 for name in NAMES[1:]
    ]
    swap, mirror = np.eye(JOINTS)[other], np.zeros((TAILORING, TAILORING))
    mirror[: 3 * JOINTS, : 3 * JOINTS] = np.kron(swap, np.diag([-1, 1, 1]))
    mirror[3 * JOINTS :, 3 * JOINTS :] = np.kron(swap, np.diag([1, -1] + [1] * (CHANGES - 2)))
    return np.linalg.inv(np.eye(TAILORING) + SYMMETRY * mirror)


def fit_tailoring(plain: Surface, texture: Texture, frames: Sequence[tuple[Observation, Pose]]) -> np.ndarray:
    """Gauss-Newton on the tailoring and these frames' poses at once, eliminating the poses frame by frame."""
    tailoring, poses = np.zeros(TAILORING), [pose for _, pose in frames]
    prior = _prior() * max(len(frames) / INDEPENDENT_POSES, 1)
    changed = changes(plain.rig, plain.rig.points, plain.rig.binding)

    def reduced(index: int) -> tuple[np.ndarray, np.ndarray]:
        posed = rig.pose(poses[index])
        pulls = evidences[index](posed, tolerance)
        shared = tailoring_jacobian(rig, changed, posed, pulls.points, pulls.directions)
        matrix, vector = pose_system(poses[index], np.hstack([pose_jacobian(rig, posed, pulls), shared]), pulls, 0.3)
        system = np.column_stack([matrix, vector])
        back = np.linalg.solve(matrix[:PARAMETERS, :PARAMETERS] + np.diag(DAMPING), system[:PARAMETERS, PARAMETERS:])
        return system[PARAMETERS:, PARAMETERS:] - system[PARAMETERS:, :PARAMETERS] @ back, back

    for tolerances in ROUNDS:
        surface = plain.tailored(tailoring)
        evidences = list(in_order(lambda i: fine_evidence(surface, texture, frames[i][0], poses[i]), range(len(poses))))
        for tolerance in tolerances:
            rig = tailored(plain.rig, tailoring)
            systems, backs = zip(*in_order(reduced, range(len(poses))), strict=True)
            system = np.sum(systems, axis=0)
            step = np.linalg.solve(system[:, :-1] + prior, system[:, -1] - prior @ tailoring)
            poses = [pose.moved(back[:, -1] - back[:, :-1] @ step) for pose, back in zip(poses, backs, strict=True)]
            tailoring = tailoring + step
    return tailoring
