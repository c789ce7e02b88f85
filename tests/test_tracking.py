"""The skeleton and the solvers, on bodies whose true pose is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vcap.engine.body.skeleton import ANGLES, LEAST, LIMBS, MOST, NAMES, PARAMETERS, SPREAD, Pose, angles_of
from vcap.engine.body.template import load_template
from vcap.engine.camera import Camera, look_at
from vcap.engine.detection.detect import Detection
from vcap.engine.detection.floor import Floor
from vcap.engine.detection.keypoints import Keypoints
from vcap.engine.detection.matte import Matte
from vcap.engine.fusion.lighting import AMBIENT, Light, fit_light
from vcap.engine.fusion.selector import select_views, signature
from vcap.engine.geometry.mesh import unit
from vcap.engine.geometry.raster import rasterize
from vcap.engine.recordings.recording import Frame
from vcap.engine.tracking.hidden import hidden_paths
from vcap.engine.tracking.nonrigid import Give, build_graph, fit_offsets
from vcap.engine.tracking.observation import observe
from vcap.engine.tracking.pulls import Pulls
from vcap.engine.tracking.rough import in_between, key_frames
from vcap.engine.tracking.search import SEARCH_SPACING, Search
from vcap.engine.tracking.solver import Equations, Expectation, pose_jacobian
from vcap.engine.tracking.window import step_together

UP = np.array([0.0, 0, 1])
SENSOR = Camera(
    400, 500, np.array([[550, 0, 200], [0, 550, 250], [0, 0, 1]]), look_at(np.array([0, -2.6, 0.1]), UP * 0, UP)
)
RIG = load_template().mean


def some_pose(rng, heading):
    angles = (0.5 * SPREAD * rng.normal(size=ANGLES)).clip(LEAST, MOST)
    return Pose(rng.normal(0, 0.03, 3), Rotation.from_euler("z", heading, degrees=True).as_matrix(), angles)


def true_keypoints(pose):
    points = RIG.pose(pose).points[len(RIG.normals) :]
    return Keypoints(points, np.ones(len(points)), np.ones(len(points), bool))


def filmed(pose, keypoints):
    depth = rasterize(RIG.pose(pose).points, RIG.faces, SENSOR).depth
    frame = Frame(np.zeros((*depth.shape, 3), np.uint8), depth, SENSOR)
    return observe(frame, Detection(keypoints, Matte(np.zeros(2, int), depth > 0), Floor(UP, -1.0, seen=False)))


@pytest.mark.parametrize("side", ["Left", "Right"])
@pytest.mark.parametrize(
    ("joint", "angle", "end", "axis", "way"),
    [("Arm", 0, "ForeArm", 1, -1), ("Arm", 1, "ForeArm", 2, 1), ("UpLeg", 0, "Leg", 1, -1), ("Leg", 0, "Foot", 1, -1)],
)
def test_positive_angles_swing_limbs_forward_and_up_on_both_sides(side, joint, angle, end, axis, way):
    angles = np.zeros(ANGLES)
    angles[angles_of([NAMES.index(side + joint)])[angle]] = 0.3
    moved = RIG.pose(Pose.at_origin(angles)).joints - RIG.skeleton.joints
    assert way * moved[NAMES.index(side + end), axis] > 0.03


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32 - 1).map(np.random.default_rng))
def test_the_jacobian_predicts_how_points_move(rng):
    pose, step = some_pose(rng, rng.uniform(0, 360)), rng.normal(0, 1e-3, PARAMETERS)
    posed, points = RIG.pose(pose), np.flatnonzero(RIG.binding.weights[:, 0] > 0.99).astype(np.int32)
    directions = unit(rng.normal(size=(len(points), 3))).astype(np.float32)
    moved = ((RIG.pose(pose.moved(step)).points - posed.points)[points] * directions).sum(axis=1)
    np.testing.assert_allclose(pose_jacobian(RIG, posed, Pulls(points, directions, moved)) @ step, moved, atol=3e-5)


@pytest.mark.parametrize(("heading", "swapped"), [(0, False), (40, True), (160, False), (200, True)])
def test_a_pose_is_found_from_nothing_even_with_left_and_right_swapped(heading, swapped):
    rng = np.random.default_rng(heading)
    pose = some_pose(rng, heading)
    true = true_keypoints(pose)
    rough = Keypoints(true.points + rng.normal(0, 0.025, true.points.shape), true.confidence, true.measured)
    search = Search(RIG.thinned(SEARCH_SPACING), filmed(pose, rough.mirrored() if swapped else rough))
    found = search.from_nothing(Expectation(np.zeros(ANGLES), SPREAD), UP).pose
    assert np.linalg.norm(RIG.pose(found).joints - RIG.pose(pose).joints, axis=1).mean() < 0.012


@pytest.mark.parametrize(("joint", "angles"), [("LeftArm", (10, 95, 0)), ("RightUpLeg", (10, 70, 0))])
def test_a_lost_limb_is_found_from_depth_alone(joint, angles):
    lost, raised = Pose.at_origin(np.zeros(ANGLES)), np.zeros(ANGLES)
    raised[angles_of([NAMES.index(joint)])] = np.radians(angles)
    search = Search(RIG.thinned(SEARCH_SPACING), filmed(Pose.at_origin(raised), true_keypoints(lost)))
    found = search.recover(search.judge(lost)).pose
    assert np.linalg.norm(RIG.pose(found).joints - RIG.pose(Pose.at_origin(raised)).joints, axis=1).max() < 0.05


@pytest.mark.parametrize("way", [1, -1])
def test_a_hidden_arm_goes_on_moving_with_the_other_or_against_it(way):
    times, left, right = np.arange(150) / 30, *angles_of([NAMES.index("LeftArm"), NAMES.index("RightArm")])[::3]
    true, in_view = np.zeros((150, ANGLES)), np.ones((150, len(LIMBS)), bool)
    true[:, left], true[:, right] = np.sin(4 * times), way * np.sin(4 * times)
    tracked = true.copy()
    tracked[70:95, right], in_view[70:95, 2] = 0, False
    np.testing.assert_allclose(hidden_paths(tracked, in_view, times), true, atol=0.08)


def test_frames_with_no_evidence_follow_their_neighbours():
    poses = [Pose.at_origin(np.full(ANGLES, value)) for value in (0, 0.01, 0.05, 0, 0.04, 0.05)]
    sure, blind = (Equations(weight * np.eye(PARAMETERS), np.zeros(PARAMETERS)) for weight in (1e12, 1e-6))
    for _ in range(5):
        poses = step_together(poses, [sure, sure, blind, blind, sure, sure], np.arange(6) / 30)
    np.testing.assert_allclose([pose.angles[0] for pose in poses], np.arange(6) / 100, atol=1e-4)


def test_offsets_meet_a_pull_on_the_chest_and_leave_the_feet():
    graph = build_graph(RIG)
    chest = np.flatnonzero(np.linalg.norm(RIG.surface - [0, -0.14, 0.3], axis=1) < 0.1).astype(np.int32)
    pulls = Pulls(chest, np.tile(np.float32([0, -500, 0]), (len(chest), 1)), np.full(len(chest), 10, np.float32))
    rest = np.zeros((len(graph.nodes), 3), np.float32)
    offsets = graph.binding.blend(fit_offsets(graph, pulls, rest, rest, Give(0.01, 0.03)))
    np.testing.assert_allclose(offsets[chest].mean(axis=0), [0, -0.02, 0], atol=1e-3)
    assert np.abs(offsets[RIG.surface[:, 2] < -0.7]).max() < 1e-3


def test_the_selector_keeps_the_turn_however_long_the_performer_stood_still():
    headings = [0] * 100 + list(range(10, 360, 10))
    poses = [
        Pose(np.zeros(3), Rotation.from_euler("z", each, degrees=True).as_matrix(), np.zeros(ANGLES))
        for each in headings
    ]
    chosen = select_views(np.array([signature(true_keypoints(pose), SENSOR.camera_from_world) for pose in poses]), 8)
    assert np.diff([*sorted(headings[index] for index in chosen), 360]).max() <= 60


@pytest.mark.parametrize("direct", [(0.6, -0.9, 0.0), (0.0, 0.0, 0.0)])
def test_a_light_is_told_from_the_colour_of_a_turning_thing(direct):
    rng = np.random.default_rng(0)
    own, normals = rng.normal(0, 0.5, 800), unit(rng.normal(size=(800, 3)))
    normals = np.stack([Rotation.from_euler("z", angle).apply(normals) for angle in np.arange(20) * np.pi / 10])
    unshadowed = np.zeros((20, 800))
    colors = own + np.log(Light(np.array(direct), 1).gain(normals, unshadowed)) + rng.normal(0, 0.02, (20, 800))
    colors += rng.normal(0, 0.1, (20, 1))
    found = fit_light(colors, normals, unshadowed, (-normals[..., 1]).clip(0), AMBIENT, own_color=True)
    np.testing.assert_allclose(found.direct, direct, atol=0.15)


@pytest.mark.parametrize(("fps", "every"), [(12, 1), (30, 2), (60, 4)])
def test_about_fifteen_frames_a_second_are_followed(fps, every):
    assert key_frames(np.arange(41) / fps, range(41)) == list(range(0, 41, every))


def test_the_frames_beside_a_gap_are_followed():
    assert key_frames(np.arange(20) / 30, [1, 2, 3, 4, 9, 10, 11, 12]) == [1, 3, 4, 9, 11, 12]
    assert key_frames(np.arange(20) / 30, [7]) == [7]


def test_poses_between_lie_on_a_line_and_those_beyond_stay():
    turned = Pose(np.array([1.0, 0, 0]), Rotation.from_euler("z", 80, degrees=True).as_matrix(), np.full(ANGLES, 0.4))
    early, quarter, late = in_between(
        [Pose.at_origin(np.zeros(ANGLES)), turned], np.array([1, 3]), np.array([0, 1.5, 9])
    )
    np.testing.assert_allclose(quarter.rotation, Rotation.from_euler("z", 20, degrees=True).as_matrix(), atol=1e-6)
    np.testing.assert_allclose(
        [quarter.position[0], quarter.angles[5], early.angles[5], late.angles[5]], [0.25, 0.1, 0, 0.4]
    )
