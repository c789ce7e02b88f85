"""The paper's stages that learn nothing, against hand calculations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vcap.engine.camera import Camera, look_at
from vcap.engine.detection.keypoints import Keypoints
from vcap.engine.paper import selector
from vcap.engine.paper.calibration import MOST_SCALED, Calibration, network_inputs, part_transforms
from vcap.engine.paper.pose import FACE, completed, head_direction, torso_direction
from vcap.engine.paper.rerender import Cloud, Rerendering, cropped, rerender, view_confidence
from vcap.models.paper import PARTS

UP = np.array([0.0, 1, 0])
LENS = np.array([[300, 0, 99.5], [0, 300, 149.5], [0, 0, 1]])
# Shoulder, elbow, wrist, hip, knee, ankle, heel, toe and hand of the left side of a person who faces +z.
LEFT = [(0.165, 1.4, 0), (0.3, 1.15, 0), (0.4, 0.9, 0), (0.095, 0.9, 0), (0.1, 0.5, 0), (0.1, 0.1, 0)]
LEFT += [(0.1, 0.02, -0.05), (0.1, 0.02, 0.15), (0.42, 0.82, 0)]
PERSON = np.vstack([np.add(FACE, [0, 1.6, 0]), *([point, np.multiply(point, [-1, 1, 1])] for point in LEFT)])


def camera_at(degrees):
    position = Rotation.from_euler("y", degrees, degrees=True).apply([0, 1.15, 3])
    return Camera(200, 300, LENS, look_at(position, np.array([0, 1.15, 0]), UP))


def seen(degrees, points=PERSON):
    return selector.posture(points[:17], camera_at(degrees), 0.01, UP)


def cloud(points, colors):
    normals = np.tile(np.float32([0, 0, 1]), (len(points), 1))
    return Cloud(np.float32(points), np.uint8(colors), normals, PERSON[:17], camera_at(0), 0.01, UP)


def test_a_point_covers_3x3_pixels_and_hides_those_behind_it():
    camera = camera_at(0)
    points = camera.unproject(np.array([50, 51]), np.array([70, 70]), np.array([2.0, 2.5]))
    image = rerender(cloud(points, [(255, 0, 0), (0, 0, 255)]), camera, 0.01).image
    assert np.count_nonzero(image[..., 3]) == 12
    assert (image[69:72, 49:52, :4] == (255, 0, 0, 255)).all()
    assert (image[69:72, 52, :4] == (0, 0, 255, 255)).all()


@pytest.mark.parametrize("degrees, normal", [(0, (128, 128, 1)), (90, (1, 128, 128)), (180, (128, 128, 255))])
def test_normals_are_in_the_new_cameras_axes(degrees, normal):
    image = rerender(cloud([(0, 1.15, 0)], [(9, 9, 9)]), camera_at(degrees), 0.01).image
    assert image[150, 100, 4:].tolist() == list(normal)


@pytest.mark.parametrize("degrees, cosine", [(0, 1), (60, 0.5), (90, 0), (180, -1)])
def test_confidence_is_the_cosine_between_the_views(degrees, cosine):
    scaled = replace(camera_at(degrees), world_from_camera=camera_at(degrees).world_from_camera @ np.diag([3, 3, 3, 1]))
    assert view_confidence(camera_at(0), scaled) == pytest.approx(cosine, abs=1e-6)


def test_head_and_torso_point_forward():
    turn = Rotation.random(random_state=1)
    for direction in (head_direction, torso_direction):
        np.testing.assert_allclose(direction(turn.apply(PERSON)), turn.apply([0, 0, 1]), atol=1e-6)


@pytest.mark.parametrize("degrees", [0, 80, -100, 180])
def test_hidden_keypoints_are_extrapolated(degrees):
    """As the pose model has them: all on the near surface, where no direction can be read from their depths."""
    camera = camera_at(degrees)
    projected = camera.project(PERSON)
    flat = camera.unproject(projected[:, 0], projected[:, 1], np.full(len(PERSON), 2.85)) if degrees else PERSON
    points = completed(Keypoints(flat, np.ones(len(flat)), np.ones(len(flat), bool)), camera.position)
    assert head_direction(points)[2] > 0.9 and torso_direction(points)[2] > 0.9


def test_a_similarity_is_recovered():
    source = np.random.default_rng(0).normal(size=(3, 5, 2)) @ [1, 1j]
    turn, shift = selector.fit_similarity(source, 2j * source + 3 - 1j)
    np.testing.assert_allclose(turn, 2j, atol=1e-5)
    np.testing.assert_allclose(shift, 3 - 1j, atol=1e-5)


def test_the_score_weighs_head_torso_and_limbs_5_3_1():
    same = seen(0)
    head, torso = (replace(same, facing=same.facing * sign) for sign in ([[-1], [1]], [[1], [-1]]))
    assert selector.scores(selector.stacked([same, head, torso]), same) == pytest.approx([12, 2, 6], abs=1e-3)


def test_the_limb_score_measures_limbs_and_not_size_or_place():
    raised = PERSON.copy()
    raised[[7, 9]] = (0.4, 1.5, 0), (0.5, 1.75, 0)
    bank = selector.stacked([seen(0).moved(np.array([30, -20]), 0.5), seen(0, raised)])
    elsewhere, with_arm_up = selector.limb_scores(bank, seen(0))
    assert elsewhere == pytest.approx(1, abs=1e-3)
    assert with_arm_up[0] < 0.6 and with_arm_up[1:] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("degrees, chosen", [(5, 0), (100, 3), (170, 6), (-65, 10)])
def test_the_selector_takes_the_nearest_side(degrees, chosen):
    assert selector.select(selector.stacked([seen(each) for each in range(0, 360, 30)]), seen(degrees)) == chosen


def test_each_part_is_carried_onto_its_own_keypoints():
    bent = PERSON.copy()
    bent[9] = bent[7] + [0.25, 0.1, 0]  # the left forearm, as long as before
    source, target = seen(0).moved(np.array([10, 5]), 2), seen(0, bent)
    for transform, group in zip(part_transforms(source, target), map(list, PARTS.values())):
        carried = target.pixels[group] @ transform[:, :2].T + transform[:, 2]
        np.testing.assert_allclose(carried, source.pixels[group], atol=1e-3)


def test_a_limb_that_points_at_the_camera_keeps_a_likely_size():
    pointing = PERSON.copy()
    pointing[9] = pointing[7] + [0, 0, 0.27]
    scales = np.sqrt(np.linalg.det(part_transforms(seen(0, pointing), seen(0))[:, :, :2]))
    assert scales[4] == pytest.approx(1 / MOST_SCALED) and np.delete(scales, 4) == pytest.approx(1)


def test_a_crop_and_the_mask_square_keep_pixels_and_keypoints_together():
    pose, image = seen(0), np.zeros((300, 200, 4), np.uint8)
    x, y = pose.pixels[7].round().astype(int)
    image[y - 4 : y + 5, x - 4 : x + 5] = 255
    view = cropped(Rerendering(np.dstack([image, image[..., :3]]), 1, pose), np.array([100, 120]), 1.15, (64, 64))
    inputs = network_inputs(view, Calibration(image, pose), 96)

    def middle(plane):
        return np.average(np.indices(plane.shape)[::-1].reshape(2, -1), 1, plane.flatten().numpy())

    elbow, in_square = inputs.keypoints[0, 7].numpy(), inputs.calibration_keypoints[0, 7].numpy()
    assert middle(inputs.cloud[0, 0]) == pytest.approx(elbow, abs=0.7)
    assert middle(inputs.textures[0, 2, 0]) == pytest.approx(elbow, abs=0.7)
    assert middle(inputs.calibration[0, 0]) == pytest.approx(in_square, abs=0.3)
    assert inputs.calibration_from_target[0, 2].numpy() @ [*elbow, 1] == pytest.approx(in_square, abs=1e-3)
