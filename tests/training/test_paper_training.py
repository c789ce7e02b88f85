"""The paper's losses and sampling, and what `vcap train` does for both methods."""

import math
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from vcap.engine.errors import VCapError
from vcap.engine.paper.selector import select
from vcap.engine.training import paper_lesson, paper_shards, run
from vcap.engine.training.cases import Case, captured_cases, held_out, simulated_cases
from vcap.engine.training.cluster import Cluster
from vcap.engine.training.config import RECIPES, read_config
from vcap.engine.training.losses import Perceptual
from vcap.engine.training.optimizer import Optimizer
from vcap.engine.weights import load_generator
from vcap.models.paper import Design, Warp

CPU = torch.device("cpu")
TINY = """method = "paper"
steps = 6
batch = 1
crop = 32
precision = "float32"
perceptual_every = 2
checkpoint_every = 3
[design]
width = 0.1
mask_size = 32
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Shared, so that the sample's shard is made once."""
    work = tmp_path_factory.mktemp("work")
    (work / "tiny.toml").write_text(TINY)
    return work


@pytest.fixture
def shard(samples, work, sample_capture, monkeypatch):
    monkeypatch.setattr(run, "find_performer", lambda *_: (sample_capture.footage, sample_capture.bank))
    return run._shard(captured_cases(samples, work)[0], "paper", work) / run.SHARD


@pytest.fixture
def train(samples, work, shard, tmp_path):
    def go(progress=lambda *_: None, **changes):
        config, out = read_config(work / "tiny.toml", **changes), tmp_path / "weights.safetensors"
        return run.train_on_cases(captured_cases(samples, work), config, out, work, progress), load_file(out)

    return go


def test_the_mask_losses_are_mean_absolute_errors(shard, work):
    inputs, _ = paper_shards.PaperCrops([shard], read_config(work / "tiny.toml"), CPU).batch(
        1, 32, np.random.default_rng(0)
    )
    inputs, true = replace(inputs, calibration=torch.ones(1, 4, 32, 32)), torch.ones(1, 4, 32, 32)
    warp = Warp(0.9 * true, 0.7 * true[:, 3:], torch.full((1, 11, 32, 32), 0.2))
    assert paper_lesson.mask_losses(warp, inputs, true) == pytest.approx(
        {"warp_bg": 0.2, "warp_fg": 0.3, "warp_fgref": 0.1}
    )


def test_the_warps_reconstruction_loss_leaves_out_conv1(vgg):
    torch.manual_seed(0)
    perceptual, (drawn, true) = Perceptual(vgg, 5), torch.rand(2, 1, 3, 32, 32)
    blocks = [float((a - b).norm()) / a.numel() ** 0.5 for a, b in zip(*map(perceptual.features, (drawn, true)))]
    terms = paper_lesson.reconstruction_losses({"warp": drawn, "blend": drawn}, true, perceptual)
    assert terms == pytest.approx({"warp_rec": sum(blocks[1:]) / 4, "blend_rec": sum(blocks) / 5}, rel=1e-3)


def test_the_gan_losses_are_the_logarithms_of_the_discriminators_answers():
    drawn, true = torch.logit(torch.tensor([[0.25], [0.9]]))
    generator, critic = paper_lesson.gan_losses(lambda logits: logits, drawn, true)
    assert (generator, critic) == pytest.approx((-math.log(0.25), -math.log(0.9) - math.log(0.75)))


def test_each_example_has_ten_random_calibration_frames_and_a_random_crop(shard, work, monkeypatch):
    pools, pixels = [], []
    monkeypatch.setattr(paper_shards, "select", lambda bank, target: pools.append(bank.pixels) or select(bank, target))
    crop = paper_shards.cropped
    monkeypatch.setattr(paper_shards, "cropped", lambda *given: pixels.append(1 / given[2]) or crop(*given))
    paper_shards.PaperCrops([shard], read_config(work / "tiny.toml"), CPU).batch(40, 32, np.random.default_rng(0))
    assert {len(np.unique(pool, axis=0)) for pool in pools} == {10} and len(np.unique(pools, axis=0)) == 40
    assert 0.85 <= min(pixels) < 0.87 and 0.98 < max(pixels) <= 1


