"""Paths of the user's files. Blender keeps its own `//` paths right across Save As, but not an add-on's."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import bpy

from ..engine.errors import VCapError
from ..engine.source import Source
from .handlers import handlers_factory
from .native.meshes import blend_relative
from .reading import described, values_of

FIELDS = "source", "mattes", "depth_folder"  # the settings that hold paths to what is tracked
PATH_FIELDS = *FIELDS, "weights"
PARTS = ".json", ".txt", ".csv", ".png", ".jpg", ".jpeg"  # files that stand for the folder that they are in

# From 4.5, Blender warns about `//` in a path property unless it has this option, which older versions refuse.
PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()

_saving: list[tuple[bpy.types.Object, str, Path]] = []  # `//` paths, and where they led before the save


def resolve(text: str, library: bpy.types.Library | None = None) -> Path:
    """A path as Blender writes it, made absolute."""
    if not text:
        raise VCapError("No path was given. Choose a file or folder.")
    if text.startswith("//") and not (library or bpy.data.filepath):
        raise VCapError(f"{text} is relative to the .blend, which is not saved. Save it, or give a full path.")
    return Path(os.path.normpath(Path(bpy.path.abspath(text, library=library)).absolute()))


def to_store(path: Path, given: str) -> str:
    """Relative to the .blend if the user's path was, and otherwise absolute."""
    return blend_relative(path) if given.startswith("//") else str(path)


def stored_path(holder: bpy.types.Object, field: str = "source") -> Path | None:
    """Where one of a performer's or a bank's PATH_FIELDS leads, whether or not anything is there."""
    owner = holder.override_library.reference if holder.override_library else holder
    text = getattr(holder.vcap, field)
    return Path(os.path.normpath(bpy.path.abspath(text, library=owner.library))).absolute() if text else None


def is_missing(holder: bpy.types.Object) -> bool:
    path = stored_path(holder)
    return path is None or not path.exists()


def source_of(holder: bpy.types.Object) -> Path | Source:
    """The recording of a performer or a bank."""
    path = stored_path(holder)
    if path is None or not path.exists():
        raise VCapError(
            f"The recording of '{holder.name}' is missing: {path or 'it has no path'}. "
            "Select that object and press Relink in the sidebar's VCap tab."
        )
    return described(path, values_of(holder.vcap), stored_path(holder, "depth_folder"))


def chosen(filepath: str, reading: dict[str, Any]) -> Path | Source:
    """The recording that an import dialog names; `reading` holds its fields' values, or is empty."""
    folder = reading.get("depth_folder")
    return described(resolve(filepath), reading, resolve(folder) if folder else None) if reading else resolve(filepath)


@cache
def size_of(path: Path | None) -> int | None:
    """Bytes in a file, or in a folder's subfolders and else in the folder: it tells recordings apart anywhere.

    None if the path leads nowhere. Panels ask often, so the answer stands until a job clears the cache.
    """
    try:
        if path is None:
            return 0
        if path.is_file():
            if path.suffix.lower() not in PARTS:
                return path.stat().st_size
            path = path.parent
        inside = [entry for entry in path.iterdir() if entry.is_dir() and not entry.name.endswith("_vcap")]
        files = (entry for folder in inside or [path] for entry in os.scandir(folder))
        return sum(entry.stat().st_size for entry in files if entry.is_file() and entry.name[0] != ".")
    except OSError:
        return None


def relink(holder: bpy.types.Object, filepath: str) -> int:
    """Point `holder` at its recording's new place, with all other missing paths that moved along. Returns the count."""
    old, new = stored_path(holder), resolve(filepath)
    if not new.exists():
        raise VCapError(f"{new} does not exist. Choose the recording's file or folder.")
    if old:  # the user may have chosen a file inside the recording's folder
        new = next((folder for folder in [new, *new.parents][:3] if folder.name == old.name), new)
    holder.vcap.source, count = to_store(new, filepath), 1
    for other, field, path in _paths():
        if old and not path.exists() and path.drive == old.drive:
            moved = Path(os.path.normpath(new / os.path.relpath(path, old)))
            if moved.exists():
                setattr(other.vcap, field, to_store(moved, filepath))
                count += 1
    size_of.cache_clear()
    return count


def _paths() -> Iterator[tuple[bpy.types.Object, str, Path]]:
    for holder in bpy.data.objects:
        if not holder.library and not holder.override_library:
            yield from ((holder, field, path) for field in PATH_FIELDS if (path := stored_path(holder, field)))


def _point_from(blend: str) -> None:
    for holder, field, path in _saving:
        setattr(holder.vcap, field, blend_relative(path, blend))


def _before_save(blend: str, *_: object) -> None:
    """On the first save, recordings inside the .blend's folder become relative too, so that the folder can move."""
    if blend and Path(blend).parent != Path(bpy.data.filepath).parent:
        for holder, field, path in _paths():
            inside = not bpy.data.filepath and path.is_relative_to(Path(blend).parent)
            if inside or (bpy.data.filepath and getattr(holder.vcap, field).startswith("//")):
                _saving.append((holder, field, path))
        _point_from(blend)


def _after_save(*_: object) -> None:
    """After Save Copy or a failure, the open file is still the old one."""
    _point_from(bpy.data.filepath)
    _saving.clear()


register, unregister = handlers_factory(save_pre=_before_save, save_post=_after_save, save_post_fail=_after_save)
