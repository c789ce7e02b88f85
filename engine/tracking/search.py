"""Finding a frame's pose by trying several starts, since keypoints can be confidently wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..body.rig import Posed, Rig
from ..body.skeleton import ANGLES, LIMBS, SPREAD, Pose
from ..detection.keypoints import Keypoints
from ..geometry.mesh import unit
from .depth_pulls import depth_pulls
from .keypoint_pulls import keypoint_pulls
from .observation import Observation
from .pulls import Pulls
from .solver import Expectation, fit_pose, strain
from .strays import reaching

SEARCH_SPACING = 0.036  # metres between the points of a rig that is quick to try starts with
CLOSING_IN = (0.08, 0.06, 0.045, 0.035, 0.025, 0.02, 0.015)  # tolerances, metres
JUMP, JUMP_COST = 0.25, 5.0  # metres from where a joint is expected that cost half of this misfit
SWAP_COST = 2  # misfit for supposing that the pose model has left and right exchanged
CLEARLY_BETTER = 3  # misfit by which a fresh start must beat what is expected
HEADINGS = 8  # tried around the up direction
HELD = np.minimum(SPREAD, np.radians(4))  # spread of a pose that is being held


@dataclass(frozen=True)
class Fit:
    pose: Pose
    misfit: float


@dataclass(frozen=True)
class Search:
    """One frame and one rig, with the ways to start on them."""

    rig: Rig
    seen: Observation
    near: np.ndarray | None = None  # [J, 3], where the frames around this one put the joints
    sure: np.ndarray | float = 1  # [J], how much each of those counts
    facing: np.ndarray | None = None  # [N], the rig's `facings`, if it will hardly move

    def evidence(self, posed: Posed, tolerance: float) -> Pulls:
        """Depth, silhouette, and the keypoints whichever way round suits the pose."""
        straight, mirrored = (
            keypoint_pulls(posed, keypoints, self.seen.camera)
            for keypoints in (self.seen.keypoints, self.seen.keypoints.mirrored())
        )
        swapped = Pulls(mirrored.points, mirrored.directions, mirrored.distances, mirrored.misfit + SWAP_COST)
        return depth_pulls(self.rig, posed, self.seen, tolerance, self.facing) + min(
            straight, swapped, key=lambda p: p.misfit
        )

    def refine(self, start: Pose, expected: Expectation | None = None, tolerances: Sequence[float] = CLOSING_IN) -> Fit:
        pose = fit_pose(self.rig, start, self.evidence, tolerances, expected)
        return self.judge(pose)

    def judge(self, pose: Pose) -> Fit:
        posed = self.rig.pose(pose)
        misfit = self.evidence(posed, 0.02).misfit + strain(pose)
        if self.near is not None:
            squared = ((posed.joints - self.near) ** 2).sum(axis=1)
            misfit += JUMP_COST * float((self.sure * squared / (squared + JUMP**2)).sum())
        return Fit(pose, misfit)

    def on_keypoints(self, keypoints: Keypoints, start: Pose | None = None) -> Pose:
        """The pose that the keypoints alone suggest."""
        if start is None:
            up = unit(keypoints.middle("shoulder") - keypoints.middle("hip"))
            back = unit(np.cross(up, keypoints.across("shoulder") + keypoints.across("hip")))
            rotation = Rotation.align_vectors([up, back], [[0, 0, 1], [0, 1, 0]])[0].as_matrix()
            start = Pose(keypoints.middle("hip").astype(float), rotation, np.zeros(ANGLES))

        def evidence(posed: Posed, tolerance: float) -> Pulls:
            return keypoint_pulls(posed, keypoints, self.seen.camera, tolerance)

        return fit_pose(self.rig, start, evidence, (20, 20, 10, 10, 5, 5, 3, 3))

    def from_keypoints(self) -> list[Fit]:
        keypoints = self.seen.keypoints
        return [self.refine(self.on_keypoints(each)) for each in (keypoints, keypoints.mirrored())]

    def from_headings(self, held: np.ndarray, up: np.ndarray) -> Fit:
        """The best fit of known angles, standing along `up` and facing any way."""
        expected = Expectation(held, HELD)
        centre = self.seen.samples(1.4 * self.rig.spacing)[0][:, :3].mean(axis=0)
        upright, tried = Rotation.align_vectors([up], [[0, 0, 1]])[0], []
        for heading in np.arange(HEADINGS) * 2 * np.pi / HEADINGS:
            turned = Pose(centre, (Rotation.from_rotvec(heading * up) * upright).as_matrix(), held)
            posed = self.rig.pose(turned)
            shift = self._shift_onto(posed, centre)
            start = Pose(turned.position + shift, turned.rotation, turned.angles)
            tried.append(self.refine(start, Expectation(held, HELD / 8), (0.15, 0.1, 0.07, 0.05)))
        tried.sort(key=lambda fit: fit.misfit)
        return best([self.refine(fit.pose, expected, CLOSING_IN[1:]) for fit in tried[:2]])

    def from_nothing(self, held: Expectation, up: np.ndarray) -> Fit:
        """The best of all starts, for a frame with no neighbour to go by."""
        free, turned = best(self.from_keypoints()), self.from_headings(held.angles, up)
        chosen = free if free.misfit < turned.misfit - CLEARLY_BETTER else turned
        return self.recover(self.swap_limbs(chosen, [free.pose, turned.pose], held))

    def _shift_onto(self, posed: Posed, centre: np.ndarray) -> np.ndarray:
        """Level with the keypoints in view, which serves a performer cut by the frame, and as far as the depth."""
        keypoints, count = self.seen.keypoints, len(posed.normals)
        shift = np.average(keypoints.points - posed.points[count:], axis=0, weights=keypoints.confidence + 1e-3)
        ray = unit(centre - self.seen.camera.position)
        front = posed.points[:count][posed.normals @ ray < -0.3].mean(axis=0)
        return shift + ray * ((centre - front - shift) @ ray)

    def recover(self, fit: Fit) -> Fit:
        """Try the limbs on whatever the fit leaves unexplained."""
        for start in reaching(self.rig, self.seen, fit.pose):
            found = self.refine(start, Expectation(start.angles, SPREAD / 2), CLOSING_IN[2::2])
            fit = found if found.misfit < fit.misfit - CLEARLY_BETTER else fit
        return fit

    def swap_limbs(self, fit: Fit, others: list[Pose], expected: Expectation | None = None) -> Fit:
        """Try each limb as the other poses have it, and keep what explains the frame better."""
        for other in others:
            for limb in LIMBS:
                if np.abs(other.angles - fit.pose.angles)[limb].max() > np.radians(25):
                    angles = fit.pose.angles.copy()
                    angles[limb] = other.angles[limb]
                    start = Pose(fit.pose.position, fit.pose.rotation, angles)
                    swapped = self.refine(start, expected, CLOSING_IN[2::2])
                    fit = swapped if swapped.misfit < fit.misfit - 1 else fit
        return fit


def best(fits: list[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.misfit)
