"""Fixtures for the whole suite."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """One cache for the run and its child processes: the sample is prepared once, and the user's cache is untouched."""
    folder = Path(os.environ.get("VCAP_TEST_CACHE") or tmp_path_factory.mktemp("cache"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VCAP_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def shared():
    """The folder of test data beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture(scope="session")
def samples():
    """The folder that holds the sample's `take` and `bank`."""
    return ROOT / "samples"


@pytest.fixture(scope="session")
def sample_capture(samples):
    from vcap.engine.capture import prepare

    return prepare(samples / "take", samples / "bank")


@pytest.fixture
def vcap(monkeypatch, capsys):
    """Run in this process; gives the exit code, the output and the errors."""
    from vcap.engine.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["vcap", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run
