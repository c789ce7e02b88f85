"""Paths of recordings. Blender keeps its own `//` paths right across Save As, but not an add-on's."""

import os
from contextlib import suppress
from pathlib import Path

import bpy

from ..engine.errors import VCapError

_saving: list[tuple[bpy.types.Object, Path]] = []  # objects with `//` paths, and where those led before the save


def resolve(text: str, library: bpy.types.Library | None = None) -> Path:
    """A path as Blender writes it, made absolute."""
    if not text:
        raise VCapError("No path was given. Choose a file or folder.")
    if text.startswith("//") and not (library or bpy.data.filepath):
        raise VCapError(f"{text} is relative to the .blend, which is not saved. Save it, or give a full path.")
    return Path(os.path.normpath(Path(bpy.path.abspath(text, library=library)).absolute()))


def to_store(path: Path, given: str) -> str:
    """Relative to the .blend if the user's path was, and otherwise absolute."""
    return bpy.path.relpath(str(path)) if given.startswith("//") else str(path)


def source_of(holder: bpy.types.Object) -> Path:
    """The recording of a performer or a bank."""
    path = _stored_path(holder) if holder.vcap.source else None
    if path is None or not path.exists():
        raise VCapError(
            f"The recording of '{holder.name}' is missing: {path or 'it has no path'}. "
            "Select that object and correct its path in the sidebar's VCap tab."
        )
    return path


def _stored_path(holder: bpy.types.Object) -> Path:
    owner = holder.override_library.reference if holder.override_library else holder
    return resolve(holder.vcap.source, owner.library)


def _point_from(blend: str) -> None:
    for holder, path in _saving:
        holder.vcap.source = str(path)
        with suppress(ValueError):  # no relative path leads to another drive
            holder.vcap.source = bpy.path.relpath(str(path), start=str(Path(blend).parent))


@bpy.app.handlers.persistent
def _before_save(blend: str, *_: object) -> None:
    if blend and bpy.data.filepath and Path(blend).parent != Path(bpy.data.filepath).parent:
        local = [holder for holder in bpy.data.objects if not holder.library and not holder.override_library]
        _saving[:] = [(holder, _stored_path(holder)) for holder in local if holder.vcap.source.startswith("//")]
        _point_from(blend)


@bpy.app.handlers.persistent
def _after_save(*_: object) -> None:
    """After Save Copy or a failure, the open file is still the old one."""
    _point_from(bpy.data.filepath)
    _saving.clear()


_HANDLERS = {"save_pre": _before_save, "save_post": _after_save, "save_post_fail": _after_save}


def register() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)


def unregister() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