def test_some_crops_are_empty_so_that_the_background_is_learnt(shard, work):
    crops = paper_shards.PaperCrops([shard], read_config(work / "tiny.toml"), CPU)
    assert 0.05 < (crops.batch(60, 32, np.random.default_rng(0))[1][:, 3].amax(dim=(1, 2)) == 0).float().mean() < 0.5


def test_the_published_recipe_is_adam_with_l2_regularisation():
    config, layer = read_config(RECIPES / "paper-published.toml"), torch.nn.Linear(1, 1)
    assert (config.design, config.learning_rate, config.discriminator_rate, config.l2) == (Design(), 1e-5, 1e-6, 1e-5)
    torch.nn.init.ones_(layer.weight)
    optimizer = Optimizer(layer, config, config.learning_rate, Cluster(0, 1, CPU))
    optimizer.find_gradients(0 * layer(torch.ones(1)).sum())
    optimizer.step(0)
    assert layer.weight.item() == pytest.approx(1 - 1e-5, abs=2e-7)  # Adam's first step is the rate


def test_training_improves_the_picture_and_draws_its_curves(train):
    trained, _ = train(steps=80, batch=2, warm_up=5, validate_every=2 * 20, checkpoint_every=99, perceptual_every=8)
    board = EventAccumulator(str(trained.folder)).Reload()
    losses = {*read_config(method="paper").losses, "network", "critics"}
    assert {tag[5:] for tag in board.Tags()["scalars"] if tag.startswith("loss/")} == losses
    first, last = (point.value for point in board.Scalars("loss/blend_alpha"))
    assert last < first < 0.45
    assert [picture.step for picture in board.Images("cloud, warp, output, truth")] == [40, 80]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_an_interrupted_run_resumes_to_the_same_weights(train, precision):
    def interrupt(stage, done, total):
        if stage == "Training" and done == 5:
            raise KeyboardInterrupt

    trained, whole = train(precision=precision)
    (trained.folder / "checkpoint.safetensors").unlink()
    with pytest.raises(KeyboardInterrupt):
        train(interrupt, precision=precision)
    done = []
    _, resumed = train(lambda stage, step, _: stage == "Training" and done.append(step), precision=precision)
    assert done == [3, 4, 5, 6]
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert not torch.equal(
        train(precision=precision, seed=1)[1]["blender.unet.head.bias"], whole["blender.unet.head.bias"]
    )


WORKER = """
import os, sys, torch
from vcap.engine.cli import main
from vcap.engine.training import paper_lesson, run
paper_lesson.EXAMINED, train = 1, run.train
def keep(lesson, *rest):
    scores = train(lesson, *rest)
    run.write_weights(run.Path(sys.argv[-1]).with_name(os.environ["RANK"]), lesson.network)
    return scores
run.train = keep
main()
"""


