"""The engine's own Python environment, in the extension's user folder. Blender's Python only lends its program."""

import os
import shutil
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import bpy

from ...engine.errors import VCapError
from ...engine.launch import launch_environment, requirements
from ..jobs import Status
from .torch_builds import attempts, drawing_extras, nvidia_driver

EXTENSION = __name__.rsplit(".", 3)[0]
STAMP = "vcap-installed"  # written last, so that an interrupted set-up never passes for a finished one
STEPS = 4
NEEDED_BYTES = 2e9
POLL = 0.02  # seconds
PIP = "-m", "pip", "install", "--no-input", "--prefer-binary"
ELSEWHERE = "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "PIP_PYTHON"  # would install outside the environment


def environment_folder() -> Path | None:
    """None where VCap is not installed as an extension."""
    with suppress(ValueError):
        return Path(bpy.utils.extension_path_user(EXTENSION)) / "engine"
    return None


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def is_built(folder: Path) -> bool:
    """For this version of the add-on."""
    with suppress(OSError):
        return (folder / STAMP).read_text() == _wanted() and python_in(folder).exists()
    return False


def _wanted() -> str:
    return "\n".join([sys.version.split()[0].rpartition(".")[0], *requirements().values()])


def build(folder: Path, wheels: Path | None = None) -> Generator[Status, None, None]:
    """From nothing each time, since an interrupted pip can leave half a package. pip keeps what it has downloaded.

    With a folder of `wheels`, the network is not used.
    """
    if not wheels:
        _need_network()
    elif not any(wheels.glob("torch-*.whl")):
        raise VCapError(f"{wheels} does not hold the engine's packages. Fill it with `-c vcap setup --save DIR`.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()) and shutil.disk_usage(folder).free < NEEDED_BYTES:
            raise VCapError(f"The engine needs {NEEDED_BYTES / 1e9:.0f} GB in {folder}. Free some space.")
        (folder / STAMP).unlink(missing_ok=True)
        log, pip = folder.with_name("setup.log"), [str(python_in(folder)), *PIP]
        pip += ["--no-index", "--find-links", str(wheels)] if wheels else []
        torches = [["torch"]] if wheels else attempts(sys.platform, nvidia_driver())
        log.write_bytes(b"")
        yield from _first_to_succeed(
            [[sys.executable, "-B", "-m", "venv", "--clear", str(folder)]], log, "Making the environment", 0
        )
        yield from _first_to_succeed([pip + each for each in torches], log, "Installing torch", 1)
        others = [[*pip, *requirements().values(), *extras] for extras in drawing_extras(nvidia_driver())]
        yield from _first_to_succeed(others, log, "Installing the other packages", 2)
        (folder / STAMP).write_text(_wanted())
    except OSError as error:
        raise VCapError(f"Cannot build the engine in {folder}: {error.strerror or error}.") from error


def save_wheels(folder: Path, wheels: Path) -> Generator[Status, None, None]:
    """All that `build` would install on a machine like this one."""
    _need_network()
    pip = [str(python_in(folder)), "-m", "pip", "wheel", "--no-input", "--prefer-binary", "--wheel-dir", str(wheels)]
    # The makers' index has torch and little else, so it joins the usual one.
    torches = [
        [word.replace("--index", "--extra-index") for word in each] for each in attempts(sys.platform, nvidia_driver())
    ]
    extras = drawing_extras(nvidia_driver())
    commands = [[*pip, *each, *requirements().values(), *more] for each in torches for more in extras]
    yield from _first_to_succeed(commands, folder.with_name("setup.log"), "Saving the packages", 2)


def install(python: str, requirement: str, stage: str) -> Generator[Status, None, None]:
    """Add an optional package to an engine that is already set up."""
    _need_network()
    yield from _first_to_succeed([[python, *PIP, requirement]], Path(bpy.app.tempdir) / "vcap-pip.log", stage, 0)


def _need_network() -> None:
    if not bpy.app.online_access:
        raise VCapError(
            "Set-up downloads the engine's packages, but online access is off. Switch on Preferences > System > "
            "Network > Allow Online Access, or start Blender with --online-mode."
        )


def _first_to_succeed(commands: list[list[str]], log: Path, stage: str, done: int) -> Generator[Status, None, None]:
    variables = {name: value for name, value in launch_environment().items() if name not in ELSEWHERE}
    variables |= {"PIP_USER": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PYTHONUNBUFFERED": "1"}
    line = ""
    for command in commands:
        with log.open("ab") as output, log.open(encoding="utf-8", errors="replace") as lines:
            lines.seek(output.tell())
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=variables,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            try:
                while process.returncode is None:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL)
                    line = lines.read().strip().rpartition("\n")[2].strip() or line
                    yield Status(stage, done, STEPS, detail=line[:70])
            finally:
                process.kill()
                process.wait()
        if process.returncode == 0:
            return
    raise VCapError(
        f"{stage} failed: {line}. Check the network and the free space, then set up again. The log is {log}"
    )
