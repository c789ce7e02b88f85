"""A small take, and the same take in each format."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vcap.engine.camera import Camera
from vcap.engine.recordings import Frame
from vcap.tests.recordings.writers import WRITERS


@pytest.fixture(scope="session")
def frames():
    """A square that moves before a slope, seen by a moving sensor. Frame i is red 20 i."""
    made, (rows, columns) = [], np.indices((48, 64))
    for index in range(12):
        square = (np.abs(columns - 20 - 2 * index) < 8) & (np.abs(rows - 24) < 8)
        color = np.dstack([np.full((48, 64), 20 * index), 3 * columns + 20, 4 * rows + 20]).astype(np.uint8)
        depth = np.where(square, 1.5, 3 + 0.004 * columns + 0.001 * index) * (rows > 1)
        pose = np.eye(4)
        pose[:3] = np.column_stack([Rotation.from_rotvec([0, 0.02 * index, 0]).as_matrix(), [0.01 * index, 0, 0]])
        camera = Camera(64, 48, np.array([[50.0, 0, 31], [0, 60, 23.5], [0, 0, 1]]), pose)
        made.append(Frame(color, depth.astype(np.float32), camera))
    return made


@pytest.fixture
def written(frames, tmp_path, tmp_path_factory):
    """Gives a format's name a copy of the small take, at a path such as people have."""

    def copy(name):
        master = tmp_path_factory.getbasetemp() / f"master-{name}"
        if name not in _SOURCES:
            master.mkdir(exist_ok=True)
            _SOURCES[name] = WRITERS[name](master, frames)
        folder = shutil.copytree(master, tmp_path / f"prise d'été 撮影 #1 100% [{name}]")
        return replace(_SOURCES[name], path=folder / _SOURCES[name].path.relative_to(master))

    return copy


_SOURCES = {}
