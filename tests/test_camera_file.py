"""cameras.json."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from vcap.engine.camera import Camera
from vcap.engine.camera_file import read_cameras, write_cameras
from vcap.engine.errors import VCapError

QUARTER_TURN = [[0, 0, -1, 2], [0, 1, 0, 0], [1, 0, 0, 2], [0, 0, 0, 1]]
K = [[100, 0, 30], [0, 100, 20], [0, 0, 1]]
ENTRY = {"name": "côté 1.5", "frame": 1, "width": 60, "height": 40, "K": K, "sensor_from_camera": QUARTER_TURN}


def read(tmp_path, *entries):
    (tmp_path / "cameras.json").write_text(json.dumps({"cameras": entries}, ensure_ascii=False), encoding="utf-8-sig")
    return read_cameras(tmp_path / "cameras.json")


def test_a_view_survives_writing_and_looks_where_the_file_says(tmp_path):
    write_cameras(tmp_path / "copy.json", read(tmp_path, ENTRY, ENTRY | {"name": "flat", "orthographic": True}))
    side, flat = read_cameras(tmp_path / "copy.json")
    assert (side.name, side.frame, side.camera.width, side.camera.height) == ("côté 1.5", 1, 60, 40)
    assert side.camera.project(np.array([0, 0.1, 2])) == pytest.approx([30, 25, 2])
    assert flat.camera.project(np.array([0, 0.1, 2])) == pytest.approx([30, 30, 2])


def test_a_view_rides_on_a_moving_sensor(tmp_path):
    class Take(SimpleNamespace):
        def __len__(self):
            return 2

    take = Take(camera=lambda frame: Camera(1, 1, np.eye(3), np.array(QUARTER_TURN, float)), path="take")
    assert read(tmp_path, ENTRY)[0].in_world(take).position == pytest.approx([0, 0, 4])
    with pytest.raises(VCapError, match="frame 2, but take has frames 0 to 1"):
        read(tmp_path, ENTRY | {"frame": 2})[0].in_world(take)


@pytest.mark.parametrize("name", ["../up", "/root", "a\\b", "C:a", "..", "", " ", "nul", "a\nb", "x" * 300])
def test_a_name_cannot_leave_the_folder(tmp_path, name):
    with pytest.raises(VCapError, match=r"cameras\[0\]\.name: .*cannot name a file"):
        read(tmp_path, ENTRY | {"name": name})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "CÔTÉ 1.5"}, "two cameras named"),
        ({"frame": -1}, r"cameras\[1\]\.frame"),
        ({"frame": 0.5}, r"cameras\[1\]\.frame"),
        ({"width": 10**6}, "width: .*8192"),
        ({"K": np.transpose(K).tolist()}, r"K: expected \[\[fx, 0, cx\]"),
        ({"sensor_from_camera": np.transpose(QUARTER_TURN).tolist()}, r"the last being \[0, 0, 0, 1\]"),
        ({"sensor_from_camera": np.diag([1, -1, 1, 1]).tolist()}, "no scale or mirror"),
    ],
)
def test_a_wrong_field_is_named(tmp_path, changes, message):
    with pytest.raises(VCapError, match=message):
        read(tmp_path, ENTRY, ENTRY | changes)
