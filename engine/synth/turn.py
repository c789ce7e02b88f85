"""The poses of a calibration bank: a turn on the spot, or a few scattered views."""

import numpy as np

from ..motion.roles import SIDES
from ..motion.rotations import FORWARD, UP, X, about
from .settings import MAX_SCATTERED
from .skeleton import Pose, with_spine

STRIDES = 5  # pairs of steps in one turn
HOLD_CHANCE = 0.4  # that scattered views hold the take's first pose, as a ring of cameras would see it


def bank_poses(count: int, first_of_take: Pose, rng: np.random.Generator) -> list[Pose]:
    """`count` poses that show every side."""
    turn = _Turn(rng)
    if count > MAX_SCATTERED:
        return [turn.pose(share) for share in np.arange(count) / count]
    shares = rng.permutation((np.arange(count) + rng.uniform(-0.2, 0.2, count)) / count)
    if rng.random() < HOLD_CHANCE:
        held = Pose(first_of_take.rotations, np.zeros(3))
        return [held.turned(360 * share) for share in shares]
    return [turn.pose(share, stepping=False) for share in shares]


class _Turn:
    """One person's way of turning round. Angles are in degrees."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.direction = rng.choice([-1, 1])
        self.arms_out = rng.uniform(10, 60)  # from hanging
        self.elbows = rng.uniform(8, 35)
        self.stance = rng.uniform(1.5, 5)
        self.cycles = rng.uniform(0.6, 2.5, 16)
        self.phases = rng.uniform(0, 2 * np.pi, 16)

    def pose(self, share: float, stepping: bool = True) -> Pose:
        """At a share of the turn, from 0 to 1."""
        drift = iter(np.sin(2 * np.pi * self.cycles * share + self.phases))  # each slow, from -1 to 1
        yaw = self.direction * (360 * share + 14 * np.sin(np.pi * share) * next(drift))
        stride = 2 * np.pi * STRIDES * share
        hips = about(UP, yaw) @ about(FORWARD, 1.5 * np.sin(stride))
        chest = about(UP, yaw + 6 * next(drift)) @ about(X, 2 * next(drift)) @ about(FORWARD, 2 * next(drift))
        head = chest @ about(UP, 10 * next(drift)) @ about(X, 5 * next(drift))
        rotations = {"Hips": hips, "Spine2": chest, "Head": head}
        for side, sign in SIDES.items():
            lowered = about(FORWARD, sign * (self.arms_out + 7 * next(drift) - 90))
            arm = chest @ about(X, -4 + 7 * next(drift)) @ lowered
            forearm = arm @ about(UP, -sign * (self.elbows + 7 * next(drift)))
            lift = max(sign * np.sin(stride), 0) ** 2 * stepping
            # A planted foot lags behind the turning hips, and catches up in the air.
            twist = sign * (6 - self.direction * 11 * np.cos(stride) * stepping)
            leg = about(UP, yaw + twist) @ about(FORWARD, sign * self.stance)
            rotations |= {
                f"{side}Arm": arm,
                f"{side}ForeArm": forearm,
                f"{side}Hand": forearm,
                f"{side}UpLeg": leg @ about(X, -1 - 15 * lift),
                f"{side}Leg": leg @ about(X, 4 + 19 * lift),
                f"{side}Foot": about(UP, yaw + twist) @ about(X, 6 * lift),
            }
        sway = hips @ X * -0.02 * np.sin(stride)
        return Pose(with_spine(rotations), (sway + 0.07 * (X * next(drift) + FORWARD * next(drift))) * [1, 0, 1])
