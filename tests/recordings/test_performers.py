"""The sample's performer in recordings that are sideways, in the wrong unit, or described by options."""

import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from vcap.engine.camera import Camera
from vcap.engine.cli import app
from vcap.engine.errors import VCapError
from vcap.engine.methods import PREPARE
from vcap.engine.recordings import Frame, Source, open_recording
from vcap.engine.shots import check_destination
from vcap.engine.survey import survey
from vcap.tests.recordings import writers


@pytest.fixture(scope="module")
def glimpses(samples):
    take = open_recording(samples / "take")
    return [take.frame(index) for index in (0, 12, 24, 36)]


def turned(frame):
    """As a sensor that is rolled by a quarter turn sees it."""
    camera, (fx, fy, cx, cy) = frame.camera, writers.lens_of(frame.camera)
    K = np.array([[fy, 0, cy], [0, fx, camera.width - 1 - cx], [0, 0, 1]])
    return Frame(np.rot90(frame.color), np.rot90(frame.depth), Camera(camera.height, camera.width, K))


def test_the_performer_stands_alike_on_the_stage_however_the_sensor_is_mounted(glimpses, tmp_path):
    bounds = []
    for turns in range(4):
        found = survey(writers.open3d(tmp_path / str(turns), glimpses))
        points = found.preview.vertices @ found.stage_from_world[:3, :3].T + found.stage_from_world[:3, 3]
        bounds.append(np.percentile(points, [2, 98], axis=0))
        glimpses = list(map(turned, glimpses))
    assert 1.4 < bounds[0][1, 2] < 1.9
    assert np.abs(np.array(bounds) - bounds[0]).max() < 0.06


@pytest.mark.parametrize(("unit", "height"), [(0.0025, r"1\d"), (0.000025, r"0\.1\d")])
def test_a_wrong_depth_unit_is_named_by_the_height_that_it_gives(glimpses, tmp_path, unit, height):
    with pytest.raises(VCapError, match=f"would be about {height} m tall, so the depth unit is wrong.*--depth-unit"):
        survey(replace(writers.loose(tmp_path, glimpses), depth_unit=unit))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_options_describe_loose_images(written):
    path = written("loose").path
    options = "--lens", "50,60,31,23.5", "--depth-unit", "0.00025", "--fps", "10", "--range", "2:7"
    facts = json.loads(run("info", path, "--json", *options).stdout)
    assert [facts[key] for key in ("frames", "seconds", "focal", "centre")] == [5, 0.5, [50, 60], [31, 23.5]]
    assert facts["median_depth"] == pytest.approx(3.1, abs=0.05)
    assert "depth unit may be wrong" in run("info", path, "--fov", "60", "--depth-unit", "cm").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--lens", "500,500"], "A lens cannot be"),
        (["--lens", "nan"], "focal length"),
        (["--lens", "500", "--fov", "60"], "not as both"),
        (["--depth-unit", "1000"], "metres per stored value"),
        (["--depth-unit", "inches"], "A depth unit cannot be"),
        (["--range", "-1"], "A range cannot be"),
        (["--bank-fov", "60"], "needs a bank"),
    ],
)
def test_a_wrong_option_is_named(samples, tmp_path, options, message):
    with pytest.raises(VCapError, match=message):
        run("render", samples / "take", "--orbit", "-o", tmp_path, *options)


def test_a_bank_may_be_a_range_of_the_takes_recording_or_come_from_another_sensor(written, tmp_path, monkeypatch):
    def prepare(take, bank, *_, **__):
        raise LookupError(take, bank)

    monkeypatch.setitem(PREPARE, "surface", prepare)
    take, other = written("loose").path, written("kinect").path
    for options, bank in [
        (["--bank-range", ":4"], Source(take, 0, 4, field_of_view=60)),
        (["--bank", other], Source(other, field_of_view=60)),
    ]:
        with pytest.raises(LookupError) as asked:
            run("render", take, "--range", "4:", "--fov", "60", "--orbit", "-o", tmp_path / "out", *options)
        assert asked.value.args == (Source(take, 4, field_of_view=60), bank)


def test_renders_are_not_written_among_loose_frames(written):
    source = written("loose")
    with pytest.raises(VCapError, match="keeps its frames"):
        check_destination(source.path, [open_recording(replace(source, start=1))])
