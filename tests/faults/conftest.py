"""The least input that goes through every stage."""

import shutil

import pytest


@pytest.fixture(scope="session")
def tiny(samples, tmp_path_factory):
    """A folder with a take of six frames and a bank of four."""
    folder = tmp_path_factory.mktemp("tiny")
    for name, frames in (("take", range(6)), ("bank", range(0, 36, 9))):
        for kind, suffix in (("color", "jpg"), ("depth", "png")):
            (folder / name / kind).mkdir(parents=True)
            for frame in frames:
                shutil.copy(samples / name / kind / f"{frame:06}.{suffix}", folder / name / kind)
        shutil.copy(samples / name / "intrinsic.json", folder / name)
    return folder


@pytest.fixture(scope="session")
def tiny_cache(tiny, tmp_path_factory):
    """A cache that holds it, to copy."""
    from vcap.engine.capture import prepare

    prepare(tiny / "take", tiny / "bank", folder := tmp_path_factory.mktemp("tiny-cache"))
    return folder
