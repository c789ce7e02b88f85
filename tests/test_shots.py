"""Writing shots, and framing the orbit."""

import numpy as np
import pytest
from PIL import Image

from vcap.engine.camera import Camera, transform
from vcap.engine.errors import VCapError
from vcap.engine.orbit import orbit_cameras
from vcap.engine.shots import Shot, write_shots

CAMERA = Camera(3, 2, np.eye(3))


class Take(list):
    fps = 30.0


class WalkingBox:
    """A person-sized box that crosses the stage at 1 m/s, filmed by a level sensor at (0, -3, 1)."""

    key = "box"
    stage_from_world = np.array([[1.0, 0, 0, 0], [0, 0, 1, -3], [0, -1, 0, 1], [0, 0, 0, 1]])

    def __init__(self, frames=1):
        self.take, self.rendered = Take(range(frames)), []

    def points(self, frame):
        corners = np.indices((2, 2, 2)).reshape(3, -1).T * [0.6, 0.3, 1.8] + np.array([frame / 30 - 0.3, -0.15, 0])
        return transform(np.linalg.inv(self.stage_from_world), corners)

    def render(self, frame, camera):
        self.rendered.append(frame)
        return np.full((camera.height, camera.width, 4), [frame, 100, 200, 50], np.uint8)


def test_shots_are_rendered_by_frame_and_keep_straight_alpha(tmp_path):
    capture, frames = WalkingBox(), [3, 0, 2, 0, 3, 1, 9, 8]
    shots = [Shot(tmp_path / "撮影" / f"{index}.png", frame, CAMERA) for index, frame in enumerate(frames)]
    write_shots(capture, shots)
    assert sorted(capture.rendered) == sorted(frames) and capture.rendered[0] < capture.rendered[-1]
    assert sorted((tmp_path / "撮影").iterdir()) == [shot.path for shot in shots]
    for shot in shots:
        assert np.array(Image.open(shot.path))[1, 2].tolist() == [shot.frame, 100, 200, 50]


def test_a_failed_write_is_reported(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(VCapError, match="Cannot write"):
        write_shots(WalkingBox(), [Shot(tmp_path / "file/a.png", 0, CAMERA)])


@pytest.mark.parametrize(("frames", "views"), [(1, 60), (45, 90), (400, 400)])
@pytest.mark.parametrize("size", [(640, 360), (200, 640)])
def test_the_orbit_is_one_even_turn_that_holds_the_performer(frames, views, size):
    capture = WalkingBox(frames)
    orbit = orbit_cameras(capture, size)
    assert [frame for frame, _ in orbit] == np.repeat(range(frames), views // frames).tolist()
    pixels = np.array([camera.project(capture.points(frame))[:, :2] for frame, camera in orbit]) / size
    assert 0.4 < np.abs(pixels - 0.5).max() < 0.48
    looks = np.array([(capture.stage_from_world @ camera.world_from_camera)[:3, :3] for _, camera in orbit])
    assert looks[0, 1, 2] > 0.95  # from the sensor's side
    assert looks[:, 2, 1].max() < -0.95  # upright
    assert np.diff(np.unwrap(np.arctan2(looks[:, 1, 2], looks[:, 0, 2]))) == pytest.approx(2 * np.pi / views)
