"""The walker, as fixtures."""

import pytest

from vcap.engine.motion.bvh import write_bvh
from vcap.engine.shape.model_file import BUILT_IN, load_model, save_model
from vcap.tests import walker


@pytest.fixture(scope="session")
def walk():
    return walker.walk()


@pytest.fixture(scope="session")
def walk_file(walk, tmp_path_factory):
    write_bvh(path := tmp_path_factory.mktemp("motions") / "walk.bvh", walk)
    return path


@pytest.fixture(scope="session")
def body():
    return load_model(BUILT_IN)


@pytest.fixture(scope="session")
def filmed(body, walk):
    return walker.film(body, walk)


@pytest.fixture(scope="session")
def model(filmed):
    return walker.learn(*filmed)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    save_model(path := tmp_path_factory.mktemp("models") / "walker.shape", model)
    return path
