"""Runs a module of this very copy of VCap in another Python, or in Blender, whatever this folder is called.

python launch.py -- MODULE ARGUMENTS...
blender --python launch.py -- MODULE ARGUMENTS...
"""

import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

SCRIPT = Path(__file__).resolve()
ROOT = SCRIPT.parents[1]


def launch_arguments(module: str, *arguments: Path) -> list[str]:
    """What follows `python` or `blender --python` to call `main(*arguments)` in a module such as `engine.worker`."""
    return [str(SCRIPT), "--", module, *map(str, arguments)]


def launch_environment() -> dict[str, str]:
    """This process's environment, less what would make another Python load this one's libraries."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return kept | {"PYTHONSAFEPATH": "1", "PYTHONIOENCODING": "utf-8"}


def bpy_python() -> str | None:
    """A Python that has the bpy module."""
    return os.environ.get("VCAP_BPY") or (sys.executable if importlib.util.find_spec("bpy") else None)


def blender_command(program: Path | None = None) -> list[str]:
    """What runs a script in this Blender, or else in the bpy module or the one on the PATH. Empty if there is none."""
    if program is None and (python := bpy_python()):
        return [python]
    if found := shutil.which(program or "blender"):
        return [found, "--background", "--factory-startup", "--python-exit-code", "1", "--python"]
    return []


def requirements() -> dict[str, str]:
    """What pip must install for the engine, by the packages' names. A wheel keeps the list in its metadata."""
    import tomllib  # these two would take a third of the time that enabling the add-on does
    from importlib import metadata

    project = ROOT / "pyproject.toml"
    if project.is_file():
        listed = tomllib.loads(project.read_text(encoding="utf-8"))["project"]["dependencies"]
    else:
        listed = [line for line in metadata.requires("vcap-blender") or [] if "extra ==" not in line]
    return {re.split(r"[^\w.-]", line)[0]: line for line in listed}


def load(module: str) -> ModuleType:
    """Import a module of this copy, in a process that has not imported VCap."""
    # The name is always `vcap`, since Numba's cache of compiled kernels records it.
    spec = importlib.util.spec_from_file_location("vcap", ROOT / "__init__.py")
    assert spec and spec.loader
    sys.modules["vcap"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["vcap"])
    return importlib.import_module(f"vcap.{module}")


if __name__ == "__main__":
    name, *arguments = sys.argv[sys.argv.index("--") + 1 :]
    load(name).main(*map(Path, arguments))
