"""Fifty kills, of the worker and of Blender, while they prepare, bake and render.

Each comes a seeded moment after a seeded step of the job, so that it falls inside the work on a machine of any speed.
Nothing here depends on where exactly: a job that ends first is checked, undone and started again.
"""

import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from vcap.engine import bake_folder, messages
from vcap.engine.capture import prepare
from vcap.engine.launch import bpy_python
from vcap.engine.orbit import orbit_cameras
from vcap.tests.faults import victims

WORKER_KILLS = {"preparing": 14, "baking": 15, "rendering": 15}
BLENDER_KILLS = {"preparing": 2, "baking": 2, "rendering": 2}
LATEST = 0.06  # seconds after the step
PATIENCE = 300  # seconds for a worker to end, where it takes two at most


def files(folder):
    """Their contents by their names, less locks and whatever is in a scratch folder."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: (folder / path).read_bytes() for path in paths if not any(part[0] == "." for part in path.parts)}


def assert_all_whole(folder, unbroken):
    """Whatever is there under its own name is the unbroken run's."""
    assert [name for name, data in files(folder).items() if data != unbroken[name]] == []


def assert_bake_is_true(folder, unbroken):
    """Each frame that the record claims has the unbroken run's pictures, and its part of the point caches."""
    record, there = bake_folder.read_record(folder), files(folder)
    assert bool(record.terms) == (folder / bake_folder.RECORD).exists()
    for frame in record.terms:
        for name in (Path(pattern.format(frame)) for pattern in (bake_folder.COLOR, bake_folder.LAYER)):
            assert there[name] == unbroken[name]
    for name in (name for name in there if name.suffix == ".pc2"):
        assert unbroken[name][32:].startswith(there[name][32:])


def survive(job, kills, folder, unbroken, assert_true, undo):
    """`job(True)` is killed, unless it ends first; it returns whether it was. `job(False)` runs to its end."""
    while True:
        if kills and job(True):
            kills -= 1
            assert_true(folder, unbroken)
            continue
        if not kills:
            job(False)
        assert files(folder) == unbroken
        assert not list(folder.rglob(".vcap-*"))
        if not kills:
            return
        undo()


def forget(cache):
    """All but the fitted bank, which is the slowest."""
    for stage in ("found", "tracks"):
        shutil.rmtree(cache / stage)


def work(request, cache, mail, steps=None, delay=0):
    """Asks a new worker, and kills it after `steps` of its steps. Returns whether that was before it answered."""
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["vcap.engine.scene.answers", "vcap.engine.worker", victims.__name__])
    (their_requests, requests), (replies, their_replies) = forks.Pipe(False), forks.Pipe(False)
    process = forks.Process(target=victims.worker, args=(their_requests, their_replies, mail, cache))
    process.start()
    their_requests.close(), their_replies.close()
    try:
        with open(requests.fileno(), "wb", closefd=False) as pipe:
            pipe.write(messages.encode(request, mail))
        with open(replies.fileno(), "rb", closefd=False) as lines:
            for count, line in enumerate(lines):
                if line.endswith(b"\n") and not isinstance(reply := messages.decode(line, mail), messages.Step):
                    assert not isinstance(reply, messages.Failure), reply.message
                    return False
                if count == steps:
                    time.sleep(delay)
                    process.kill()
        process.join()
        assert steps is not None and process.exitcode == -9, "the worker died by itself"
        return True
    finally:
        process.kill(), process.join()


