"""`vcap train`: simulate captures, run them through the pipeline, and train the blender on the result."""

import tempfile
from pathlib import Path

import numpy as np

from ...models.blender import WEIGHTS_VERSION
from ..cache import entry
from ..capture import prepare
from ..detection.detect import NobodyFoundError
from ..errors import VCapError
from ..progress import Progress
from ..progress import steps as each_step
from ..synth import random_settings, synthesize
from .examples import case_examples
from .loop import train, write_weights
from .shards import write_shard
from .vgg import vgg_weights

SHARD = "shard.safetensors"


def train_blender(
    humans: Path, motions: Path, out: Path, work: Path, cases: int, steps: int, seed: int, progress: Progress
) -> None:
    """Run again with the same arguments, it carries on from what `work` holds."""
    people, clips, vgg = _files(humans, ".glb"), _files(motions, ".bvh"), vgg_weights()
    rng, shards = np.random.default_rng(seed), []
    for index in each_step(range(cases), "Preparing cases", progress):
        case = people[index % len(people)], clips[rng.integers(len(clips))], 1000 * seed + index
        shards.append(_shard(*case, work))
    shards = [shard for shard in shards if shard.exists()]
    if not shards:
        raise VCapError(f"The performer was not found in any simulated case. Check the people in {humans}.")
    checkpoint = work / f"checkpoint-{cases}-{steps}-{seed}.safetensors"
    blender = train(shards, vgg, checkpoint, steps, seed, progress)
    write_weights(out, blender.half().state_dict())


def _files(folder: Path, suffix: str) -> list[Path]:
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() == suffix and path.name[0] != ".")
    if not files:
        raise VCapError(f"There is no {suffix} file in {folder}. Choose the folder that holds them.")
    return files


def _shard(human: Path, motion: Path, seed: int, work: Path) -> Path:
    """The case's shard, which is absent if the pipeline found nobody in it."""

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            case = Path(scratch) / "case"
            synthesize(human, motion, case, random_settings(seed))
            try:
                capture = prepare(case / "take", case / "bank", Path(scratch) / "cache")
            except NobodyFoundError:
                return
            write_shard(folder / SHARD, case_examples(case, capture))
            del capture  # it maps a file in the scratch folder

    return entry(work, "shards", [str(human), str(motion), str(seed), WEIGHTS_VERSION], build) / SHARD
