"""`vcap train`: simulate captures, run them through the pipeline, and train the blender on the result."""

import tempfile
from pathlib import Path

import numpy as np

from ..cache import entry
from ..capture import prepare
from ..detection.detect import NobodyFoundError
from ..errors import VCapError
from ..progress import Progress
from ..progress import steps as each_step
from ..synth import random_settings, synthesize
from .examples import case_examples
from .loop import train, write_weights
from .losses import VGG_REPOSITORY
from .shards import write_shard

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


def vgg_weights() -> Path:
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(VGG_REPOSITORY, "model.safetensors"))
    except (ImportError, OSError) as error:
        raise VCapError(
            f"Cannot get {VGG_REPOSITORY}, which the perceptual loss needs ({error}). "
            "Install VCap's `train` extra, and go online once."
        ) from error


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

    return entry(work, "shards", [str(human), str(motion), str(seed)], build) / SHARD
