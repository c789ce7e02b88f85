"""Where bakes are kept. Each .blend has its own, beside it, so that baking one file never spoils another's."""

import hashlib
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import bpy

from ...engine import bake_folder
from ...engine.errors import VCapError
from ...engine.files import atomic
from ..handlers import handlers_factory
from ..performer import part
from .shell import CACHES, folder_of, play_bake, point_at, remove_shell

_FILES = re.compile(r"(color|layer)_\d+\.png|hidden\.png|shell\.npz|(positions|projection)_\d+\.pc2|bake\.json")
_saving: list[tuple[bpy.types.Object, Path]] = []  # performers, and where their bakes were before the save


def sidecar_folder(blend: str | None = None) -> Path:
    """For this .blend, by default the open one. Until that is saved, it is in Blender's temporary folder."""
    path = Path((bpy.data.filepath if blend is None else blend) or Path(bpy.app.tempdir) / "untitled")
    return path.with_name(f"{path.stem}_vcap")


def own_folder(performer: bpy.types.Object, blend: str | None = None) -> Path:
    return sidecar_folder(blend) / hashlib.sha256(performer.vcap.bake_name.encode()).hexdigest()[:8]


def present_folder(performer: bpy.types.Object) -> Path:
    """The bake that the performer plays, which is another file's after an append or a renaming."""
    shell = part(performer, "shell")
    folder = folder_of(shell) if shell else None
    return folder if folder and (folder / bake_folder.RECORD).is_file() else own_folder(performer)


def link_or_copy(source: Path, target: Path) -> None:
    """Files are only ever replaced, never rewritten, so hard links serve as copies and take no space."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        with atomic(target) as scratch:
            shutil.copyfile(source, scratch)


def carry(source: Path, target: Path) -> None:
    if source == target or not (source / bake_folder.RECORD).is_file() or (target.exists() and source.samefile(target)):
        return
    try:
        _empty(target)
        for file in sorted(bake_files(source), key=lambda file: file.name == bake_folder.RECORD):
            link_or_copy(file, target / file.name)
    except OSError as error:
        raise VCapError(
            f"Cannot copy the bake to {target}: {error.strerror}. Free some space, and bake again."
        ) from error


def delete_bake(performer: bpy.types.Object) -> None:
    remove_shell(performer)
    folder = own_folder(performer)
    try:
        _empty(folder)
    except OSError as error:
        raise VCapError(f"Cannot delete the bake in {folder}: {error.strerror}.") from error
    with suppress(OSError):  # the user keeps something else there
        (folder / bake_folder.LOCK).unlink(missing_ok=True)
        folder.rmdir()
        folder.parent.rmdir()


def bake_files(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*") if _FILES.fullmatch(file.name)]


def _empty(folder: Path) -> None:
    for file in bake_files(folder):
        file.unlink()


def _before_save(blend: str, *_: object) -> None:
    for performer in [item for item in bpy.data.objects if blend and item.vcap.shell]:
        shell = part(performer, "shell")
        if shell and not shell.library and all(name in shell.modifiers for name in CACHES):
            source, target = present_folder(performer), own_folder(performer, blend)
            try:
                if not bake_folder.read_record(source).terms:
                    continue
                carry(source, target)
                play_bake(performer, target)  # a cancelled bake, or an undo, leaves the shell behind its files
            except VCapError as error:
                print(f"VCap: {error}", file=sys.stderr)
                continue
            _saving.append((performer, source))
            # Blender goes on to remap these paths from the old file.
            point_at(performer.vcap.shell, target, bpy.data.filepath or blend)


def _saved(blend: str, *_: object) -> None:
    """Caches that start on another frame were kept for the file that has now been replaced."""
    for performer, _source in _saving:
        folder = own_folder(performer, blend)
        with suppress(OSError):
            for file in bake_files(folder):
                if file.suffix == ".pc2" and not file.stem.endswith(f"_{bake_folder.read_record(folder).first:04d}"):
                    file.unlink()
    _after_save(blend)


def _after_save(blend: str, *_: object) -> None:
    """After Save Copy or a failure, the open file is still the old one."""
    for performer, source in _saving:
        point_at(performer.vcap.shell, own_folder(performer) if bpy.data.filepath == blend else source)
    _saving.clear()


register, unregister = handlers_factory(save_pre=_before_save, save_post=_saved, save_post_fail=_after_save)
