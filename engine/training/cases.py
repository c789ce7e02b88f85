"""The cases to train on, simulated or the user's own, and which people are held out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..camera_file import read_cameras
from ..contents import files_key, recording_key
from ..errors import VCapError
from ..evaluation.case import true_view
from ..recordings import open_recording
from ..synth import Settings, random_settings, synthesize
from .config import Config


@dataclass(frozen=True)
class Case:
    person: str
    key: list[str]  # differs when its contents do
    folder: Callable[[Path], Path]  # gives it in the yardstick's layout, using this scratch folder if it must be made


def simulated_cases(humans: Path, motions: Path, config: Config, work: Path) -> list[Case]:
    """The people in turn, each in a random motion."""

    def film(human: Path, motion: Path, settings: Settings, scratch: Path) -> Path:
        synthesize(human, motion, scratch / "case", settings)
        return scratch / "case"

    people, clips, cases = _files(humans, ".glb"), _files(motions, ".bvh"), []
    rng = np.random.default_rng(config.seed)
    for index in range(config.cases):
        human, motion = people[index % len(people)], clips[rng.integers(len(clips))]
        settings = random_settings(1000 * config.seed + index)
        if config.method == "paper":  # it tracks nothing, so it has more use for views than for frames
            bank_frames = min(settings.bank_frames, 24)
            settings = replace(settings, frames=6, fps=7.0, views=24, paired=False, bank_frames=bank_frames)
        key = [files_key([human, motion], work), repr(settings)]
        cases.append(Case(human.stem, key, partial(film, human, motion, settings)))
    return cases


def _files(folder: Path, suffix: str) -> list[Path]:
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() == suffix and path.name[0] != ".")
    if not files:
        raise VCapError(f"There is no {suffix} file in {folder}. Choose the folder that holds them.")
    return files


def captured_cases(root: Path, work: Path) -> list[Case]:
    """Every folder under `root` with a cameras.json. Its person is named by the first folder on the way to it."""

    def checked(folder: Path, scratch: Path) -> Path:
        views = read_cameras(folder / "cameras.json")
        if all(true_view(folder, view)[..., 3].min() == 255 for view in views):
            raise VCapError(f"The true views in {folder} have no alpha. Save them with the performer's matte as alpha.")
        return folder

    cases = []
    for folder in sorted(path.parent for path in root.rglob("cameras.json")):
        names = folder.relative_to(root).parts
        if not any(name.startswith(".") for name in names):
            truths = [folder / "truth" / f"{view.name}.png" for view in read_cameras(folder / "cameras.json")]
            key = [recording_key(open_recording(folder / name), work) for name in ("take", "bank")]
            key.append(files_key([folder / "cameras.json", *truths], work))
            cases.append(Case(names[0] if names else root.resolve().name, key, partial(checked, folder)))
    if not cases:
        raise VCapError(
            f"There is no capture in {root}: no folder with take, bank, cameras.json and truth. "
            "To train on rigged people instead, also give a folder of motions."
        )
    return cases


def held_out(cases: list[Case], config: Config) -> set[str]:
    """The people who are validated on, and never trained on."""
    people = sorted({case.person for case in cases})
    if not isinstance(config.held_out, list):
        count = min(int(np.ceil(config.held_out * len(people) - 1e-9)), len(people) - 1)
        return set(np.random.default_rng(config.seed).permutation(people)[:count].tolist())
    if unknown := sorted(set(config.held_out) - set(people)):
        raise VCapError(f"held_out names {unknown[0]}, who is not in the data. Choose from {', '.join(people)}.")
    if set(config.held_out) == set(people):
        raise VCapError("held_out names everybody in the data. Leave somebody to train on.")
    return set(config.held_out)
