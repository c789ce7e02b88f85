"""BVH motion to the studio's poses. Each bone's axes are measured from the motion, so its rest pose does not matter."""

import numpy as np

from ..errors import VCapError
from ..motion.humanoid import MEASURED_FRAMES, measure_axes, parts_of, understand
from ..motion.motion import Motion
from ..motion.roles import SIDES
from ..motion.rotations import FORWARD, between
from .skeleton import Pose, with_spine

AIRBORNE = 0.06  # leg lengths; a lower gap under the body is the skeleton's error, and not a jump
WRIST_SHARE = 0.5  # of the wrists' motion that is kept; optical capture of hands is noisy
LIVELY_SHARE = 0.6  # of a motion, the part in which a start is picked


class Performance:
    """A motion of any humanoid. Its first frame, often a T-pose, is skipped."""

    def __init__(self, motion: Motion, name: object) -> None:
        body = understand(motion, name)
        self.motion, self.name, self.joints = body.motion, name, body.joints
        self.duration = max(len(motion) - 2, 0) * motion.frame_time
        self._sample_times = np.linspace(0, self.duration, MEASURED_FRAMES)
        self._real_joints = len(motion.names)
        samples = self._transforms(self._sample_times)
        turns, self._points = parts_of(samples, self.joints)
        leg = np.diff([self._points[bone][0] for bone in ("LeftUpLeg", "LeftLeg", "LeftFoot")], axis=0)
        self._leg_length = np.linalg.norm(leg, axis=1).sum()
        self._floor = np.median(samples[:, : self._real_joints, 1, 3].min(axis=1))
        self._joint_from_bone = measure_axes(turns, self._points)

    def poses(self, times: np.ndarray) -> list[Pose]:
        """At `times` in seconds."""
        if times[-1] > self.duration + self.motion.frame_time:
            raise VCapError(
                f"{self.name} lasts {self.duration:.2f} s, but the take would end at {times[-1]:.2f} s. "
                "Start earlier, film fewer frames, or choose a longer motion."
            )
        poses = []
        for transforms in self._transforms(times):
            turns = {bone: transforms[self.joints[bone], :3, :3] @ axes for bone, axes in self._joint_from_bone.items()}
            for side in SIDES:
                turns[f"{side}Hand"] = between(turns[f"{side}ForeArm"], turns[f"{side}Hand"], WRIST_SHARE)
            place = transforms[[self.joints["LeftUpLeg"], self.joints["RightUpLeg"]], :3, 3].mean(axis=0)
            place[1] = max(transforms[: self._real_joints, 1, 3].min() - self._floor - AIRBORNE * self._leg_length, 0)
            poses.append(Pose(with_spine(turns), place / self._leg_length))
        return poses

    def lively_start(self, seconds: float, rng: np.random.Generator) -> float:
        """A start for a take of that length, among those where the limbs move most."""
        limbs = np.array([self._points[side + bone] for side in SIDES for bone in ("Hand", "Foot")])
        steps = np.linalg.norm(np.diff(limbs - self._points["Hips"], axis=1), axis=2).sum(axis=0)
        travelled = np.concatenate([[0], np.cumsum(steps)])
        starts = np.linspace(0, max(self.duration - seconds, 0), 50)
        before, after = (np.interp(times, self._sample_times, travelled) for times in (starts, starts + seconds))
        return float(rng.choice(starts[np.argsort(before - after)[: int(LIVELY_SHARE * len(starts))]]))

    def _transforms(self, times: np.ndarray) -> np.ndarray:
        return self.motion.world_from_joints(1 + times / self.motion.frame_time)


def centred(poses: list[Pose], heading: float, reach: float) -> list[Pose]:
    """Move a performance to the origin, facing `heading` degrees from +Z on average, within `reach` leg lengths."""
    facing = sum(pose.rotations["Spine2"] @ FORWARD for pose in poses) + 1e-9 * FORWARD
    places = np.array([pose.place for pose in poses])
    ground = places[:, ::2] - (places[:, ::2].min(axis=0) + places[:, ::2].max(axis=0)) / 2
    places[:, ::2] = ground * min(1, reach / (np.linalg.norm(ground, axis=1).max() + 1e-9))
    turn = heading - np.degrees(np.arctan2(facing[0], facing[2]))
    return [Pose(pose.rotations, place).turned(turn) for pose, place in zip(poses, places, strict=True)]
