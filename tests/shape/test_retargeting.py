"""Any humanoid's motion on a model's skeleton."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vcap.engine.errors import VCapError
from vcap.engine.motion import rotations
from vcap.engine.motion.bvh import read_bvh
from vcap.engine.motion.humanoid import understand
from vcap.engine.motion.joints import suggest_map
from vcap.engine.motion.motion import affine, joined
from vcap.engine.motion.retarget import limb_error
from vcap.engine.motion.rotations import UP, X, about, angle_between, inverse
from vcap.engine.shape.driving import Playback, drive

NOT_HUMAN = {"quadruped_dog_NC", "two_joints", "rotation_first_root", "full_precision_frame_time"}


def joints(motion, *names):
    points = motion.world_from_joints()[..., :3, 3]
    return points[:, [motion.names.index(name) for name in names]].swapaxes(0, 1) if names else points


def driven(body, motion, **playback):
    return joints(drive(body, motion, "it", Playback(**playback)).motion)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.tuples(*[st.floats(-4, 4)] * 3), st.sampled_from([1, -1]))
def test_rotations_agree_with_scipy(vector, way):
    theirs = Rotation.from_rotvec(vector)
    assert abs(rotations.to_quaternions(theirs.as_matrix()) @ theirs.as_quat()) == pytest.approx(1)
    end = way * theirs.apply(X)
    assert rotations.swing(X, end) @ X == pytest.approx(end, abs=1e-6)


def test_limbs_point_as_the_sources_do_at_the_bodys_own_size(body, walk):
    clip = drive(body, walk)
    for ours, theirs in (
        (("LeftArm", "LeftForeArm"), ("L_uparm", "L_elbow")),
        (("RightLeg", "RightFoot"), ("R_knee", "R_ankle")),
    ):
        bones = np.diff(joints(clip.motion, *ours), axis=0), np.diff(joints(walk, *theirs), axis=0)
        assert np.degrees(angle_between(*bones)).mean() < 5
    heights = body.vertices(clip)[..., 1]
    assert np.abs(heights.min(axis=1)).max() < 0.015
    assert heights.max(axis=1) == pytest.approx(1.66, abs=0.04)


def test_planted_feet_stay_planted(body, walk):
    ankle = joints(drive(body, walk).motion, "LeftFoot")[0]
    assert np.ptp(ankle[:16], axis=0).max() < 0.002
    assert np.ptp(ankle[30:46], axis=0).max() < 0.002
    assert ankle[30, 2] - ankle[15, 2] > 0.6


def test_units_up_axes_and_rest_poses_change_nothing(body, walk):
    expected = driven(body, walk)
    in_metres = replace(walk, offsets=walk.offsets / 100, translations=walk.translations / 100, tips={})
    assert driven(body, in_metres) == pytest.approx(expected, abs=1e-4)
    assert driven(body, walk.moved(affine(about(X, 90), np.zeros(3)))) == pytest.approx(expected, abs=1e-4)
    # Each joint in axes of its own, so that the rest pose is a heap of bones.
    world, axes = walk.world_from_joints(), Rotation.random(len(walk.names), 0).as_matrix()
    heap = replace(walk, offsets=rotations.rotate(inverse(axes[walk.parents]), walk.offsets), tips={})
    assert driven(body, heap.posed(world[..., :3, :3] @ axes, world[:, 0, :3, 3])) == pytest.approx(expected, abs=0.06)


def test_a_leading_t_pose_is_not_played(body, walk):
    played = driven(body, joined([walk.at_rest(), walk]))
    assert len(played) == len(walk) + 1
    assert played[0] == pytest.approx(played[1], abs=1e-3)
    assert played[1:] == pytest.approx(driven(body, walk), abs=5e-3)


def test_time_maps_by_seconds(body, walk):
    assert driven(body, walk, fps=10) == pytest.approx(driven(body, walk)[::3], abs=0.01)


@pytest.mark.parametrize(
    "rename",
    [
        lambda name, _: name.upper(),
        lambda name, _: "my rig:" + name.replace("L_", "Left ").replace("R_", "Right "),
        lambda name, _: "DEF-" + (f"{name[2:]}.{name[0]}" if name[1] == "_" else name),
        lambda _, index: f"bone{index}",
    ],
)
def test_joints_are_found_under_other_names_and_under_none(walk, rename):
    names = tuple(map(rename, walk.names, range(99)))
    found = {role: walk.names[names.index(name)] for role, name in suggest_map(replace(walk, names=names)).items()}
    assert found == suggest_map(walk)
    assert [found[role] for role in ("Spine2", "LeftArm", "RightLeg")] == ["chest", "L_uparm", "R_knee"]


def test_a_map_overrides_the_guess(body, walk):
    swapped = {"LeftArm": "r uparm", "LeftForeArm": "R_elbow", "LeftHand": "R_wrist", "RightHand": "L_wrist"}
    assert understand(walk, "", swapped).joints["LeftArm"] == walk.names.index("R_uparm")
    with pytest.raises(VCapError, match="'paw' the LeftHand, but it has no such joint"):
        driven(body, walk, joints={"LeftHand": "paw"})
    with pytest.raises(VCapError, match="'L_knee' for two joints"):
        driven(body, walk, joints={"LeftLeg": "L_knee", "RightLeg": "L_knee"})


def test_a_body_without_legs_is_refused_by_name(body, walk):
    kept = [index for index, name in enumerate(walk.names) if not name.endswith(("thigh", "knee", "ankle"))]
    with pytest.raises(VCapError, match=r"bust\.bvh is not a humanoid"):
        drive(body, walk.of_joints(np.array(kept)), "bust.bvh")


def test_lying_down_is_not_stood_up(body, walk):
    lying = walk[:1].moved(affine(about(X, -90), np.zeros(3)))[np.zeros(5, int)]
    lying = lying.moved(affine(np.eye(3), 2 * UP - joints(lying)[0].min(axis=0) * UP + 300 * X))
    assert driven(body, lying)[..., 1].max() < 0.7
    assert driven(body, lying, up=np.array([0, 0, -1.0]))[..., 1].max() > 1.2


@pytest.mark.parametrize("frames", [slice(None), slice(0, 30), slice(3, 50)])
def test_a_loop_goes_on_without_a_jump(body, walk, frames):
    once, looped = driven(body, walk[frames]), driven(body, walk[frames], loop=6)
    steps = [np.linalg.norm(np.diff(points, axis=0), axis=2).max() for points in (once, looped)]
    assert (len(looped), steps[1] < 1.3 * steps[0]) == (180, True)
    assert looped[-1, 0, 2] - looped[0, 0, 2] == pytest.approx(
        179 * (once[1:, 0, 2] - once[:-1, 0, 2]).mean(), rel=0.03
    )


def test_in_place_keeps_the_pose_and_drops_the_travel(body, walk):
    moving, still = driven(body, walk), driven(body, walk, in_place=True)
    assert np.abs(still[:, 0, ::2]).max() < 0.02
    assert still - still[:, :1] == pytest.approx(moving - moving[:, :1], abs=1e-6)


def test_every_real_file_drives_the_body_or_is_refused(body, shared):
    for path in sorted((shared / "data/bvh").rglob("*.bvh")):
        motion = read_bvh(path)[:200]
        if path.stem in NOT_HUMAN:
            with pytest.raises(VCapError, match=f"{path.name} is not a humanoid"):
                drive(body, motion, path.name)
            continue
        source, result = understand(motion, path), drive(body, motion, path).motion
        assert limb_error(source, understand(result, path, up=UP)) < 7, path.name
        head, left, right = joints(result, "Head", "LeftFoot", "RightFoot")[..., 1]
        assert 1.2 < head.max() < 2.2, path.name
        assert 0.03 < np.minimum(left, right).min() < 0.1, path.name
        nameless = understand(replace(motion, names=tuple(map(str, range(len(motion.names))))), path)
        assert nameless.joints["LeftForeArm"] == source.joints["LeftForeArm"], path.name
        assert nameless.joints["RightLeg"] in (source.joints["RightLeg"], source.joints["LeftLeg"]), path.name
