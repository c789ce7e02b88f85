"""Where figures' point caches are kept: beside the .blend, or in Blender's temporary folder until that is saved.

A cache is never rewritten, so duplicates and undo steps can share it. Saving drops those that nothing plays.
"""

import re
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import bpy

from ...engine.errors import VCapError
from .. import jobs
from ..baking.place import link_or_copy, sidecar_folder
from ..handlers import handlers_factory
from ..native.meshes import blend_relative
from ..sources import resolve
from .properties import CACHE

_NAME = re.compile(r"[0-9a-f]{32}\.pc2")
_saving: list[tuple[bpy.types.Object, Path | None, Path | None]] = []  # figures, with their old caches and `//` motions


def cache_folder(blend: str | None = None) -> Path:
    return sidecar_folder(blend) / "shapes"


def new_cache() -> Path:
    return cache_folder() / f"{uuid.uuid4().hex}.pc2"


def is_ours(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def cache_of(figure: bpy.types.Object) -> Path | None:
    """None if it is missing."""
    cache = figure.modifiers.get(CACHE)
    path = Path(bpy.path.abspath(cache.filepath, library=figure.library)) if cache and cache.filepath else None
    return path if path and path.is_file() else None


def _before_save(blend: str, *_: object) -> None:
    for figure in bpy.data.objects if blend else ():
        if not figure.vcap_shape.version or figure.library:
            continue
        source, text = cache_of(figure), figure.vcap_shape.bvh
        motion = resolve(text) if text.startswith("//") and bpy.data.filepath else None
        if motion:  # Blender remaps only its own paths
            figure.vcap_shape.bvh = blend_relative(motion, blend)
        if source and is_ours(source):
            target = cache_folder(blend) / source.name
            try:
                if not target.exists():
                    link_or_copy(source, target)
                figure.modifiers[CACHE].filepath = blend_relative(target, bpy.data.filepath or blend)
            except (OSError, VCapError) as error:
                print(f"VCap: Cannot copy the cache of '{figure.name}': {error}", file=sys.stderr)
        _saving.append((figure, source, motion))


def _after_save(blend: str, *_: object) -> None:
    """After Save Copy or a failure, the open file is still the old one."""
    for figure, source, motion in _saving:
        if motion:
            figure.vcap_shape.bvh = blend_relative(motion)
        if source:
            own = cache_folder() / source.name
            figure.modifiers[CACHE].filepath = blend_relative(
                own if bpy.data.filepath == blend and own.exists() else source
            )
    _saving.clear()


def _after_success(blend: str, *_: object) -> None:
    _after_save(blend)
    if blend and bpy.data.filepath == blend and not jobs.running:
        modifiers = (modifier for item in bpy.data.objects for modifier in item.modifiers)
        played = {bpy.path.basename(modifier.filepath) for modifier in modifiers if modifier.type == "MESH_CACHE"}
        for file in cache_folder().glob("*.pc2"):
            if is_ours(file) and file.name not in played:
                with suppress(OSError):
                    file.unlink()


register, unregister = handlers_factory(save_pre=_before_save, save_post=_after_success, save_post_fail=_after_save)
