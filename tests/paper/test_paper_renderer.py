"""`--method paper` with the shipped weights, on the sample, and files of weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from vcap.engine import capture as default_method
from vcap.engine.camera_file import read_cameras
from vcap.engine.choices import Choices
from vcap.engine.errors import VCapError
from vcap.engine.evaluation.case import flattened, subject_box
from vcap.engine.evaluation.metrics import psnr
from vcap.engine.evaluation.stages import evaluate
from vcap.engine.orbit import orbit_cameras
from vcap.engine.paper.capture import PaperCapture, prepare_paper
from vcap.engine.weights import SHIPPED, load_generator, weights_digest, write_weights
from vcap.models.paper import Design, Generator


@pytest.fixture(scope="module")
def paper(samples):
    return prepare_paper(samples / "take", samples / "bank")


@pytest.fixture(scope="module")
def behind(samples, paper):
    view = next(view for view in read_cameras(samples / "cameras.json") if view.name == "around_01")
    return view.frame, view.in_world(paper.take)


def test_the_output_beats_each_earlier_stage(samples):
    scores = {name: row["psnr"] for name, row in evaluate([samples], None, method="paper").scores.items()}
    assert list(scores) == ["cloud", "calibration", "warp", "output"]
    assert scores["output"] > max(scores["cloud"] + 2, scores["calibration"], scores["warp"])


def test_the_sensors_own_view_keeps_the_live_detail(paper):
    drawn, filmed = paper.render(20, paper.take.camera(20)), paper.take.frame(20).color
    solid = drawn[..., 3] > 250
    assert solid.sum() > 0.85 * paper.footage.detections[20].matte.mask.sum()
    assert psnr(drawn[solid, :3] / 255, filmed[solid] / 255) > 28


def test_the_command_fits_and_tracks_nothing(vcap, samples, paper, behind, tmp_path, monkeypatch):
    monkeypatch.delattr(default_method, "fit_bank")
    sources = samples / "take", "--bank", samples / "bank", "--method", "paper", "-o", tmp_path
    assert vcap("render", *sources, "--cameras", samples / "cameras.json")[0] == 0
    assert np.abs(np.array(Image.open(tmp_path / "around_01.png"), int) - paper.render(*behind)).max() <= 2


def test_an_orbit_keeps_the_performer_in_a_clear_frame(paper):
    alpha = paper.render(*orbit_cameras(paper, (200, 200), range(1))[30])[..., 3]
    assert alpha.mean() > 15 and not alpha[:, :30].any() and not alpha[:, -30:].any() and not alpha[0].any()


def test_a_mirrored_and_scaled_performer_is_the_same_picture_mirrored(paper, behind):
    frame, camera = behind
    lens = camera.K.copy()
    lens[0, 2] = camera.width - 1 - lens[0, 2]
    mirrored = replace(camera, K=lens, world_from_camera=camera.world_from_camera @ np.diag([-2, 2, 2, 1]))
    plain, other = paper.render(frame, camera), paper.render(frame, mirrored)[:, ::-1]
    assert psnr(flattened(other[subject_box(plain)]), flattened(plain[subject_box(plain)])) > 40


def test_odd_cameras_give_pictures(paper, behind):
    frame, camera = behind
    inside, away = camera.world_from_camera.copy(), camera.world_from_camera @ np.diag([-1, 1, -1, 1])
    inside[:3, 3] = paper.cloud(frame).keypoints[5]
    flat = replace(camera, K=np.array([[100, 0, 150], [0, 100, 150], [0, 0, 1]]), orthographic=True)
    assert 0.3 < paper.render(frame, flat)[..., 3].sum() / 255 / 100**2 < 0.9  # square metres
    assert paper.render(frame, replace(camera, world_from_camera=inside)).shape == (camera.height, camera.width, 4)
    assert not paper.render(frame, replace(camera, world_from_camera=away)).any()


def test_a_take_that_is_its_own_bank_says_what_it_lacks(paper):
    assert paper.notes == []
    assert "never shows the performer's" in PaperCapture(paper.footage, None).notes[0]


def test_skipped_views_are_not_selected(samples, paper, behind):
    fronts = prepare_paper(samples / "take", samples / "bank", bank_choices=Choices(skipped=range(2, 35)))
    assert "back" in fronts.notes[0] and fronts.key != paper.key
    with pytest.raises(VCapError, match="switched off"):
        PaperCapture(paper.footage, paper.bank, skipped=range(36))


def test_weights_keep_their_design_and_are_named_by_their_contents(tmp_path):
    torch.manual_seed(0)
    design, paths = Design(0.1, 32, calibration=False), [tmp_path / "a", tmp_path / "é b"]
    write_weights(paths[0], Generator(design))
    write_weights(paths[1], load_generator(paths[0]))
    assert load_generator(paths[1]).design == design
    assert weights_digest("paper", paths[0]) == weights_digest("paper", paths[1]) != weights_digest("paper", None)


@pytest.mark.parametrize(
    "about, message",
    [
        (None, "does not hold weights"),
        ({"version": "2"}, "for the surface method, not the paper one"),
        ({"version": "9", "method": "paper"}, "version 9"),
        ({"version": "1", "method": "paper", "design": '{"width": 1e9}'}, "does not hold weights"),
        ({"version": "1", "method": "paper", "design": "{}"}, "does not hold weights"),
    ],
)
def test_the_wrong_weights_are_refused(tmp_path, about, message):
    save_file(load_file(SHIPPED["paper"]), tmp_path / "weights", about)
    with pytest.raises(VCapError, match=message):
        load_generator(tmp_path / "weights")


@pytest.mark.parametrize("method", ["surface", "paper"])
def test_a_file_that_is_not_weights_is_refused_before_any_work(vcap, samples, tmp_path, method):
    torch.save({"weight": torch.ones(1)}, tmp_path / "pickled.pt")
    for name, message in ("pickled.pt", "does not hold weights"), ("absent", "Cannot read"), ("", "Cannot read"):
        options = "--method", method, "--weights", tmp_path / name, "--cache", tmp_path / "cache"
        code, _, errors = vcap("render", samples / "take", "--orbit", "-o", tmp_path / "out", *options)
        assert code == 1 and message in errors and not (tmp_path / "cache/found").exists()
