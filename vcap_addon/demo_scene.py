"""Builds the demo's .blend, in a Blender that the engine started."""

import sys
from pathlib import Path

import bpy

from ..engine.errors import VCapError
from . import register
from .jobs import run
from .staging import stage_sample


def main(blend: Path, sample: Path) -> None:
    if bpy.app.version < (4, 2):
        sys.exit(f"VCap needs Blender 4.2 or later, not {bpy.app.version_string}")
    bpy.ops.wm.read_factory_settings(use_empty=True)
    register()
    try:
        run(stage_sample(sample))
    except VCapError as error:
        sys.exit(str(error))
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=str(blend), compress=True)
