"""Solving a stretch of frames together, so that a hidden limb follows from the frames before and after."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.linalg import solveh_banded

from ..body.skeleton import LIMBS, PARAMETERS, SPREAD, Pose, Skeleton
from .solver import Equations

# Usual sizes, for the hips' shift (metres), their turn and the joints' angles (radians). Larger changes are let go.
SPEED = np.concatenate([[1.5] * 3, [3.0] * 3, 5 * SPREAD])  # per second
ACCELERATION = np.concatenate([[6.0] * 3, [25.0] * 3, 50 * SPREAD])  # per second squared
FASTEST = 90  # metres per second squared, of a hand or foot relative to the hips: a hard punch
SMOOTHING_ROUNDS = 20


def step_together(poses: list[Pose], equations: list[Equations], times: np.ndarray, stride: float = 1) -> list[Pose]:
    """`stride` times a Gauss-Newton step on all the poses, by their equations and a cost on speed and acceleration."""
    count = len(poses)
    bands = np.zeros((2 * PARAMETERS + 1, count, PARAMETERS))  # the lower form that solveh_banded takes
    vector = np.array([each.vector for each in equations])
    matrices = np.array([each.matrix for each in equations])
    for offset in range(PARAMETERS):
        bands[offset, :, : PARAMETERS - offset] = np.diagonal(matrices, -offset, 1, 2)

    if count > 1:
        gaps = np.diff(times)
        speeds = np.array([a.step_to(b) for a, b in pairwise(poses)]) / gaps[:, None]
        first = np.diff(np.eye(count), axis=0) / gaps[:, None]
        spans = (gaps[1:] + gaps[:-1])[:, None] / 2
        terms = [
            (first, speeds, SPEED),
            (np.diff(first, axis=0) / spans, np.diff(speeds, axis=0) / spans, ACCELERATION),
        ]
        for derivative, values, usual in terms:
            excess = ((values / usual) ** 2).reshape(len(values), PARAMETERS // 3, 3).sum(axis=2)
            weights = 1 / (usual**2 * np.repeat(np.sqrt(1 + excess / 3), 3, axis=1))
            vector -= derivative.T @ (weights * values)
            for lag in range(min(3, count)):
                bands[lag * PARAMETERS, : count - lag] += (
                    derivative[:, lag:] * derivative[:, : count - lag]
                ).T @ weights
    steps = solveh_banded(bands.reshape(len(bands), -1)[: vector.size], vector.ravel(), lower=True)
    return [pose.moved(stride * step) for pose, step in zip(poses, steps.reshape(count, -1), strict=True)]


def without_snaps(skeleton: Skeleton, poses: list[Pose], times: np.ndarray, fixed: int) -> list[Pose]:
    """Smooth each limb where it accelerates as no person can, which bad depth makes it. The first `fixed` stay."""
    angles, gaps = np.array([pose.angles for pose in poses]), np.diff(times)[:, None, None]
    for _ in range(SMOOTHING_ROUNDS if len(poses) > 2 else 0):
        joints = np.array([skeleton.articulate(Pose.at_origin(each))[0][:, :3, 3] for each in angles])
        accelerations = np.diff(np.diff(joints, axis=0) / gaps, axis=0) / ((gaps[1:] + gaps[:-1]) / 2)
        snapped = np.linalg.norm(accelerations, axis=2) > FASTEST
        snapped[: max(fixed - 1, 0)] = False
        if not snapped.any():
            break
        between = (angles[:-2] * gaps[1:, 0] + angles[2:] * gaps[:-1, 0]) / (gaps[1:, 0] + gaps[:-1, 0])
        for limb in LIMBS:
            angles[1:-1, limb] += (
                0.4 * snapped[:, 1 + limb // 3].any(axis=1)[:, None] * (between - angles[1:-1])[:, limb]
            )
    return [replace(pose, angles=each) for pose, each in zip(poses, angles, strict=True)]
