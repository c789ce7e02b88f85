"""Set up .venv beside this file, then run something in it. Further arguments go to that program.

python3 run.py demo     the demo (vcap demo)
python3 run.py test     the tests (pytest)
python3 run.py bench    the benchmarks (vcap bench)
python3 run.py setup    nothing more
python3 run.py blenders the add-on's tests under bpy 4.2 and the newest bpy

The engine gets the Python that .python-version names. Each bpy gets the one that its Blender has.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAM = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTHON = ENVIRONMENT / PROGRAM
NEWEST = (ROOT / ".python-version").read_text().strip()
RUNNING = f"{sys.version_info.major}.{sys.version_info.minor}"
READERS = "isal lz4 lzfse numba pillow pydantic rosbags scipy threadpoolctl zstandard"
REALSENSE = "pyrealsense2; sys_platform != 'darwin'"
BLENDERS = {
    "4.2": ("3.11", "bpy==4.2.*", "numpy<2"),
    "4.5": ("3.11", "bpy==4.5.*", *READERS.split(), REALSENSE),  # which the tests of recordings need
    "newest": ("3.13", "bpy"),
}
FOR_TESTS = "pytest", "opencv-python-headless", "av", "openexr"
ADD_ON_TESTS = "tests/blender"
NO_TESTS = 5  # pytest's status when its arguments select none


def install(folder: Path, version: str, *steps: list[str]) -> bool:
    """Make an environment with pip's arguments for each step, unless an earlier run has. Says whether it did."""
    stamp = folder / "vcap-installed"
    wanted = hashlib.sha256(repr((version, steps)).encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return False
    base = sys.executable if version == RUNNING else shutil.which(f"python{version}")
    if not base:
        sys.exit(f"{folder} needs Python {version}. Put python{version} on the PATH, and run this command again.")
    print(f"Installing into {folder}", flush=True)
    try:
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        for step in steps:
            subprocess.run([folder / PROGRAM, "-m", "pip", "install", *step], cwd=ROOT, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Set-up failed: {error}\nCheck the network and the free space, then run this command again.")
    stamp.write_text(wanted)
    return True


def set_up_engine() -> None:
    # Blender's own Python is kept when it is asked for by name: the engine then shares its environment with bpy.
    version = RUNNING if BLENDERS["4.5"][0] == RUNNING else NEWEST
    if install(ENVIRONMENT, version, ["--editable", ".[blender,cuda,dev,record]"]):
        subprocess.run([PYTHON, "-m", "vcap", "setup"], check=False)  # it only reports; any job can fetch the models


def set_up_blender(name: str) -> Path:
    """The Python of an environment with that bpy and no torch, as in the Blender program."""
    folder, (version, *requirements) = ENVIRONMENT / f"bpy-{name}", BLENDERS[name]
    install(folder, version, [*requirements, *FOR_TESTS], ["--no-deps", "--editable", "."])
    return folder / PROGRAM


def test(blender: Path, arguments: list[str]) -> int:
    """The add-on's tests run in Blender's Python, beside the others in the engine's. Paths choose among them."""
    paths = [word for word in arguments if word.startswith("tests")]
    options = [word for word in arguments if word not in paths]
    whole = not paths or "tests" in map(os.path.normpath, paths)
    add_on = [ADD_ON_TESTS] if whole else [path for path in paths if Path(path).is_relative_to(ADD_ON_TESTS)]
    engine = ["tests", "-n", "2", "--dist", "loadfile"] if whole else [path for path in paths if path not in add_on]
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as log:
        os.environ |= {"VCAP_TEST_CACHE": cache, "OMP_WAIT_POLICY": "PASSIVE"}
        runs = [pytest(PYTHON, *engine, f"--ignore={ADD_ON_TESTS}", *options)] if engine else []
        runs += [pytest(blender, *add_on, *options, output=log if engine else None)] if add_on else []
        statuses = {run.wait() for run in runs}
        log.seek(0)
        print(log.read(), end="")
    return max(statuses - {NO_TESTS}, key=abs, default=NO_TESTS)


def pytest(python: Path, *arguments: str, output: IO[str] | None = None) -> subprocess.Popen:
    return subprocess.Popen([python, "-m", "pytest", *arguments], cwd=ROOT, stdout=output, stderr=output)


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in ("demo", "test", "bench", "setup", "blenders"):
        print(__doc__)
        return 0 if arguments in (["-h"], ["--help"]) else 2
    set_up_engine()
    blender = set_up_blender("4.5")
    os.environ |= {"VCAP_PYTHON": str(PYTHON), "VCAP_BPY": str(blender)}
    if arguments[0] in ("demo", "bench"):
        return subprocess.call([PYTHON, "-m", "vcap", *arguments])
    if arguments[0] == "test":
        return test(blender, arguments[1:])
    if arguments[0] == "blenders":
        statuses = (pytest(set_up_blender(name), ADD_ON_TESTS, *arguments[1:]).wait() for name in ("4.2", "newest"))
        return max(statuses, key=abs)
    print(f"The engine's Python is {PYTHON}, and Blender's is {blender}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
