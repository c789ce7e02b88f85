"""The whole engine, on the sample and on recordings made awkward from it."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from vcap.engine.body.skeleton import NAMES
from vcap.engine.camera import transform
from vcap.engine.camera_file import read_cameras
from vcap.engine.capture import fit_performer, prepare
from vcap.engine.coverage import coverage_notes, coverage_picture
from vcap.engine.errors import VCapError
from vcap.engine.evaluation.stages import evaluate
from vcap.engine.recordings import open_recording
from vcap.engine.recordings.recording import Frame
from vcap.engine.recordings.writer import write_folder
from vcap.engine.survey import survey


@pytest.fixture
def refilm(samples, tmp_path):
    """Writes some of a sample recording's frames, each changed by `change(position, frame)`, as a new one."""

    def write(name, frames, change=lambda position, frame: frame):
        source = open_recording(samples / name)
        write_folder(tmp_path / name, (change(at, source.frame(i)) for at, i in enumerate(frames)), source.fps)
        return tmp_path / name

    return write


def empty_room(frame):
    return replace(frame, color=np.full_like(frame.color, 90), depth=np.full_like(frame.depth, 4))


def overlap(drawn, true):
    drawn, true = drawn[..., 3] > 127, true > 127
    return (drawn & true).sum() / (drawn | true).sum()


def true_mask(samples):
    """A frame, and its true mask."""
    path = sorted((samples / "truth/take_mask").iterdir())[1]
    return int(path.stem), np.array(Image.open(path))


def test_each_stage_comes_nearer_to_the_true_views(samples, sample_capture):
    scores = evaluate([samples], None).scores
    assert scores["output"]["psnr"] > scores["rule"]["psnr"] + 0.4 > scores["points"]["psnr"] + 5
    assert scores["output"]["ms_ssim"] > 0.9
    assert sample_capture.notes == []


def test_tracked_joints_follow_the_true_ones(samples, sample_capture):
    true = np.load(samples / "truth/take_joints.npz")
    limbs = [name for name in true["names"] if name.endswith(("Arm", "Hand", "Leg", "Foot"))]
    ours = np.array([sample_capture.joints(frame) for frame in range(45)])[:, [NAMES.index(name) for name in limbs]]
    errors = np.linalg.norm(ours - true["positions"][:, [list(true["names"]).index(name) for name in limbs]], axis=2)
    assert len(limbs) == 12 and errors.mean() < 0.04 and errors.max() < 0.15


def test_the_performer_stands_on_the_stage(sample_capture):
    heights = transform(sample_capture.stage_from_world, sample_capture.mesh(0).vertices)[:, 2]
    assert abs(heights.min()) < 0.04 and 1.4 < heights.max() < 2.1


def test_the_sensors_own_view_is_the_recording(samples, sample_capture):
    frame, mask = true_mask(samples)
    drawn = sample_capture.render(frame, sample_capture.take.camera(frame))
    assert overlap(drawn, mask) > 0.96
    inside = cv2.erode(mask, np.ones((5, 5))) == 255
    assert np.abs(drawn[inside, :3].astype(float) - sample_capture.take.frame(frame).color[inside]).mean() < 1.5


def test_a_scaled_and_mirrored_world_gives_the_mirrored_picture(samples, sample_capture):
    view = read_cameras(samples / "cameras.json")[0]
    camera = view.in_world(sample_capture.take)
    camera = replace(camera, K=np.array([[camera.K[0, 0], 0, (camera.width - 1) / 2], *camera.K[1:]]))
    odd = replace(camera, world_from_camera=camera.world_from_camera @ np.diag([-50, 50, 50, 1]), near=1e-4)
    plain, mirrored = (sample_capture.render(view.frame, each) for each in (camera, odd))
    assert overlap(mirrored[:, ::-1], plain[..., 3]) > 0.98
    assert np.abs(mirrored[:, ::-1].astype(float) - plain)[plain[..., 3] == 255].mean() < 3


@pytest.mark.parametrize(("distance", "least", "most"), [(-50, 0, 0), (0.3, 0.3, 1), (30, 1e-4, 0.01), (5000, 0, 0)])
def test_a_camera_at_any_distance_gives_a_picture(sample_capture, distance, least, most):
    pose = np.eye(4)
    pose[:3, 3] = sample_capture.joints(0)[0] - [0, 0, distance]
    camera = replace(sample_capture.take.camera(0).window(0, 0, 720, 720, 0.25), world_from_camera=pose)
    assert least <= (sample_capture.render(0, camera)[..., 3] > 127).mean() <= most


def test_a_second_preparation_does_no_work(samples, sample_capture):
    stages = []
    again = prepare(samples / "take", samples / "bank", progress=lambda *step: stages.append(step))
    assert stages == [] and np.array_equal(again.joints(9), sample_capture.joints(9))


