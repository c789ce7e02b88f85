"""Pairing, lenses, registration and raising, against hand calculations, OpenCV and the RealSense SDK."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vcap.engine.camera import Camera
from vcap.engine.recordings import Frame, open_recording
from vcap.engine.recordings.pairing import pair_by_time
from vcap.engine.recordings.poses import rigid
from vcap.engine.recordings.realsense import distortion
from vcap.engine.recordings.upsample import raise_depth, upsample_depth
from vcap.tests.recordings import writers


@pytest.mark.parametrize("offset", [0, 0.2, -0.3, 0.5])
def test_jittering_streams_keep_their_partners_through_drops(offset):
    random, ticks = np.random.default_rng(1), np.arange(300)
    colors, depths = np.delete(ticks, [10, 11, 200]), np.delete(ticks, [0, 50, 299])
    pairs = pair_by_time(
        *((each + shift + random.normal(0, 0.04, 297)) / 30 for each, shift in ((colors, offset), (depths, 0)))
    )
    assert len(set(colors[pairs[0]] - depths[pairs[1]])) == 1
    assert len(pairs[0]) >= 294


def test_a_slower_stream_takes_the_nearest_of_a_faster_one():
    assert pair_by_time(np.arange(4) / 30 + 0.012, np.arange(12) / 90)[1].tolist() == [1, 4, 7, 10]
    assert pair_by_time(np.arange(6) / 30, np.arange(3) / 15)[0].tolist() == [0, 2, 4]


def test_quaternions_turn_as_scipy_has_them():
    rotations = Rotation.random(20, 0)
    assert rigid(rotations.as_quat(), np.zeros((20, 3)))[:, :3, :3] == pytest.approx(rotations.as_matrix())


@pytest.mark.parametrize(
    "model", ["brown_conrady", "modified_brown_conrady", "inverse_brown_conrady", "ftheta", "kannala_brandt4"]
)
def test_each_realsense_lens_bends_as_the_sdk_says(model):
    rs = pytest.importorskip("pyrealsense2", exc_type=ImportError)
    lens = rs.intrinsics()
    lens.fx, lens.fy, lens.model, lens.coeffs = 1, 1, getattr(rs.distortion, model), [0.3, -0.1, 0.02, -0.03, 0.04]
    for x, y in np.random.default_rng(0).uniform(-0.7, 0.7, (9, 2)):
        drawn = distortion(model, lens.coeffs)(np.array(complex(x, y)))
        assert [drawn.real, drawn.imag] == pytest.approx(rs.rs2_project_point_to_pixel(lens, [x, y, 1]), abs=1e-5)


def scene(rays, origin):
    """Depth and colour of a red square at z = 1, before a slanted, striped wall, along rays [..., 3] from `origin`."""
    square = origin + rays * ((1 - origin[2]) / rays[..., 2:])
    normal = np.array([0.3, 0, 1])
    wall = origin + rays * ((2.5 - origin @ normal) / (rays @ normal))[..., None]
    hit = (np.abs(square[..., :2]) < 0.2).all(axis=-1)
    stripes = np.stack([0 * hit, 128 + 100 * np.sin(9 * wall[..., 0]), 128 + 100 * np.sin(9 * wall[..., 1])], axis=-1)
    reach = np.linalg.norm(np.where(hit[..., None], square, wall) - origin, axis=-1) / np.linalg.norm(rays, axis=-1)
    return reach.astype(np.float32), np.where(hit[..., None], [255, 0, 0], stripes).astype(np.uint8)


def rays_of(size, lens, bends):
    pixels = np.indices(size[::-1], float)[::-1].reshape(2, -1).T
    K, until = np.array([[lens[0], 0, lens[2]], [0, lens[1], lens[3]], [0, 0, 1]]), (cv2.TERM_CRITERIA_COUNT, 30, 0)
    flat = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)(  # OpenCV 5 has one name for both
        pixels[:, None].copy(), K, np.array(bends, float), R=None, P=None, criteria=until
    )
    return np.dstack([flat.reshape(*size[::-1], 2), np.ones(size[::-1])])


def test_a_kinect_is_undistorted_and_registered_with_the_nearer_surface_in_front(tmp_path):
    color_lens, depth_lens = (300, 305, 199, 151), (100, 101, 81, 70)
    color_bends, depth_bends = (0.1, -0.2, 0.003, -0.002, 0.1, 0, 0, 0), (0.5, 0, 0.002, 0.004, 0, 0.6, 0, 0)
    color_from_depth = np.eye(4)
    color_from_depth[:3] = np.column_stack([Rotation.from_euler("x", -6, True).as_matrix(), [-0.1, 0, 0.004]])
    depth = scene(rays_of((160, 144), depth_lens, depth_bends) @ color_from_depth[:3, :3].T, color_from_depth[:3, 3])[0]
    color = scene(rays_of((400, 300), color_lens, color_bends), np.zeros(3))[1]
    cameras = [
        writers.kinect_camera("D0", (160, 144), depth_lens, depth_bends),
        writers.kinect_camera("PV0", (400, 300), color_lens, color_bends, color_from_depth),
    ]
    frame = open_recording(writers.kinect(tmp_path, [Frame(color, depth, Camera(400, 300, np.eye(3)))], cameras)).frame(
        0
    )

    true_depth, true_color = scene(rays_of((400, 300), color_lens, (0,) * 4), np.zeros(3))
    filled, square = frame.depth > 0, true_depth < 1.5
    assert (np.abs(frame.color - true_color.astype(int)).max(axis=2) < 4)[9:-9, 9:-9].mean() > 0.98
    assert (np.abs(frame.depth - true_depth) < 0.002)[filled].mean() > 0.99
    assert (np.abs(frame.depth - 1) < 0.002)[square].mean() > 0.98  # no wall shows through it
    # Beside the square is a strip of wall that the depth camera cannot see: 300 * 0.1 * (1 / 1 - 1 / 2.35) pixels.
    assert (~filled[150, 100:300]).sum() == pytest.approx(17, abs=3)


def test_the_real_kinects_lens_is_the_one_that_its_sdk_derives(shared):
    camera = open_recording(shared / "data/recordings/k4a-mkv-pyk4a/recording.mkv").camera(0)
    assert writers.lens_of(camera) == pytest.approx([611.795, 611.927, 639.304, 365.853], abs=1e-3)


def test_realsense_registration_is_the_sdks_and_both_containers_agree(shared):
    rs = pytest.importorskip("pyrealsense2", exc_type=ImportError)
    bag = shared / "data/recordings/realsense-bag/single_depth_color_640x480.bag"
    ours, converted = (open_recording(path).frame(0) for path in (bag, bag.with_suffix(".converted.db3")))
    assert (ours.color == converted.color).all() and (ours.depth == converted.depth).all()
    assert (ours.camera.K == converted.camera.K).all()

    played, queue = rs.context({"dds": False}).load_device(str(bag)), rs.frame_queue(9, True)
    played.as_playback().set_real_time(False)
    for sensor in (sensors := played.query_sensors()):
        sensor.open(sensor.profiles[0])
    for sensor in sensors:
        sensor.start(queue)
    depth, color = (sensor.profiles[0].as_video_stream_profile() for sensor in sensors)
    first = np.array(queue.wait_for_frame().get_data())  # depth, and nearer in time than the one that a pipeline picks
    for sensor in sensors:
        sensor.stop()
    lens, moved, color_from_depth = depth.get_intrinsics(), depth.get_extrinsics_to(color), np.eye(4)
    color_from_depth[:3] = np.column_stack([np.reshape(moved.rotation, (3, 3)).T, moved.translation])
    raw = Frame(ours.color, first / 1000, ours.camera)
    theirs = writers.SoftwareCamera(raw, "rgb8", (lens.fx, lens.fy, lens.ppx, lens.ppy), color_from_depth).aligned(raw)
    both = (theirs > 0) & (ours.depth > 0)
    agreement = (np.abs(theirs - ours.depth) <= 0.002)[both].mean()
    print(f"{agreement:.2%} within 2 mm, of the {both.mean():.1%} that both fill")
    assert both.mean() > 0.95 and agreement > 0.99


def test_the_sdks_recorder_keeps_the_baseline_and_the_colour_lens(tmp_path):
    lens, bends, color_from_depth = (300, 305, 199, 151), [0.1, -0.2, 0.003, -0.002, 0.1], np.eye(4)
    color_from_depth[:3] = np.column_stack([Rotation.from_euler("z", 1, True).as_matrix(), [0.06, 0, 0]])
    rays = rays_of((200, 152), (100, 100, 99, 75), (0,) * 4) @ color_from_depth[:3, :3].T
    camera = Camera(400, 300, np.array([[300, 0, 199], [0, 305, 151], [0, 0, 1.0]]))
    seen = Frame(
        scene(rays_of((400, 300), lens, bends), np.zeros(3))[1], scene(rays, color_from_depth[:3, 3])[0], camera
    )
    options = {"depth_lens": (100, 100, 99, 75), "color_from_depth": color_from_depth}
    frame = open_recording(
        writers.realsense_db3(tmp_path, [seen], distortion=("brown_conrady", bends), **options)
    ).frame(0)
    true_depth, true_color = scene(rays_of((400, 300), lens, (0,) * 4), np.zeros(3))
    assert (np.abs(frame.color - true_color.astype(int)).max(axis=2) < 4)[9:-9, 9:-9].mean() > 0.98
    assert (np.abs(frame.depth - true_depth) < 0.01)[frame.depth > 0].mean() > 0.99


def test_raised_depth_keeps_a_slope_at_the_right_pixel_centres():
    slope = np.tile(2 + 0.01 * np.arange(8, dtype=np.float32), (4, 1))
    centres = (np.arange(30) + 0.5) / 3.75 - 0.5
    assert upsample_depth(slope, 30, 15)[7] == pytest.approx(2 + 0.01 * centres.clip(0, 7))


def test_raised_depth_invents_nothing_at_edges_and_holes():
    raised = upsample_depth(np.array([[1, 1, 3, 0]], np.float32), 16, 2)
    assert raised[0].tolist() == [1] * 8 + [3] * 4 + [0] * 4


def test_raised_depth_steps_where_the_colour_does():
    disc = np.hypot(*(np.indices((120, 120)) - 58.3)) < 37
    color, depth = np.where(disc[..., None], np.uint8([200, 60, 0]), np.uint8(90)), np.where(disc, *np.float32([1, 3]))
    coarse = depth[3::6, 3::6].copy()
    assert (raise_depth(coarse, color, "") != depth).sum() < 0.1 * (upsample_depth(coarse, 120, 120) != depth).sum()
