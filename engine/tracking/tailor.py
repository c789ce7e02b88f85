"""Learning from a take how its performer bends. The bank cannot tell, since it holds one pose."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..body.rig import Rig
from ..body.skeleton import NAMES, Pose
from ..body.tailoring import CHANGES, JOINTS, TAILORING, changes, tailored, tailoring_jacobian
from ..fusion.surface import Surface
from ..fusion.texture import Texture
from ..parallel import in_order
from .align import fine_evidence
from .anchors import anchor
from .observation import Observation
from .solver import Evidence, eliminate_pose, pose_jacobian, pose_system

INDEPENDENT_POSES = 6  # however many frames there are, they say no more than this many unrelated ones
ROUNDS = (0.015, 0.012), (0.01, 0.008), (0.008, 0.008)  # tolerances, metres; each matches anew
THINNING = 4  # one pull in this many is used: so few unknowns need no more
HABIT = 0.3  # how much the usual pose counts in each frame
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
    tailoring, views, poses = np.zeros(TAILORING), [seen for seen, _ in frames], [pose for _, pose in frames]
    prior = _prior() * max(len(frames) / INDEPENDENT_POSES, 1)
    changed = changes(plain.rig)

    def gather(surface: Surface, frame: tuple[Observation, Pose]) -> Evidence:
        return fine_evidence(surface.rig, frame[0], anchor(surface, texture, frame[1], frame[0]))

    def reduced(rig: Rig, tolerance: float, frame: tuple[Evidence, Pose]) -> tuple[np.ndarray, np.ndarray]:
        evidence, pose = frame
        posed = rig.pose(pose)
        pulls = evidence(posed, tolerance).thinned(THINNING)
        shared = tailoring_jacobian(rig, changed, posed, pulls.points, pulls.directions)
        system = np.column_stack(pose_system(pose, np.hstack([pose_jacobian(rig, posed, pulls), shared]), pulls, HABIT))
        return eliminate_pose(system)

    for tolerances in ROUNDS:
        surface = plain.tailored(tailoring) if tailoring.any() else plain
        evidences = list(in_order(partial(gather, surface), zip(views, poses, strict=True)))
        for tolerance in tolerances:
            reduce = partial(reduced, tailored(plain.rig, tailoring), tolerance)
            systems, backs = zip(*in_order(reduce, zip(evidences, poses, strict=True)), strict=True)
            system = np.sum(systems, axis=0)
            step = np.linalg.solve(system[:, :-1] + prior, system[:, -1] - prior @ tailoring)
            poses = [pose.moved(back[:, -1] - back[:, :-1] @ step) for pose, back in zip(poses, backs, strict=True)]
            tailoring = tailoring + step
    return tailoring
