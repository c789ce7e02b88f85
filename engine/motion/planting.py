"""Keeping planted feet planted on a body of other proportions. Everything is in upright axes."""

import numpy as np
from scipy.linalg import solve_banded
from scipy.ndimage import maximum_filter1d

from ..geometry.mesh import unit
from .editing import smoothed
from .humanoid import Humanoid, Parts, middle
from .motion import Motion, descent
from .roles import LEG, SIDES
from .rotations import UP, X, from_vectors, rotate, swing

LOW = 0.06, 0.14  # leg lengths above its standing height, between which an ankle stops counting as planted
SLOW = 0.1, 0.3  # leg lengths a second, likewise; this finds feet on stairs and ledges
HOLD, RELEASE = 10.0, 0.08  # seconds over which a foot's correction may change, when planted and when free
ANKLE = 0.07  # leg lengths above the floor
GIVE = 0.015  # leg lengths that an ankle may sink; further, the motion's floor has drifted
EXTREMITY = 0.33  # leg lengths; a joint further from its hand, foot or head is a prop or a helper
REACH = 0.9995  # of its length, that a leg is stretched to


def plant_feet(body: Humanoid, skeleton: Motion, turns: np.ndarray, goals: Parts) -> Motion:
    """The body's skeleton with these world `turns` [T, J, 3, 3], and its hips at the `goals`, corrected a little.

    Its ankles move just as the goals' do wherever those are planted, and its ends stay above the floor.
    """
    step, turns = skeleton.frame_time, turns.copy()
    sunk = body.ankles - GIVE * body.leg - np.minimum(goals["LeftFoot"], goals["RightFoot"])[:, 1]
    goals = {role: point + _covering(sunk, step)[:, None] * UP for role, point in goals.items()}
    joints = skeleton.posed(turns, np.zeros((len(turns), 3))).world_from_joints()[..., :3, 3]
    joints += (middle(goals, "UpLeg") - joints[:, [body.joints[f"{side}UpLeg"] for side in SIDES]].mean(axis=1))[
        :, None
    ]
    legs = {side: [joints[:, body.joints[side + bone]] for bone in LEG] for side in SIDES}
    planted = {side: _planted(goals[f"{side}Foot"], body, step) for side in SIDES}
    fixes = {side: _steadied(legs[side][2] - goals[f"{side}Foot"], planted[side], step) for side in SIDES}

    # The body takes what both feet want, sinks where a leg still would not reach, and rises off its hands and head.
    shift, sinking = (fixes["Left"] + fixes["Right"]) / 2, np.zeros(len(turns))
    for side, (hip, knee, ankle) in legs.items():
        reach = ankle + fixes[side] - hip - shift
        length = REACH * (np.linalg.norm(knee - hip, axis=1) + np.linalg.norm(ankle - knee, axis=1))
        excess = (np.linalg.norm(reach, axis=1) - length) / np.maximum(-unit(reach)[:, 1], 0.5)
        sinking = np.maximum(sinking, planted[side] * excess)
    hangs = descent(skeleton.parents)
    apart = np.linalg.norm(joints[0, :, None] - joints[0], axis=2) * hangs
    within = hangs & (apart < EXTREMITY * body.leg)
    ends = within[:, [body.joints[role] for role in ("Head", "LeftHand", "RightHand")]].any(axis=1)
    upper = joints[:, ends, 1].min(axis=1) + shift[:, 1]
    shift += (_covering(body.ankles - ANKLE * body.leg - upper, step) - _covering(sinking, step))[:, None] * UP

    for side, (hip, knee, ankle) in legs.items():
        thigh, shin, foot = (body.joints[side + bone] for bone in LEG)
        usual = turns[:, thigh] @ body.joint_from_bone[f"{side}UpLeg"] @ X
        hinge = unit(np.cross(unit(knee - hip), unit(ankle - knee)) + 0.2 * usual)
        changes = _reaching(knee - hip, ankle - knee, ankle + fixes[side] - hip - shift, hinge)
        for change, top, below in zip(changes, (thigh, shin), (shin, foot), strict=True):
            moved = hangs[:, top] & ~hangs[:, below]
            turns[:, moved] = change[:, None] @ turns[:, moved]
        # A long foot on tiptoe would go through the floor.
        toe = joints[:, np.where(within[:, foot], apart[:, foot], -1).argmax()] - ankle
        flat = body.joint_from_bone[f"{side}Foot"].T @ turns[0, foot].T @ toe[0]
        height = np.maximum(toe[:, 1], flat[1] - (ankle[:, 1] + fixes[side][:, 1] - body.ankles).clip(0))
        level = unit(toe * [1, 0, 1]) * np.sqrt((flat @ flat - height**2).clip(0))[:, None]
        turns[:, hangs[:, foot]] = swing(toe, level + height[:, None] * UP)[:, None] @ turns[:, hangs[:, foot]]
    return skeleton.posed(turns, joints[:, 0] + shift)


def _planted(ankle: np.ndarray, body: Humanoid, step: float) -> np.ndarray:
    """[T], from 0 to 1."""
    speed = np.linalg.norm(np.diff(ankle, axis=0, prepend=ankle[:1]), axis=1) / step / body.leg
    slow = np.interp(smoothed(speed, 0.03 / step), SLOW, [1, 0])
    return np.maximum(np.interp((ankle[:, 1] - body.ankles) / body.leg, LOW, [1, 0]), slow)


def _covering(needs: np.ndarray, step: float) -> np.ndarray:
    """A smooth curve [T] that is about as high as `needs`, and never below zero."""
    return smoothed(maximum_filter1d(needs.clip(0), 2 * int(RELEASE / step) + 1), RELEASE / step / 2)


def _steadied(drift: np.ndarray, planted: np.ndarray, step: float) -> np.ndarray:
    """The least smooth correction [T, 3] that stops `drift` changing, and puts its height at zero, while planted."""
    held = (np.minimum(planted[1:], planted[:-1]) ** 4 * (HOLD / step) ** 2)[:, None]
    links, pull = (
        held[:, 0] + (RELEASE / step) ** 2,
        np.diff(held * np.diff(drift, axis=0), axis=0, prepend=0, append=0),
    )
    columns = []
    for axis, level in enumerate((0, 100 * planted**4, 0)):
        before, after = np.append(0, links), np.append(links, 0)
        bands = np.array([-before, 1 + level + before + after, -after])
        columns.append(solve_banded((1, 1), bands, pull[:, axis] - level * drift[:, axis]))
    return np.column_stack(columns)


def _reaching(
    thigh: np.ndarray, shin: np.ndarray, reach: np.ndarray, hinge: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The turns [T, 3, 3] of two bones [T, 3] that make them span `reach`, by bending about the `hinge`."""
    # The span's square is constant + 2 (along cos a + across sin a), for a further bend a.
    level = (thigh * hinge).sum(axis=1) * (shin * hinge).sum(axis=1)
    along, across = (thigh * shin).sum(axis=1) - level, (thigh * np.cross(hinge, shin)).sum(axis=1)
    needed = ((reach**2).sum(axis=1) - (thigh**2).sum(axis=1) - (shin**2).sum(axis=1)) / 2 - level
    bend = np.arccos((needed / np.hypot(along, across)).clip(-1, 1)) + np.arctan2(across, along)
    bent = from_vectors(bend[:, None] * hinge)
    aimed = swing(thigh + rotate(bent, shin), reach)
    return aimed, aimed @ bent