def kill_workers(tiny, tiny_cache, folder):
    dice, cache, out = random.Random(8), folder / "cache", folder / "out"
    sources = messages.Sources(tiny / "take", tiny / "bank", 6)
    orbit = orbit_cameras(prepare(tiny / "take", tiny / "bank", tiny_cache), (48, 64))
    views = [messages.View(*each) for each in orbit[::3]]

    def job(request, steps):
        return lambda kill: work(request(), cache, folder, steps() if kill else None, dice.uniform(0, LATEST))

    preparing = job(lambda: messages.FindRequest(sources), lambda: dice.randrange(12))
    survive(preparing, WORKER_KILLS["preparing"], cache, files(tiny_cache), assert_all_whole, lambda: forget(cache))

    def baking():
        held = bake_folder.read_record(out).terms
        due = [messages.BakeFrame(number, [number], view) for number, view in enumerate(views) if number not in held]
        return messages.BakeRequest(sources, out, due, np.eye(4), 1.5)

    def rendering():
        names = ["a.mov"] * 3 + [f"{number}.{'exr' if number % 3 else 'png'}" for number in range(len(views) - 3)]
        pictures = [messages.Picture(out / name, [view]) for name, view in zip(names, views)]
        return messages.RenderRequest([sources], pictures, 48, 64)

    for name, request, steps, assert_true in (
        ("baking", baking, lambda: dice.randrange(3), assert_bake_is_true),
        ("rendering", rendering, lambda: len(files(out)) + dice.randrange(4), assert_all_whole),
    ):
        work(request(), cache, folder)
        unbroken = files(out)
        assert len(unbroken) >= 18
        shutil.rmtree(out)
        survive(job(request, steps), WORKER_KILLS[name], out, unbroken, assert_true, lambda: shutil.rmtree(out))
        shutil.rmtree(out)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return True


def kill_blenders(tiny, tiny_cache, folder):
    dice, cache, blend = random.Random(8), folder / "cache", folder / "shot.blend"
    (python := folder / "python").write_text(f'#!/bin/sh\necho $$ > "$0.pid"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    (temporary := folder / "temporary").mkdir()
    variables = os.environ | {"VCAP_PYTHON": str(python), "VCAP_CACHE": str(cache), "TMPDIR": str(temporary)}

    def blender(*arguments, stage=None):
        """Killed soon after one of the stage's first steps. Returns whether that was before it ended."""
        steps, wanted, delay = set(), dice.randint(1, 3), dice.uniform(0, LATEST)
        command = [bpy_python(), victims.__file__, blend, *arguments]
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout:
                if stage and line.startswith(f"VCap: {stage} "):
                    steps.add(line.partition(",")[0].strip())
                    if len(steps) == wanted:
                        time.sleep(delay)
                        process.kill()
        assert process.returncode in (0, -9 * bool(stage))
        deadline, worker = time.monotonic() + PATIENCE, int(python.with_suffix(".pid").read_text())
        while not has_ended(worker):
            assert time.monotonic() < deadline, "the worker outlived its Blender"
            time.sleep(0.02)
        return bool(process.returncode)

    def job(stages, *arguments):
        def run(kill):
            shutil.copy(folder / "unbaked.blend", blend)  # Blender's own save removes the old file first
            return blender(*arguments, stage=dice.choice(stages) if kill else None)

        return run

    shutil.copytree(tiny_cache, cache)
    blender("make", tiny, shots := folder / "shots")
    (bake,) = (folder / "shot_vcap").iterdir()
    unbroken_shots, unbroken_bake = files(shots), files(bake)
    assert len(unbroken_shots) == 12 and len(unbroken_bake) > 24

    forget(cache), shutil.rmtree(shots), shutil.rmtree(bake)
    preparing = job(["Finding the performer", "Tracking the take"], "render", "-e", "1", "-o", folder / "one")
    survive(preparing, BLENDER_KILLS["preparing"], cache, files(tiny_cache), assert_all_whole, lambda: forget(cache))
    baking, rendering = job(["Baking"], "bake"), job(["Rendering"], "render", "-o", shots)
    survive(baking, BLENDER_KILLS["baking"], bake, unbroken_bake, assert_bake_is_true, lambda: shutil.rmtree(bake))
    survive(
        rendering, BLENDER_KILLS["rendering"], shots, unbroken_shots, assert_all_whole, lambda: shutil.rmtree(shots)
    )
    assert not list(temporary.glob(".vcap-*"))


@pytest.mark.skipif(sys.platform != "linux" or not bpy_python(), reason="needs bpy, on Linux")
def test_after_fifty_kills_nothing_is_partial_no_worker_is_left_and_reruns_match(tiny, tiny_cache, tmp_path_factory):
    with ThreadPoolExecutor() as pool:  # side by side, since each mostly waits for one process to start
        for each in [
            pool.submit(series, tiny, tiny_cache, tmp_path_factory.mktemp("kills"))
            for series in (kill_workers, kill_blenders)
        ]:
            each.result()
