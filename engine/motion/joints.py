"""Which joints of a skeleton are a person's: by their names where those tell, and otherwise by its structure."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..errors import VCapError
from ..geometry.mesh import unit
from .extremities import rank_extremities
from .motion import Motion, descent
from .roles import ARM, LEG, ROLES, SIDES, TRUNK

ENDS = {ARM: "hand|wrist", LEG: "foot|ankle"}
TOPS = {ARM: "arm|humerus", LEG: "thigh|femur|up(per)? ?leg"}
MIDDLES = {ARM: "fore ?arm|elbow|lo(wer)? ?arm|radius", LEG: "knee|shin|calf|tibia|lo(wer)? ?leg"}
AIDS = re.compile(r"twist|roll|collar|clavicle|tweak|target|pole|(^| )(ik|fk|mch|ctrl)( |$)")  # not the limb itself
LENGTHS = {ARM: (0.17, 0.15), LEG: (0.245, 0.24)}  # of the two bones, in statures
MISFIT = 0.14  # statures by which the distances between a skeleton's ends may differ from a person's
UNEVEN = 1.35  # the most that a limb is longer than its twin


def with_tips(motion: Motion) -> Motion:
    """With each End Site as a joint, after all the others."""
    if not motion.tips:
        return motion
    tips = np.array(list(motion.tips.values()))
    still = np.broadcast_to([0.0, 0, 0, 1], (len(motion), len(tips), 4))
    return replace(
        motion,
        names=(*motion.names, *(f"{motion.names[joint]} (end)" for joint in motion.tips)),
        parents=np.append(motion.parents, list(motion.tips)),
        offsets=np.vstack([motion.offsets, tips]),
        tips={},
        rotations=np.concatenate([motion.rotations, still], axis=1),
        translations=np.concatenate([motion.translations, np.broadcast_to(tips, (len(motion), *tips.shape))], axis=1),
    )


def find_joints(motion: Motion, name: object, chosen: dict[str, str] | None = None) -> dict[str, int]:
    """The joint for each of ROLES, in a motion `with_tips`. `chosen` names some or all of them instead."""
    words = [_words(joint) for joint in motion.names]
    fixed = {}
    for role, joint in (chosen or {}).items():
        if _words(joint) not in words:
            raise VCapError(f"The joint map makes {joint!r} the {role}, but {name} has no such joint. Correct the map.")
        fixed[role] = motion.names.index(joint) if joint in motion.names else words.index(_words(joint))
    limbs = [joint for role, joint in fixed.items() if role not in TRUNK]
    if twice := [joint for joint in limbs if limbs.count(joint) > 1]:
        raise VCapError(f"The joint map names {motion.names[twice[0]]!r} for two joints of the limbs. Correct the map.")
    if len(fixed) == len(ROLES):
        return fixed
    tree = _Tree(motion, words)
    ends = {side + limb[2]: tree.named(side, limb) for side in SIDES for limb in (ARM, LEG)}
    ends |= {role: [joint] for role, joint in fixed.items() if role in ends}
    found = (tree.by_names(ends) if all(ends.values()) else None) or tree.by_structure(ends)
    if found is None or not tree.is_even(found | fixed):
        raise VCapError(
            f"{name} is not a humanoid: its {len(motion.names)} joints and ends do not make a head, two arms and two "
            "legs. Choose a human motion, or name its joints in a joint map."
        )
    return found | fixed


def suggest_map(motion: Motion) -> dict[str, str]:
    """Role to joint name, as they are found; empty if the skeleton is no humanoid."""
    motion = with_tips(motion)
    try:
        found = find_joints(motion, "")
    except VCapError:
        return {}
    return {role: motion.names[found[role]] for role in ROLES}


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.lower()).strip()


class _Tree:
    def __init__(self, motion: Motion, words: list[str]) -> None:
        self.motion, self.words, self.hangs = motion, words, descent(motion.parents)
        self.points = motion.spread(30).world_from_joints()[..., :3, 3]
        self.bones = np.where(motion.parents < 0, 0, self.apart(np.arange(len(words)), motion.parents))

    def apart(self, first: int | np.ndarray, second: int | np.ndarray) -> np.ndarray:
        return np.median(np.linalg.norm(self.points[:, first] - self.points[:, second], axis=-1), axis=0)

    def along(self, joint: int) -> np.ndarray:
        """[J]: the length of the bones between it and every joint of its tree."""
        return ((self.hangs ^ self.hangs[joint]) @ self.bones) * self.hangs[:, self.motion.lineage(joint)[-1]]

    def fork(self, first: int, second: int) -> int:
        return int(np.flatnonzero(self.hangs[first] & self.hangs[second]).max(initial=0))

    def matching(self, pattern: str) -> list[int]:
        """The joints so named that hang from no other such joint."""
        found = [joint for joint, words in enumerate(self.words) if re.search(pattern, words)]
        return [joint for joint in found if self.hangs[joint, found].sum() == 1]

    def named(self, side: str, limb: tuple[str, ...]) -> list[int]:
        word, letter, part = side.lower(), side[0].lower(), f"({ENDS[limb]})"
        return self.matching(rf"({word}|(^|[^a-z]){letter}) ?{part}([^a-z]|$)|{part}(( \w+)? )?({word}|{letter})( |$)")

    def by_names(self, ends: dict[str, list[int]]) -> dict[str, int] | None:
        stature = np.median(self.along(ends["LeftFoot"][0])[ends["LeftHand"]]) / 1.05 + 1e-30
        found: dict[str, int] = {}
        for limb in ARM, LEG:
            options = [
                (self.limb(limb, left, right, stature, True), self.limb(limb, right, left, stature, True))
                for left in ends["Left" + limb[2]][:8]
                for right in ends["Right" + limb[2]][:8]
            ]
            for side, (cost, joints) in zip(SIDES, min(options, key=lambda pair: pair[0][0] + pair[1][0]), strict=True):
                if cost == np.inf:
                    return None
                found |= {side + bone: joint for bone, joint in zip(limb, joints, strict=True)}
        return self.with_trunk(found, stature)

    def by_structure(self, ends: dict[str, list[int]]) -> dict[str, int] | None:
        start = int(self.hangs.sum(axis=0).argmax())
        readings = rank_extremities(lambda joint: self.along(joint or start) * self._is_body())
        if not readings or readings[0][0] > MISFIT:
            return None
        head, *tips = map(int, readings[0][1])
        stature = self.along(head)[tips[2]] / 1.05
        pairs = {ARM: tips[:2], LEG: tips[2:]}
        limbs = {
            limb: [self.limb(limb, pair[i], pair[1 - i], stature, False)[1] for i in (0, 1)]
            for limb, pair in pairs.items()
        }
        if not all(joints for pair in limbs.values() for joints in pair):
            return None
        # Knees and toes point forwards, and that tells left from right.
        leftwards = np.zeros((len(self.points), 3))
        for (hip, knee, ankle), toe in zip(limbs[LEG], pairs[LEG], strict=True):
            thigh, shin, foot = (
                unit(self.points[:, b] - self.points[:, a]) for a, b in ((hip, knee), (knee, ankle), (ankle, toe))
            )
            leftwards += np.cross(thigh, shin) + np.cross(foot, shin)
        found: dict[str, int] = {}
        for limb, (first, second) in limbs.items():
            hints = [self.hangs[joints[2], ends[side + limb[2]]].any() for side in SIDES for joints in (first, second)]
            is_left = ((self.points[:, first[0]] - self.points[:, second[0]]) * leftwards).sum() > 0
            is_left = hints[0] or hints[3] if any(hints) else is_left
            for side, joints in zip(SIDES, (first, second) if is_left else (second, first), strict=True):
                found |= {side + bone: joint for bone, joint in zip(limb, joints, strict=True)}
        return self.with_trunk(found, stature)

    def _is_body(self) -> np.ndarray:
        """[J]: not a root on the floor, nor a control that hangs from one, whose bone would pass for a limb."""
        depths = self.hangs @ self.bones
        reaches = (self.hangs * depths[:, None]).max(axis=0) - depths
        limbs = self.motion.parents[(reaches > 0.15 * reaches.max()) & (self.motion.parents >= 0)]
        return self.hangs[:, (np.bincount(limbs, minlength=1) > 1).argmax()]

    def limb(self, limb: tuple[str, ...], end: int, twin: int, stature: float, exact: bool) -> tuple[float, tuple]:
        """The three joints on the way to `end` that are most like this limb's, and how unlike they are."""
        chain = [joint for joint in self.motion.lineage(end) if not self.hangs[twin, joint]][:16]
        path = self.along(end)
        options: list[tuple[float, tuple]] = [(np.inf, ())]
        for low, middle, top in combinations(chain, 3):
            lengths = np.array([self.apart(top, middle), self.apart(middle, low)])
            if (exact and low != end) or lengths.min() <= 0.02 * stature:
                continue
            cost = (np.log(lengths / stature / LENGTHS[limb]) ** 2).sum() + 3 * (path[top] - path[low]) / lengths.sum()
            cost += 0.1 * (chain.index(top) - chain.index(low))  # limbs seldom have joints in between
            cost += path[self.fork(end, twin)] - path[top] < 0.03 * stature  # and never start on the spine
            cost += 0.5 * sum(bool(AIDS.search(self.words[joint])) for joint in (top, middle, low))
            cost -= 0.5 * sum(
                bool(re.search(names[limb], self.words[j])) for names, j in ((TOPS, top), (MIDDLES, middle))
            )
            options.append((cost, (top, middle, low)))
        return min(options, key=lambda option: round(option[0], 4))

    def with_trunk(self, found: dict[str, int], stature: float) -> dict[str, int] | None:
        hips, chest = (self.fork(found["Left" + limb[0]], found["Right" + limb[0]]) for limb in (LEG, ARM))
        limbs = [joint for role, joint in found.items() if role.endswith((ARM[0], LEG[0]))]
        apart = ~self.hangs[:, limbs].any(axis=1) & ~self.hangs[limbs].any(axis=0)
        heads = [joint for joint in self.matching(r"(?<!fore)head([^a-z]|$)") if apart[joint]]
        shoulders, thighs = (
            self.points[:, [found[side + limb[0]] for side in SIDES]].mean(axis=1) for limb in (ARM, LEG)
        )
        rises = ((self.points - shoulders[:, None]) * unit(shoulders - thighs)[:, None]).sum(axis=2).mean(axis=0)
        if heads:
            head = min(heads, key=lambda joint: (bool(AIDS.search(self.words[joint])), self.along(chest)[joint]))
        elif (above := apart & (rises > 0)).any():
            top = int((above * rises).argmax())
            neck = [joint for joint in self.motion.lineage(top) if above[joint]]
            faces = [joint for joint in neck[::-1] if (self.motion.parents == joint).sum() > 2]
            head = (faces or [joint for joint in neck if self.apart(joint, top) > 0.035 * stature] or neck[-1:])[0]
        else:
            return None
        return {"Hips": hips, "Spine2": chest, "Head": head} | found

    def is_even(self, found: dict[str, int]) -> bool:
        lengths = np.array(
            [
                [sum(self.apart(found[side + a], found[side + b]) for a, b in (limb[:2], limb[1:])) for side in SIDES]
                for limb in (ARM, LEG)
            ]
        )
        return bool((lengths.max(axis=1) < UNEVEN * lengths.min(axis=1)).all())
