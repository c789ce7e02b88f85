"""Carrying the pose models to a machine that has no network."""

import shutil
from pathlib import Path

from .detection.pose_models import SHA256, own_folder, pose_model_folder
from .files import atomic


def save_models(folder: Path) -> None:
    _copy(pose_model_folder(), folder)


def install_models(folder: Path) -> None:
    """They are checked when they are used."""
    _copy(folder, own_folder())


def _copy(source: Path, target: Path) -> None:
    for name in SHA256:
        with atomic(target / name) as scratch:
            shutil.copyfile(source / name, scratch)
