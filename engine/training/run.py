"""`vcap train`: run recordings through the real pipeline, and train a method's networks on the result.

Run again with the same arguments, each function carries on from what `work` holds.
"""

import hashlib
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from ...models.blender import WEIGHTS_VERSION
from ..cache import entry
from ..capture import find_performer, prepare
from ..detection.detect import NobodyFoundError
from ..errors import VCapError
from ..progress import Progress, silent, steps
from ..recordings import Source
from ..weights import SHIPPED, load_network, weights_digest, write_weights
from .cases import Case, held_out
from .cluster import Cluster
from .config import Config
from .examples import case_examples
from .loop import train
from .paper_lesson import PaperLesson
from .paper_shards import write_paper_shard
from .shards import write_shard
from .surface_lesson import SurfaceLesson
from .tuning import bank_examples
from .vgg import vgg_weights

SHARD, CHECK = "shard.safetensors", "check.safetensors"
SHARD_VERSIONS = {"surface": WEIGHTS_VERSION, "paper": "paper 1"}
CHECKED = 8  # one in this many of a bank's views is for validation


@dataclass(frozen=True)
class Data:
    key: str  # differs when the training shards do
    training: list[Path]
    validation: list[Path]


@dataclass(frozen=True)
class Trained:
    folder: Path  # of the checkpoint and TensorBoard's curves
    scores: dict[str, float]  # each stage's PSNR on the validation crops
    note: str = ""


def train_on_cases(
    cases: list[Case], config: Config, out: Path, work: Path, progress: Progress = silent, start: Path | None = None
) -> Trained:
    """`start` is weights to begin from, which bring their own design."""
    cluster, people = Cluster.from_environment(), held_out(cases, config)
    config, vgg = _for_weights(config, start), vgg_weights()
    # Each process begins with different cases, so those that share `work` share the preparation.
    order = sorted(range(len(cases)), key=lambda index: (index - cluster.rank) % cluster.size)
    made = {index: _shard(cases[index], config.method, work) for index in steps(order, "Preparing cases", progress)}
    usable = {made[index] / SHARD: case for index, case in enumerate(cases) if (made[index] / SHARD).exists()}
    training = [shard for shard, case in usable.items() if case.person not in people]
    validation = [shard for shard, case in usable.items() if case.person in people]
    if not training:
        raise VCapError("The performer was not found in any case to train on. Check the data with `vcap render`.")
    note = (
        f"Held out: {', '.join(sorted(people))}." if validation else "Nobody is held out: scores are on training data."
    )
    if lost := sum(not (folder / SHARD).exists() for folder in made.values()):
        note += f" Nobody was found in {lost} of the {len(cases)} cases."
    data = Data(repr([shard.parent.name for shard in training]), training, validation or training)
    return replace(_train(data, vgg, config, out, work, progress, start), note=note)


def tune_on_bank(
    bank: Path | Source, config: Config, out: Path, work: Path, progress: Progress = silent, start: Path | None = None
) -> Trained:
    """Fine-tune the default method's blender, from the shipped weights unless `start` names others."""
    config, vgg = _for_weights(config, start), vgg_weights()
    capture = prepare(bank, None, None, progress, weights=start)

    def build(folder: Path) -> None:
        progress("Preparing views", 0, 0)
        pairs = bank_examples(capture, np.random.default_rng(config.seed))
        write_shard(folder / SHARD, [pair for index, pair in enumerate(pairs) if index % CHECKED])
        write_shard(folder / CHECK, pairs[::CHECKED])

    folder = entry(work, "shards", [capture.key, str(config.seed), WEIGHTS_VERSION], build)
    data = Data(folder.name, [folder / SHARD], [folder / CHECK])
    return _train(data, vgg, config, out, work, progress, start or SHIPPED["surface"])


def _for_weights(config: Config, start: Path | None) -> Config:
    design = getattr(load_network(config.method, start), "design", None) if start else None
    return config.model_copy(update={"design": design}) if design else config


def _train(
    data: Data, vgg: Path, config: Config, out: Path, work: Path, progress: Progress, start: Path | None
) -> Trained:
    cluster = Cluster.from_environment()
    torch.manual_seed(config.seed)
    kind = PaperLesson if config.method == "paper" else SurfaceLesson
    lesson = kind(data.training, data.validation, vgg, config, cluster.device)
    inputs = config.digest() + data.key
    if start:
        lesson.network.load_state_dict(load_network(config.method, start).state_dict())
        inputs += weights_digest(config.method, start)
    folder = work / "runs" / f"{config.method}-{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
    with cluster.joined():
        scores = train(lesson, config, folder, cluster, progress)
    if cluster.leads:
        write_weights(out, lesson.network)
    return Trained(folder, scores)


def _shard(case: Case, method: str, work: Path) -> Path:
    """The entry for the case's shard, which is absent if the pipeline found nobody in it."""

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            made, cache = case.folder(Path(scratch)), Path(scratch) / "cache"
            try:
                if method == "paper":
                    take, bank = find_performer(made / "take", made / "bank", cache)
                    write_paper_shard(folder / SHARD, made, take, bank or take)
                else:
                    write_shard(folder / SHARD, case_examples(made, prepare(made / "take", made / "bank", cache)))
            except NobodyFoundError:
                return

    return entry(work, "shards", [*case.key, SHARD_VERSIONS[method]], build)
