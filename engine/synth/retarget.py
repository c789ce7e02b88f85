"""BVH motion to the studio's poses. Each bone's axes are measured from the motion, so its rest pose does not matter."""

import re

import numpy as np

from ..errors import VCapError
from ..geometry.mesh import unit
from ..motion.bvh import Motion
from .skeleton import FORWARD, SIDES, UP, Pose, X, about, basis, between, limb_axes, with_spine

MEASURED_FRAMES = 200  # spread over the motion, to measure its skeleton from
PLANTED = 30  # percent of the time, at least, that a foot is flat on the floor
AIRBORNE = 0.06  # leg lengths; a lower gap under the body is the skeleton's error, and not a jump
WRIST_SHARE = 0.5  # of the wrists' motion that is kept; optical capture of hands is noisy
SPINE_LEAN = 5.0  # degrees that the line from hips to shoulders leans back in an upright body
LIVELY_SHARE = 0.6  # of a motion, the part in which a start is picked


class Performance:
    """A motion of any skeleton with named wrists, ankles and head. Its first frame, often a T-pose, is skipped."""

    def __init__(self, motion: Motion, name: object) -> None:
        self.motion, self.name = motion, name
        self.duration = max(len(motion) - 2, 0) * motion.frame_time
        self.joints = _find_joints(motion, name)
        self._sample_times = np.linspace(0, self.duration, MEASURED_FRAMES)
        self._studio_from_file = np.eye(4)
        points = self._transforms(self._sample_times)[..., :3, 3]
        rise = (points[:, self.joints["Head"]] - points[:, self.joints["LeftFoot"]]).mean(axis=0)
        axis = int(np.abs(rise).argmax())
        self._studio_from_file[:3, :3] = basis(np.eye(3)[int(axis == 0)], np.eye(3)[axis] * np.sign(rise[axis])).T

        samples = self._transforms(self._sample_times)
        self._turns = {bone: samples[:, joint, :3, :3] for bone, joint in self.joints.items()}
        self._points = {bone: samples[:, joint, :3, 3] for bone, joint in self.joints.items()}
        leg = np.diff([self._points[bone][0] for bone in ("LeftUpLeg", "LeftLeg", "LeftFoot")], axis=0)
        self._leg_length = np.linalg.norm(leg, axis=1).sum()
        self._floor = np.median(samples[:, :, 1, 3].min(axis=1))
        self._joint_from_bone = self._measure()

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
            place[1] = max(transforms[:, 1, 3].min() - self._floor - AIRBORNE * self._leg_length, 0)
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
        return self._studio_from_file @ self.motion.world_from_joints(1 + times / self.motion.frame_time)

    def _mean(self, bone: str, vectors: np.ndarray, frames: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Studio vectors [T, 3], averaged in the frame of the bone's joint."""
        return np.einsum("tij,ti->tj", self._turns[bone], vectors)[frames].mean(axis=0)

    def _measure(self) -> dict[str, np.ndarray]:
        """For each bone, the rotation from its T-pose to its BVH joint's frame."""
        at = self._points
        hips_left, chest_left = at["LeftUpLeg"] - at["RightUpLeg"], at["LeftArm"] - at["RightArm"]
        spine = at["LeftArm"] + at["RightArm"] - at["LeftUpLeg"] - at["RightUpLeg"]
        axes = {
            bone: basis(self._mean(bone, left), self._mean(bone, spine)) @ about(X, SPINE_LEAN)
            for bone, left in (("Hips", hips_left), ("Spine2", chest_left), ("Head", chest_left))
        }
        for side in SIDES:
            for is_arm, bones in (True, ("Arm", "ForeArm", "Hand")), (False, ("UpLeg", "Leg", "Foot")):
                upper, lower, end = (side + bone for bone in bones)
                first, second = unit(at[lower] - at[upper]), unit(at[end] - at[lower])
                along, hinge = limb_axes(side, is_arm)
                # A limb that never bends has no hinge to measure, and takes the torso's.
                bend = np.cross(first, second) + 0.01 * self._turns["Hips"] @ axes["Hips"] @ hinge
                for bone, direction in (upper, first), (lower, second), (end, second):
                    axes[bone] = basis(self._mean(bone, direction), self._mean(bone, bend)) @ basis(along, hinge).T
            foot, shin = f"{side}Foot", f"{side}Leg"
            planted = at[foot][:, 1] <= np.percentile(at[foot][:, 1], PLANTED)
            up = self._mean(foot, np.broadcast_to(UP, spine.shape), planted)
            axes[foot] = basis(up, self._mean(foot, self._turns[shin] @ axes[shin] @ X, planted)) @ basis(UP, X).T
        return axes


def centred(poses: list[Pose], heading: float, reach: float) -> list[Pose]:
    """Move a performance to the origin, facing `heading` degrees from +Z on average, within `reach` leg lengths."""
    facing = sum(pose.rotations["Spine2"] @ FORWARD for pose in poses) + 1e-9 * FORWARD
    places = np.array([pose.place for pose in poses])
    ground = places[:, ::2] - (places[:, ::2].min(axis=0) + places[:, ::2].max(axis=0)) / 2
    places[:, ::2] = ground * min(1, reach / (np.linalg.norm(ground, axis=1).max() + 1e-9))
    turn = heading - np.degrees(np.arctan2(facing[0], facing[2]))
    return [Pose(pose.rotations, place).turned(turn) for pose, place in zip(poses, places, strict=True)]


def _find_joints(motion: Motion, name: object) -> dict[str, int]:
    """The ends of the limbs by name, and the rest by the hierarchy."""

    def lineage(pattern: str, part: str, length: int) -> list[int]:
        chain = [index for index, joint in enumerate(motion.names) if re.search(pattern, joint, re.IGNORECASE)][:1]
        while chain and motion.parents[chain[-1]] >= 0:
            chain.append(int(motion.parents[chain[-1]]))
        if len(chain) < length:
            raise VCapError(
                f"{name} has no joint that is recognisably the {part}. "
                "Choose a human motion whose joints have names such as Head, LeftHand and RightFoot."
            )
        return chain

    joints = {"Head": lineage("head$", "head", 2)[0]}
    arms, legs = [], []
    for side in SIDES:
        pattern = rf"(^|[^a-z])(({side}|{side[0]})_?(PART)|(PART)[._]{side[0]})$"
        arms.append(lineage(pattern.replace("PART", "hand|wrist"), f"{side.lower()} wrist", 4))
        legs.append(lineage(pattern.replace("PART", "foot|ankle"), f"{side.lower()} ankle", 4))
        joints |= {side + bone: arms[-1][index] for index, bone in enumerate(("Hand", "ForeArm", "Arm"))}
        joints |= {side + bone: legs[-1][index] for index, bone in enumerate(("Foot", "Leg", "UpLeg"))}
    for bone, (left, right) in ("Spine2", arms), ("Hips", legs):
        joints[bone] = max(set(left) & set(right), default=0)
    return joints