def test_frames_with_nobody_are_bridged_and_reported(samples, sample_capture, refilm):
    take = refilm("take", range(12), lambda at, frame: empty_room(frame) if at in (0, 5, 6, 11) else frame)
    capture = prepare(take, samples / "bank")
    assert "4 of the take's 12 frames (0, 5-6, 11)" in capture.notes[0]
    camera = capture.take.camera(0)
    true = {frame: sample_capture.render(frame, camera) for frame in (0, 1, 5, 6, 11)}
    overlaps = {frame: overlap(capture.render(frame, camera), true[frame][..., 3]) for frame in (0, 5, 6, 11)}
    # The first has only one side to go by, and the performer moves fastest there: it must beat holding the next frame.
    assert overlaps.pop(0) > overlap(true[1], true[0][..., 3]) + 0.05 and min(overlaps.values()) > 0.8


def test_a_changed_take_is_prepared_again(samples, sample_capture, refilm):
    first = prepare(take := refilm("take", [0]), samples / "bank").joints(0)
    shutil.rmtree(take)
    second = prepare(refilm("take", [30]), samples / "bank").joints(0)
    assert np.abs(first - sample_capture.joints(0)).mean() < 0.01 > np.abs(second - sample_capture.joints(30)).mean()


def test_a_performer_cut_by_the_frames_edge_is_tracked(samples, sample_capture, refilm):
    def crop(_, frame):
        return Frame(frame.color[:400], frame.depth[:400], frame.camera.window(0, 0, 720, 400))

    capture = prepare(refilm("take", range(4), crop), samples / "bank")
    upper = [NAMES.index(name) for name in ("Head", "LeftArm", "RightArm", "LeftHand", "RightHand")]
    assert np.linalg.norm(capture.joints(3) - sample_capture.joints(3), axis=1)[upper].max() < 0.03
    assert capture.stage_from_world[2, :3] @ sample_capture.stage_from_world[2, :3] > np.cos(np.radians(6))


def test_a_few_views_in_any_order_make_a_bank(samples, refilm):
    capture = prepare(samples / "take", refilm("bank", [18, 0, 27, 9]))
    for view in read_cameras(samples / "cameras.json"):
        true = np.array(Image.open(samples / "truth" / f"{view.name}.png"))
        assert overlap(capture.render(view.frame, view.in_world(capture.take)), true[..., 3]) > 0.88


def test_one_frame_with_no_bank_is_a_whole_person_with_an_unseen_back(refilm):
    capture = prepare(refilm("take", [0]))
    (note,) = capture.notes
    assert "its own bank" in note and "back" in note and "front" not in note
    assert np.ptp(capture.mesh(0).vertices, axis=0).min() > 0.2
    front, _, back, _ = np.array_split(coverage_picture(capture.performer).astype(int), 4, axis=1)
    tinted = [((side[..., 0] > 200) & (side[..., 1] < 60) & (side[..., 2] > 150)).sum() for side in (front, back)]
    assert tinted[1] > 2 * tinted[0]


def test_a_blurred_side_is_named(refilm):
    def blur(at, frame):
        return replace(frame, color=cv2.blur(frame.color, (15, 3))) if 3 <= at <= 6 else frame

    (note,) = coverage_notes(fit_performer(refilm("bank", range(0, 36, 4), blur)), has_bank=True)
    assert "back" in note and "blurred" in note and "front" not in note


@pytest.mark.parametrize("change", [empty_room, lambda frame: replace(frame, depth=frame.depth * 0)])
def test_a_recording_with_nobody_in_it_is_refused(refilm, change):
    with pytest.raises(VCapError, match=r"Nobody was found in .*take\. Film one person"):
        survey(refilm("take", range(3), lambda _, frame: change(frame)))


@pytest.mark.parametrize(("frames", "left", "width"), [(range(10), 420, 300), (range(80, 90), 0, 330)])
def test_real_furniture_is_not_taken_for_a_person(shared, tmp_path, frames, left, width):
    dance, part = open_recording(shared / "data/recordings/record3d-dance/dance.r3d"), np.s_[:, left : left + width]
    cut = (Frame(f.color[part], f.depth[part], f.camera.window(left, 0, width, 960)) for f in map(dance.frame, frames))
    write_folder(tmp_path / "room", cut, 30.0)
    with pytest.raises(VCapError, match="Nobody was found"):
        survey(tmp_path / "room")


def test_the_real_dancer_is_tracked_closely_with_no_furniture(shared):
    capture = prepare(shared / "data/recordings/record3d-dance/dance.r3d")
    for frame in range(0, 120, 7):
        live = capture.live(frame)
        seen, front = live.filmed.seen, live.filmed.sight.front
        assert np.median(np.abs(front - seen.depth)[seen.depth > 0]) < 0.025
        everything = transform(capture.stage_from_world, np.vstack([live.shape.vertices, live.filmed.points]))
        assert everything[:, 2].min() > -0.1
        joints = transform(capture.stage_from_world, capture.joints(frame))
        assert np.linalg.norm(everything[::50, None] - joints, axis=2).min(axis=1).max() < 0.35
