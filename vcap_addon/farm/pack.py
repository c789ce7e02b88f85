"""`-c vcap pack`: a scene and all that it needs, in a folder that can move."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import bpy

from ...engine import messages
from ...engine.errors import VCapError
from ...engine.files import atomic, check_unused
from ..baking.place import bake_files, present_folder
from ..client import ask
from ..jobs import Job, Outcome, Status
from ..native.meshes import blend_relative
from ..performer import ingredients, needs_tracking, sources_of
from ..shape.caches import is_ours
from ..sources import size_of
from .check import missing, rendered_performers, scene_files
from .external import External, blender_files, recording_files

FILES, CACHE = "files", "cache"  # in the folder


def pack(folder: Path, baked: bool = False) -> Job:
    """With `baked`, the recordings are left out. The open file is not saved, and is no longer open afterwards."""
    if not bpy.data.filepath:
        raise VCapError("Name the file to pack: blender -b shot.blend -c vcap pack -o DIR")
    check_unused(folder)
    cast, name = [] if baked else _cast(), Path(bpy.data.filepath).name
    # Saving under a new name carries bakes and figures' caches along.
    others = [each for each in scene_files() if each.block.library or not is_ours(each.path)]
    externals = [*others, *recording_files(cast)]
    if problems := missing(externals):
        raise VCapError("\n".join(problems))
    files = [file for each in externals for file in each.files() if file.is_file()]
    files += [file for each in _cast() if each.library for file in bake_files(present_folder(each))]
    with atomic(folder) as scratch:
        scratch.mkdir()
        before = (yield from ask(_request(cast, scratch / CACHE), messages.Recordings)) if cast else None
        files = list(dict.fromkeys([*files, *(before.files if before else ())]))
        place = _mirror([*files, *(each.path for each in externals)], scratch / FILES)
        for done, file in enumerate(files):
            yield Status("Copying", done, len(files))
            place(file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, place(file))
        _save(scratch / name, [each for each in externals if not each.block.library], place, cast)
        notes = _verify(scratch / name, baked)
        if before and (yield from ask(_request(_cast(), None), messages.Recordings)).keys != before.keys:
            raise VCapError("A recording reads differently from its copy. Pack again, once nothing is changing it.")
        size = sum(file.stat().st_size for file in scratch.rglob("*"))
    return Outcome(f"Packed {size / 1e6:,.0f} MB into {folder}", notes)


def _cast() -> list[bpy.types.Object]:
    found = {performer for scene in bpy.data.scenes for performer in rendered_performers(scene)}
    return sorted(found, key=lambda performer: performer.name)


def _request(cast: list[bpy.types.Object], cache: Path | None) -> messages.RecordingsRequest:
    return messages.RecordingsRequest([sources_of(performer) for performer in cast], cache)


def _mirror(paths: Iterable[Path], target: Path) -> Callable[[Path], Path]:
    """Files keep their places relative to each other, so that a library's own `//` paths still lead right."""
    parents = {path.parent for path in paths}
    drives = sorted({parent.anchor for parent in parents})
    tops = {drive: os.path.commonpath([each for each in parents if each.anchor == drive]) for drive in drives}

    def place(path: Path) -> Path:
        drive = str(drives.index(path.anchor)) if len(drives) > 1 else ""
        return target / drive / path.relative_to(tops[path.anchor])

    return place


def _save(blend: Path, externals: list[External], place: Callable[[Path], Path], cast: list[bpy.types.Object]) -> None:
    """Twice, since a path can be made relative to the new file only once that is the open one."""
    tracked = [performer for performer in cast if not (performer.library or needs_tracking(performer))]
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(blend))
        for each in externals:
            setattr(each.holder, each.attribute, blend_relative(place(each.path)))
        size_of.cache_clear()
        for performer in tracked:  # whatever else lay in a recording's folder was left behind
            performer.vcap.tracked_with = json.dumps(ingredients(performer))
        blend.unlink()  # or Blender would keep it as a backup
        bpy.ops.wm.save_as_mainfile(filepath=str(blend))
    except RuntimeError as error:
        raise VCapError(f"Cannot save the packed file: {error}") from error


def _verify(blend: Path, baked: bool) -> tuple[str, ...]:
    """Open the copy, and see that its paths lead inside its folder. Returns notes on those that VCap cannot move."""
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    if problems := list(_strays([*blender_files(), *recording_files([] if baked else _cast())], blend.parent)):
        raise VCapError("\n".join(problems))
    unused = {bpy.path.abspath(image.filepath) for image in bpy.data.images}
    paths = {Path(os.path.normpath(text)) for text in set(bpy.utils.blend_paths(absolute=True)) - unused}
    left = sorted(path for path in paths if path.is_absolute() and path.exists() and blend.parent not in path.parents)
    return tuple(f"{path} was not packed. Copy it, if the render needs it." for path in left)


def _strays(externals: list[External], folder: Path) -> Iterator[str]:
    for each in externals:
        if not (each.path.is_relative_to(folder) and each.files()):
            linked = each.block.library or isinstance(each.block, bpy.types.Library)
            remedy = "Make the paths in linked files relative" if linked else "Run `-c vcap check` for the cause"
            yield f"'{each.block.name}' needs {each.path.name}, which could not be packed. {remedy}."
