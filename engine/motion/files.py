"""Finding motion files, and joint maps on disk. Shared by the engine and the add-on."""

import json
from pathlib import Path

from ..errors import VCapError
from ..files import atomic
from .roles import ROLES

MAP_VERSION = 1
MAP_BYTES = 2**20  # a longer file is no joint map


def find_motions(paths: list[Path]) -> dict[str, Path]:
    """The files, and the BVH files in the folders, under their stems; a stem that comes again gets a number."""
    found: dict[str, Path] = {}
    for path in paths:
        files = [path]
        if path.is_dir():
            files = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() == ".bvh")
            if not files:
                raise VCapError(f"There is no BVH file in {path}. Choose the folder that holds them.")
        for file in files:
            names = (file.stem + f" {number}" * (number > 1) for number in range(1, len(found) + 2))
            found[next(name for name in names if name.lower() not in map(str.lower, found))] = file
    return found


def read_map(path: Path) -> dict[str, str]:
    """Role to joint name. Roles that it leaves out or empty are found automatically."""
    try:
        with path.open("rb") as file:
            stored = json.loads(file.read(MAP_BYTES))
        if stored["version"] != MAP_VERSION:
            raise ValueError(f"its version is not {MAP_VERSION}")
        roles = {role.lower(): role for role in ROLES}
        return {roles[role.lower()]: joint.strip() for role, joint in stored["joints"].items() if joint}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise VCapError(
            f"{path} is not a joint map ({type(error).__name__}: {error}). "
            f"Start from one that VCap saved; its roles are {', '.join(ROLES)}."
        ) from error


def write_map(path: Path, chosen: dict[str, str]) -> None:
    with atomic(path) as scratch:
        stored = {"version": MAP_VERSION, "joints": {role: chosen.get(role, "") for role in ROLES}}
        scratch.write_text(json.dumps(stored, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