def test_two_processes_under_torchrun_train_one_network(samples, work, train, hub, tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)
    launcher = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"
    options = "--config", work / "tiny.toml", "--seed", "7", "--work", work, "-o", tmp_path / "two"
    command = *launcher, "--local-addr=127.0.0.1", tmp_path / "worker.py", "train", samples, *options
    offline = os.environ | {"HF_HUB_CACHE": str(hub), "HF_HUB_OFFLINE": "1"}
    result = subprocess.run(command, env=offline, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Wrote") == 1
    together = load_file(tmp_path / "two")
    for rank in "01":
        torch.testing.assert_close(load_file(tmp_path / rank), together, rtol=0, atol=0)
    (run.Path(result.stdout.split("Curves: ")[1].splitlines()[0]) / "checkpoint.safetensors").unlink()
    assert not torch.equal(train(seed=7)[1]["blender.unet.head.weight"], together["blender.unet.head.weight"])
    assert load_generator(tmp_path / "two").design == Design(0.1, 32, part_prior=True)


def test_people_are_held_out_whole(shard, work, samples, tmp_path, monkeypatch):
    cases = [Case(person, [person, take], None) for person in ("ann", "bo", "cy") for take in "12"]
    assert [len(held_out(cases, read_config(held_out=share))) for share in (0.0, 0.1, 0.5, 0.9)] == [0, 1, 2, 2]
    for case in cases:
        (folder := tmp_path / "".join(case.key)).mkdir()
        (folder / run.SHARD).touch()
    monkeypatch.setattr(run, "_shard", lambda case, *_: tmp_path / "".join(case.key))
    monkeypatch.setattr(run, "_train", lambda data, *_: run.Trained(work, vars(data)))
    split = run.train_on_cases(cases, read_config(held_out=["bo"]), tmp_path / "out", work).scores
    assert [path.parent.name for path in split["training"]] == ["ann1", "ann2", "cy1", "cy2"]
    assert [path.parent.name for path in split["validation"]] == ["bo1", "bo2"]
    with pytest.raises(VCapError, match="di, who is not in the data"):
        held_out(cases, read_config(held_out=["di"]))


def test_a_capture_belongs_to_the_person_whose_folder_holds_it(samples, tmp_path):
    for name in ("Zoë/walk", "Zoë/day 2/run", "bo", ".trash/old"):
        (tmp_path / "data" / name).mkdir(parents=True)
        for part in ("take", "bank", "truth", "cameras.json"):
            (tmp_path / "data" / name / part).symlink_to(samples / part)
    assert sorted(case.person for case in captured_cases(tmp_path / "data", tmp_path)) == ["Zoë", "Zoë", "bo"]


def test_rigged_people_are_filmed_into_shards(shared, tmp_path):
    config = read_config(method="paper", cases=13)
    case = simulated_cases(shared / "data/humans/train", shared / "data/bvh/train", config, tmp_path)[12]
    shard = load_file(run._shard(case, "paper", tmp_path) / run.SHARD)
    assert case.person == "Hispanic_M_1_Casual" and shard["view/confidence"].min() < -0.8


@pytest.mark.parametrize(
    "text, message",
    [
        ("steps = 0", "steps: Input should be greater"),
        ("step = 10", "step: Extra inputs"),
        ("crop = 100", "multiple of 32"),
        ("steps = ", "not valid TOML"),
        ('method = "nerf"', "no method called nerf"),
        ("[losses]\nwarp_fg = 1", r"\[losses\] has no warp_fg"),
        ('method = "paper"\n[design]\nwidht = 1', "widht"),
        ('method = "paper"\n[design]\nwidth = 0', "width must be above 0"),
    ],
)
def test_a_wrong_config_names_its_fault(tmp_path, text, message):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(VCapError, match=message):
        read_config(tmp_path / "config.toml")


def test_a_config_changes_the_recipe_and_options_change_the_config(tmp_path):
    (tmp_path / "config.toml").write_bytes(b"\xef\xbb\xbfsteps = 5\r\nseed = 2\r\n[losses]\r\nl1 = 3\r\n")
    config = read_config(tmp_path / "config.toml", steps=9, seed=None)
    assert (config.steps, config.seed, config.losses["l1"], config.losses["squared"]) == (9, 2, 3, 12)


def test_wrong_commands_are_refused(vcap, samples, tmp_path):
    ends = "-o", tmp_path / "out.safetensors", "--work", tmp_path / "work"
    for given, message in [
        ((), "Give either"),
        ((tmp_path,), "There is no capture"),
        ((tmp_path, tmp_path), "no .glb file"),
        (("--bank", samples / "bank", "--method", "paper"), "Only the surface method"),
        ((samples, "--weights", ends[1]), "must not be lost"),
    ]:
        code, _, errors = vcap("train", *given, *ends)
        assert code == 1 and message in errors
