"""Set up .venv beside this file, then run something in it. Further arguments go to that program.

python3.11 run.py demo     the demo (vcap demo)
python3.11 run.py test     the tests (pytest)
python3.11 run.py setup    nothing more
python3.11 run.py blenders the add-on's tests under bpy 4.2 and the newest bpy, which needs python3.13 too
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
REQUIREMENTS = ["torch==2.13.0", "--editable", ".[blender,dev,record]"]

OTHER_BLENDERS = {"4.2": (sys.executable, ["bpy==4.2.*", "numpy<2"]), "newest": ("python3.13", ["--upgrade", "bpy"])}


def set_up() -> None:
    """Does nothing when an earlier run finished with the same requirements."""
    stamp = ENVIRONMENT / "vcap-installed"
    wanted = hashlib.sha256(repr(REQUIREMENTS).encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if sys.version_info[:2] != (3, 11):
        sys.exit("Blender's Python module needs Python 3.11. Run this script with python3.11.")
    print(f"Installing into {ENVIRONMENT}", flush=True)
    try:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([PYTHON, "-m", "pip", "install", *REQUIREMENTS], cwd=ROOT, check=True)
        subprocess.run([PYTHON, "-m", "vcap", "setup"], check=False)  # it only reports; any job can fetch the models
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Set-up failed: {error}\nCheck the network and the free space, then run this command again.")
    stamp.write_text(wanted)


def test_other_blenders(arguments: list[str]) -> int:
    """Each has an environment with no engine in it, as in the Blender program, and uses .venv's."""
    status = 0
    for name, (base, requirements) in OTHER_BLENDERS.items():
        python = ENVIRONMENT / f"bpy-{name}" / PYTHON.relative_to(ENVIRONMENT)
        install: list[str | Path] = [python, "-m", "pip", "install", "--quiet"]
        try:
            subprocess.run([base, "-m", "venv", python.parents[1]], check=True)
            subprocess.run([*install, *requirements, "pytest", "opencv-python-headless", "av", "openexr"], check=True)
            subprocess.run([*install, "--no-deps", "--editable", ROOT], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"Cannot set up bpy {name} with {base}: {error}")
        variables = os.environ | {"VCAP_PYTHON": str(PYTHON)}
        status |= subprocess.call([python, "-m", "pytest", "tests/blender", *arguments], cwd=ROOT, env=variables)
    return status


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in ("demo", "test", "setup", "blenders"):
        print(__doc__)
        return 0 if arguments in (["-h"], ["--help"]) else 2
    set_up()
    if arguments[0] == "demo":
        return subprocess.call([PYTHON, "-m", "vcap", *arguments])
    if arguments[0] == "test":
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    if arguments[0] == "blenders":
        return test_other_blenders(arguments[1:])
    print(f"The engine's Python is {PYTHON}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
