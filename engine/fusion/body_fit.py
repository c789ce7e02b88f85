"""Fitting the body template to all of the bank's views together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..body.rig import Posed, Rig
from ..body.skeleton import ANGLES, PARAMETERS, PARENTS, SPREAD, Pose
from ..body.template import Template, load_template
from ..geometry.kernel import kernel
from ..geometry.mesh import unit
from ..parallel import in_order
from ..progress import Progress, steps
from ..tracking.observation import Observation
from ..tracking.pulls import Pulls
from ..tracking.search import HELD, SEARCH_SPACING, Search, best
from ..tracking.solver import Expectation, eliminate_pose, pose_jacobian, pose_system

INDEPENDENT_VIEWS = 6  # however many views there are, they say no more about shape than this many unrelated ones
STILLEST = np.radians(1.2)  # the least spread credited to a held joint
SHAPING_VIEWS = 12  # enough for the first rounds


@dataclass(frozen=True)
class BodyFit:
    shape: np.ndarray  # [S]
    poses: list[Pose]  # one for each view
    held: Expectation  # the pose that the views share, and how closely they do


def fit_body(views: list[Observation], progress: Progress) -> BodyFit:
    """The views may be in any order."""
    template = load_template()
    samples = template.mean.samples(SEARCH_SPACING)
    shape = np.zeros(template.point_modes.shape[2])
    few = views[:: -(-len(views) // SHAPING_VIEWS)]

    def sized(view: Observation) -> Pose:
        return best(Search(rig, view).from_keypoints()).pose

    def searched(view: Observation) -> Pose:
        return Search(rig, view).from_nothing(fit.held, up).pose

    stages = steps(range(4), "Fitting the body", progress)
    next(stages)
    rig = template.rig(shape).thinned(SEARCH_SPACING, samples)
    poses = list(in_order(sized, few))
    fit = BodyFit(shape, poses, Expectation(_typical(poses), SPREAD))
    fit = _adjust(template, fit, few, (0.05, 0.035, 0.025, 0.02))
    for chosen, tolerances in [(few, (0.03, 0.025, 0.02, 0.015)), (views, (0.025, 0.02, 0.015, 0.012, 0.01, 0.01))]:
        next(stages)
        rig = template.rig(fit.shape).thinned(SEARCH_SPACING, samples)
        up = unit(np.median([pose.rotation[:, 2] for pose in fit.poses], axis=0))
        poses = list(in_order(searched, chosen))
        fit = _adjust(template, BodyFit(fit.shape, poses, Expectation(_typical(poses), HELD)), chosen, tolerances)
    list(stages)
    return fit


def _typical(poses: list[Pose]) -> np.ndarray:
    return np.median([pose.angles for pose in poses], axis=0)


def held_spread(poses: list[Pose], angles: np.ndarray) -> np.ndarray:
    deviation = 1.5 * np.median(np.abs([pose.angles - angles for pose in poses]), axis=0)
    return np.repeat(deviation.reshape(-1, 3).mean(axis=1), 3).clip(STILLEST, SPREAD)


def _adjust(template: Template, fit: BodyFit, views: list[Observation], tolerances: Sequence[float]) -> BodyFit:
    """Gauss-Newton on the shape, the held pose and every view's pose at once, eliminating the poses view by view.

    Alternating would crawl: a thinner body nearer to the sensor explains each view almost as well.
    """
    for tolerance in tolerances:
        reduce = partial(_reduced_system, template, template.rig(fit.shape), fit.held, tolerance)
        matrices, vectors, backs = zip(*in_order(reduce, zip(views, fit.poses, strict=True)), strict=True)
        count = len(fit.shape)
        prior = np.concatenate([np.full(count, max(len(views) / INDEPENDENT_VIEWS, 1)), np.ones(ANGLES)])
        pull = np.concatenate([-fit.shape * prior[:count], np.zeros(ANGLES)])
        shared = np.linalg.solve(np.sum(matrices, axis=0) + np.diag(prior), np.sum(vectors, axis=0) + pull)
        poses = [pose.moved(back[:, -1] - back[:, :-1] @ shared) for pose, back in zip(fit.poses, backs, strict=True)]
        angles = fit.held.angles + shared[count:]
        fit = BodyFit(fit.shape + shared[:count], poses, Expectation(angles, held_spread(poses, angles)))
    return fit


def _reduced_system(
    template: Template, rig: Rig, held: Expectation, tolerance: float, view: tuple[Observation, Pose]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One view's equations for the shared unknowns, and how to get its own step back from theirs."""
    seen, pose = view
    posed = rig.pose(pose)
    pulls = Search(rig, seen).evidence(posed, tolerance)
    jacobian = np.hstack([pose_jacobian(rig, posed, pulls), _shape_jacobian(template, rig, posed, pulls)])
    matrix, vector = (np.pad(part, (0, ANGLES)) for part in pose_system(pose, jacobian, pulls))
    apart = np.zeros((ANGLES, len(vector)))
    apart[:, 6:PARAMETERS], apart[:, -ANGLES:] = np.eye(ANGLES), -np.eye(ANGLES)
    weighted = apart.T * held.weights(pose.angles)
    matrix += weighted @ apart
    vector += weighted @ (held.angles - pose.angles)

    reduced, back = eliminate_pose(np.column_stack([matrix, vector]))
    return reduced[:, :-1], reduced[:, -1], back


def _shape_jacobian(template: Template, rig: Rig, posed: Posed, pulls: Pulls) -> np.ndarray:
    """[R, S]. Shape moves the points at rest, and it moves the joints that they turn about."""
    rotations, modes = posed.world_from_rest[:, :3, :3].copy(), template.joint_modes
    shifts = np.zeros_like(modes)
    for joint, parent in enumerate(PARENTS[1:], 1):
        shifts[joint] = shifts[parent] + rotations[parent] @ (modes[joint] - modes[parent])
    by_bone = (shifts - rotations @ modes).astype(np.float32)
    binding = rig.binding
    return _project_modes(
        pulls.points, pulls.directions, binding.indices, binding.weights, rotations, template.point_modes, by_bone
    )


@kernel
def _project_modes(
    pulled: np.ndarray,
    directions: np.ndarray,
    bones: np.ndarray,
    weights: np.ndarray,
    rotations: np.ndarray,
    point_modes: np.ndarray,
    bone_modes: np.ndarray,
) -> np.ndarray:
    jacobian = np.zeros((len(pulled), point_modes.shape[2]), np.float32)
    for r in range(len(pulled)):
        i, row, dx, dy, dz = pulled[r], jacobian[r], directions[r, 0], directions[r, 1], directions[r, 2]
        for k in range(bones.shape[1]):
            j, w = bones[i, k], weights[i, k]
            for c in range(3 if w > 0 else 0):
                at_rest = dx * rotations[j, 0, c] + dy * rotations[j, 1, c] + dz * rotations[j, 2, c]
                own, carried, a, b = point_modes[i, c], bone_modes[j, c], np.float32(w * at_rest), w * directions[r, c]
                for s in range(len(row)):
                    row[s] += a * own[s] + b * carried[s]
    return jacobian
