"""Runs a module of this very copy of VCap in another Python, or in Blender, whatever this folder is called.

python launch.py -- MODULE ARGUMENTS...
blender --python launch.py -- MODULE ARGUMENTS...
"""

import importlib.util
import os
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

SCRIPT = Path(__file__).resolve()
ROOT = SCRIPT.parents[1]


def launch_arguments(module: str, *arguments: Path) -> list[str]:
    """What follows `python` or `blender --python` to call `main(*arguments)` in a module such as `engine.worker`."""
    return [str(SCRIPT), "--", module, *map(str, arguments)]


def launch_environment() -> dict[str, str]:
    """This process's environment, less what would make another Python load this one's libraries."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return kept | {"PYTHONSAFEPATH": "1", "PYTHONIOENCODING": "utf-8"}


def requirements() -> dict[str, str]:
    """What pip must install for the engine, by the packages' names. A wheel keeps the list in its metadata."""
    project = ROOT / "pyproject.toml"
    if project.is_file():
        listed = tomllib.loads(project.read_text(encoding="utf-8"))["project"]["dependencies"]
    else:
        listed = [line for line in metadata.requires("vcap-blender") or [] if "extra ==" not in line]
    return {re.split(r"[^\w.-]", line)[0]: line for line in listed}


def _launch(module: str, *arguments: str) -> None:
    # The name is always `vcap`, since Numba's cache of compiled kernels records it.
    spec = importlib.util.spec_from_file_location("vcap", ROOT / "__init__.py")
    assert spec and spec.loader
    sys.modules["vcap"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["vcap"])
    importlib.import_module(f"vcap.{module}").main(*map(Path, arguments))


if __name__ == "__main__":
    _launch(*sys.argv[sys.argv.index("--") + 1 :])
