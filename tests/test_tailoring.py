"""A performer's own joints, skin and hands."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from vcap.engine.body.hands import hand_distances
from vcap.engine.body.skeleton import ANGLES, NAMES, SPREAD, Pose
from vcap.engine.body.tailoring import JOINT_SHIFT, TAILORING, changes, tailored, tailoring_jacobian
from vcap.engine.body.template import load_template
from vcap.engine.geometry.mesh import unit

RIG = load_template().mean.at_rest_in(0.3 * SPREAD * np.random.default_rng(0).normal(size=ANGLES))
seeded = settings(max_examples=5, deadline=None, derandomize=True, database=None)
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@seeded
@given(generators)
def test_tailoring_moves_the_joints_and_leaves_the_rest_pose_as_it_was(rng):
    tailoring = rng.normal(size=TAILORING)
    before, after = (rig.pose(Pose.at_origin(RIG.rest_angles)) for rig in (RIG, tailored(RIG, tailoring)))
    np.testing.assert_allclose(after.points, before.points, atol=1e-5)
    np.testing.assert_allclose((after.joints - before.joints)[1], JOINT_SHIFT * tailoring[:3], atol=1e-6)


@seeded
@given(generators)
def test_the_jacobian_predicts_how_tailoring_moves_a_posed_skin(rng):
    pose, step = Pose.at_origin(0.7 * SPREAD * rng.normal(size=ANGLES)), rng.normal(0, 0.02, TAILORING)
    posed, points = RIG.pose(pose), np.arange(len(RIG.normals))
    directions = unit(rng.normal(size=(len(points), 3))).astype(np.float32)
    moved = ((tailored(RIG, step).pose(pose).points - posed.points)[points] * directions).sum(axis=1)
    jacobian = tailoring_jacobian(RIG, changes(RIG), posed, points, directions)
    assert np.abs(jacobian @ step - moved).mean() < 0.05 * np.abs(moved).mean()


def test_a_bare_hand_has_four_fingers_across_its_far_end():
    posed = RIG.pose(Pose.at_origin(RIG.rest_angles))
    wrist, elbow = posed.joints[[NAMES.index("LeftHand"), NAMES.index("LeftForeArm")]]
    grid = 0.003 * (np.indices((110, 110, 110)).reshape(3, -1).T - 55)
    shell = wrist + grid[(np.abs(np.linalg.norm(grid, axis=1) - 0.143) < 0.003) & (grid @ (wrist - elbow) > 0)]
    inside = shell[hand_distances(RIG, shell) < 0]
    assert connected_components(cKDTree(inside).sparse_distance_matrix(cKDTree(inside), 0.0053))[0] == 4
