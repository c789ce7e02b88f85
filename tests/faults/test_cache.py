"""The cache, and scratch files, under sharing, damage and clearing."""

import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from vcap.engine import cache as store
from vcap.engine import contents
from vcap.engine.errors import VCapError
from vcap.engine.files import atomic, scratch_folder, sweep

BUILDER = """
import sys, time
from pathlib import Path
from vcap.engine.cache import entry

def build(folder):
    print("building", flush=True)
    sys.stdin.readline()
    (folder / "a.npz").write_text("built")

held = entry(Path(sys.argv[1]), "found", ["take"], build, lambda stage, *_: print(stage, flush=True))
print((held / "a.npz").read_text(), flush=True)
sys.stdin.read()
"""
KERNEL = """
from vcap.engine.geometry.kernel import kernel

@kernel
def twice(value):
    return {} * value

print(twice(2), twice(0.25), sum(twice.stats.cache_hits.values()))
"""


def make(root, name="take"):
    """The entry, and whether it had to be built."""
    built = []

    def build(folder):
        built.append(folder)
        (folder / "a.npz").write_bytes(b"a" * 2_000_000)
        (folder / "b.npz").write_text(name)

    return store.entry(root, "found", [name], build), bool(built)


@pytest.fixture
def builder(tmp_path):
    started = []

    def start():
        started.append(subprocess.Popen([sys.executable, "-c", BUILDER, tmp_path], stdin=-1, stdout=-1, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def carry_on(process):
    print(file=process.stdin, flush=True)
    return process.stdout.readline().strip()


def test_one_process_builds_while_others_wait_and_a_killed_one_is_replaced(builder, tmp_path):
    first = builder()
    assert first.stdout.readline() == "building\n"
    second = builder()
    assert second.stdout.readline().strip() == store.WAITING
    first.kill()
    assert second.stdout.readline() == "building\n"
    third = builder()
    assert third.stdout.readline().strip() == store.WAITING
    assert carry_on(second) == third.stdout.readline().strip() == "built"
    assert not list(tmp_path.rglob(".vcap-*"))


def test_clearing_spares_what_another_process_is_building_or_using(builder, tmp_path):
    make(tmp_path, "unused")
    other = builder()
    assert other.stdout.readline() == "building\n"
    assert store.clear(tmp_path) == f"Deleted 2 MB from {tmp_path}."
    assert carry_on(other) == "built"
    assert "a running job is using" in store.clear(tmp_path) and len(list(tmp_path.rglob("a.npz"))) == 1
    other.kill(), other.wait()
    store.clear(tmp_path)
    assert list(tmp_path.rglob("*")) == [tmp_path / "found"]


def test_the_command_shows_the_size_and_deletes_nothing_else(vcap, tmp_path):
    root, elsewhere = tmp_path / "my documents", tmp_path / "elsewhere"
    ours, linked = str(make(root)[0]), str(make(elsewhere)[0])
    (old := root / "tracks" / ("0" * 24)).mkdir(parents=True)  # as version 0.1.0 left it
    (old / "states.npy").write_bytes(b"a" * 1_000_000), old.with_suffix(".lock").touch()
    theirs = (
        "shot.blend",
        "found/notes.npz",
        "tracks/drums/a.npz",
        f"found/{'1' * 24}/a.npz",
        f"{ours}/mine.npy",
        ".vcap-x/a",
    )
    for name in theirs:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("mine")
    (root / "performers").symlink_to(elsewhere / "found")
    (root / "found" / ("2" * 24)).symlink_to(linked)
    listed = json.loads((root / ours / store.MANIFEST).read_text())
    listed["files"] |= {"../../shot.blend": "", str(root / "shot.blend"): ""}
    (root / ours / store.MANIFEST).write_text(json.dumps(listed))

    assert vcap("cache", "--cache", root)[:2] == (0, f"3 MB in 2 entries, in {root}\n")
    assert vcap("cache", "--clear", "--cache", root)[:2] == (0, f"Deleted 3 MB from {root}.\n")
    assert [(root / name).read_text() for name in theirs] == ["mine"] * len(theirs)
    assert not make(elsewhere)[1] and (root / "performers").is_symlink() and not old.exists()
    assert vcap("cache", "--cache", root)[1].startswith("0 MB in 0 entries")


@pytest.mark.parametrize("name", ["a.npz", store.MANIFEST])
@pytest.mark.parametrize("damage", ["deleted", "emptied", "cut", "flipped"])
def test_a_damaged_entry_is_built_again(tmp_path, name, damage):
    first, _ = make(tmp_path)
    data = (first / name).read_bytes()
    (first / name).write_bytes({"cut": data[:-1], "flipped": data[:-9] + b"!" + data[-8:]}.get(damage, b""))
    if damage == "deleted":
        (first / name).unlink()
    second, built = make(tmp_path)
    assert built and second.key == first.key and (second / name).read_bytes() == data and not make(tmp_path)[1]


def test_a_read_only_cache_is_read_and_what_it_lacks_goes_into_the_users_own(tmp_path, monkeypatch):
    """Permissions do not bind the root user, so the disk's refusal is simulated."""

    def refusing(dir):
        if any(dir.is_relative_to(folder) for folder in read_only):
            raise OSError(errno.EROFS, "Read-only file system")
        return temporary_file(dir=dir)

    make(shared := tmp_path / "shared")
    before, read_only, temporary_file = sorted(shared.rglob("*")), [shared], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", refusing)
    monkeypatch.setattr(store, "_own_cache", lambda: tmp_path / "own")
    assert [make(shared, name)[1] for name in ("take", "other", "other")] == [False, True, False]
    assert make(shared, "other")[0].is_relative_to(tmp_path / "own") and sorted(shared.rglob("*")) == before
    read_only.append(tmp_path / "own")
    with pytest.raises(VCapError, match="is read-only, and lacks this take"):
        make(shared, "third")


@pytest.mark.parametrize("quick", [0, contents.QUICK])
def test_a_source_is_known_by_its_contents(tmp_path, monkeypatch, quick):
    monkeypatch.setattr(contents, "QUICK", quick)
    (file := tmp_path / "take.bag").write_text("first")
    (tmp_path / "copy").mkdir()
    key, status = contents.files_key([file], cache := tmp_path / "cache"), file.stat()
    assert contents.files_key([shutil.copyfile(file, tmp_path / "copy" / file.name)], cache) == key
    while file.stat().st_ctime_ns == status.st_ctime_ns:  # the clock may be coarse
        file.write_text("other")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert contents.files_key([file], cache) != key


def test_a_source_that_vanishes_is_not_called_a_failure_to_write(tmp_path):
    with pytest.raises(VCapError, match=r"Cannot read .*gone\.jpg"), atomic(tmp_path / "out.png"):
        (tmp_path / "gone.jpg").read_bytes()
    with pytest.raises(VCapError, match=r"Cannot read .*gone\.jpg"):
        store.entry(tmp_path, "found", [], lambda _: (tmp_path / "gone.jpg").read_bytes())


def test_a_sweep_takes_only_scratch_that_is_surely_abandoned(tmp_path):
    with scratch_folder(tmp_path) as live:
        dead, remote = live.with_name(f"{live.name[:-12]}{'0' * 12}"), tmp_path / f".vcap-{'0' * 8}-{'0' * 12}"
        for folder in (dead, remote, tmp_path / ".vcap-mine"):
            shutil.copytree(live, folder)
        sweep(tmp_path)
        assert set(tmp_path.iterdir()) == {live, remote, tmp_path / ".vcap-mine"}
    os.utime(remote, (0, 0))
    sweep(tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / ".vcap-mine"]


def test_a_kernel_is_compiled_again_when_one_that_it_imports_changes(tmp_path):
    header = "from vcap.engine.geometry.kernel import kernel\n"
    script = tmp_path / "outer.py"
    script.write_text(f"{header}from inner import inner\n@kernel\ndef outer(): return inner() + 1\nprint(outer())")
    for value in (1, 20):
        (tmp_path / "inner.py").write_text(f"{header}@kernel\ndef inner(): return {value}")
        assert int(subprocess.check_output([sys.executable, script])) == value + 1


def test_compiled_kernels_survive_sharing_damage_an_update_and_having_nowhere_to_go(tmp_path):
    def run(processes=1, **variables):
        variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
        started = [subprocess.Popen([sys.executable, script], stdout=-1, env=variables) for _ in range(processes)]
        return [process.communicate()[0].decode().split() for process in started]

    (script := tmp_path / "script.py").write_text(KERNEL.format(2))
    assert [printed[:2] for printed in run(2)] == [["4", "0.5"]] * 2
    first, _ = (tmp_path / "__pycache__").glob("*.kernel")
    first.write_bytes(first.read_bytes()[:-100])
    assert run() == [["4", "0.5", "1"]]
    script.write_text(KERNEL.format(3))
    assert run() == [["6", "0.75", "0"]]
    shutil.rmtree(tmp_path / "__pycache__")
    (tmp_path / "__pycache__").touch()
    assert run(XDG_CACHE_HOME=str(script)) == [["6", "0.75", "0"]]
