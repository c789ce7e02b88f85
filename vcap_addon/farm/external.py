"""The files outside a .blend that its renders read."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import bpy

from ..performer import part
from ..sources import PATH_FIELDS, stored_path

BLOCKS = "images", "movieclips", "sounds", "fonts", "volumes", "cache_files", "libraries"
_NUMBER = re.compile(r"<UDIM>|<UVTILE>|\d+(?=\D*$)")


@dataclass(frozen=True)
class External:
    block: bpy.types.ID  # whose it is
    holder: bpy.types.bpy_struct  # has the path as this attribute
    attribute: str
    path: Path
    numbered: bool = False  # it stands for every file with another number: a sequence, or a texture's tiles

    def files(self) -> list[Path]:
        """Those that exist."""
        if self.numbered and self.path.parent.is_dir():
            pattern = re.compile(r"[\duv_]+".join(map(re.escape, _NUMBER.split(self.path.stem))))
            return [file for file in self.path.parent.glob(f"*{self.path.suffix}") if pattern.fullmatch(file.stem)]
        return [self.path] if self.path.exists() else []


def blender_files() -> Iterator[External]:
    """Of the data-blocks that are in use and not packed, and of Mesh Cache modifiers."""
    for block in (block for kind in BLOCKS for block in getattr(bpy.data, kind)):
        source = getattr(block, "source", "FILE")
        stored = source not in ("GENERATED", "VIEWER") and block.filepath not in ("", "<builtin>")
        if stored and block.users > block.use_fake_user and not getattr(block, "packed_file", None):
            numbered = source in ("SEQUENCE", "TILED") or getattr(block, "is_sequence", False)
            attribute = "filepath_raw" if isinstance(block, bpy.types.Image) else "filepath"  # which does not reload
            yield External(block, block, attribute, _absolute(block.filepath, block), numbered)
    for item in bpy.data.objects:
        for modifier in item.modifiers if item.users else ():
            if modifier.type == "MESH_CACHE" and modifier.filepath:
                yield External(item, modifier, "filepath", _absolute(modifier.filepath, item))


def recording_files(performers: list[bpy.types.Object]) -> Iterator[External]:
    """Their takes and banks, with any folders of mattes and depth, and weights of their own."""
    for holder in dict.fromkeys(item for each in performers for item in (each, part(each, "bank")) if item):
        for field in PATH_FIELDS:
            if path := stored_path(holder, field):
                yield External(holder, holder.vcap, field, path)


def _absolute(text: str, block: bpy.types.ID) -> Path:
    return Path(os.path.normpath(bpy.path.native_pathsep(bpy.path.abspath(text, library=block.library)))).absolute()
