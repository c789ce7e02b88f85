"""The worker's side of the pipes."""

import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from vcap.engine import messages
from vcap.engine.camera import Camera
from vcap.engine.launch import ROOT, launch_arguments, launch_environment


@pytest.fixture
def start(tmp_path):
    started = []

    def start(script=None):
        arguments = launch_arguments("engine.worker", tmp_path)
        command = [sys.executable, script or arguments[0], *arguments[1:]]
        started.append(subprocess.Popen(command, stdin=-1, stdout=-1, env=launch_environment(), cwd=tmp_path))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def empty(paths, width, height):
    return messages.RenderRequest([], [messages.Picture(path, []) for path in paths], width, height)


def ask(process, request, folder):
    """The messages up to and including the first that is not a step."""
    process.stdin.write(messages.encode(request, folder))
    process.stdin.flush()
    while isinstance(reply := messages.decode(process.stdout.readline(), folder), messages.Step):
        yield reply
    yield reply


def test_messages_survive_the_trip_and_leave_no_files(tmp_path):
    camera = Camera(np.int64(4), 3, np.diag([0.1, 0.2, 1]), orthographic=True, near=0.5)
    surface = messages.Surface(
        np.arange(300, dtype=np.float32).reshape(-1, 3), np.zeros((0, 3), int), np.uint8([[1, 2, 3]])
    )
    line = messages.encode(messages.Surveyed(Path('é "a"\nb'), np.eye(4), np.zeros(1), [camera], surface), tmp_path)
    assert line.count(b"\n") == 1 and len(line) < 2000
    back = messages.decode(line, tmp_path)
    assert (back.take, back.sensors[0].width, back.sensors[0].orthographic) == (Path('é "a"\nb'), 4, True)
    np.testing.assert_array_equal(back.sensors[0].K, camera.K)
    for name in ("vertices", "faces", "colors"):
        np.testing.assert_array_equal(getattr(back.preview, name), getattr(surface, name), strict=True)
    assert list(tmp_path.iterdir()) == []


def test_a_failure_is_a_message_and_the_worker_carries_on(start, tmp_path):
    worker = start()
    *_, failure = ask(worker, messages.SurveyRequest(tmp_path / "nowhere"), tmp_path)
    assert "nowhere does not exist" in failure.message
    *steps, reply = ask(worker, empty([tmp_path / "a.png"], 4, 3), tmp_path)
    assert ([step.done for step in steps], reply) == ([0, 1], messages.Written([]))
    np.testing.assert_array_equal(cv2.imread(str(tmp_path / "a.png"), cv2.IMREAD_UNCHANGED), np.zeros((3, 4, 4)))


def test_the_end_of_input_stops_a_job_and_leaves_only_whole_files(start, tmp_path):
    worker, paths = start(), [tmp_path / "out" / f"{index}.png" for index in range(5000)]
    next(step for step in ask(worker, empty(paths, 2000, 2000), tmp_path) if step.done == 2)
    worker.communicate()
    written = set((tmp_path / "out").glob("*.png"))
    assert worker.returncode == 0 and set(paths[:2]) <= written < set(paths)
    assert all(cv2.imread(str(path)).shape == (2000, 2000, 3) for path in written)


def test_it_runs_its_own_copy_and_nothing_that_prints_spoils_a_reply(start, tmp_path, monkeypatch):
    copy = tmp_path / "my add-on 1.0"
    shutil.copytree(ROOT / "engine", copy / "engine")
    shutil.copy(ROOT / "__init__.py", copy)
    (copy / "engine" / "survey.py").write_text(
        "import os\nfrom .errors import VCapError\n"
        "def survey(*_):\n    print('noise', flush=True)\n    os.write(1, b'noise')\n    raise VCapError('the copy')\n"
    )
    (tmp_path / "numpy.py").write_text("raise SystemExit('not the real NumPy')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    worker = start(copy / "engine" / "launch.py")
    assert list(ask(worker, messages.SurveyRequest(tmp_path), tmp_path)) == [messages.Failure("the copy")]
