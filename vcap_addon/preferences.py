"""Which Python runs the engine. Only the user says so: nothing here reads a .blend."""

import os
import shlex
from pathlib import Path

import bpy
from bpy.props import StringProperty

from ..engine.errors import VCapError
from ..engine.launch import ROOT

EXTENSION = __name__.rsplit(".", 2)[0]
if os.name == "nt":
    _BASE, _ENGINE, _PACKAGE = "py -3.11", r"vcap-engine\Scripts\python.exe", f'"{ROOT}"'
else:
    _BASE, _ENGINE, _PACKAGE = "python3.11", "vcap-engine/bin/python", shlex.quote(str(ROOT))
SETUP_COMMANDS = f"{_BASE} -m venv vcap-engine", f"{_ENGINE} -m pip install torch==2.13.0 {_PACKAGE}"
WHERE_TO_SET = "Engine Python in Preferences > Add-ons > VCap (or VCAP_PYTHON)"


class CopySetup(bpy.types.Operator):
    """Copy the commands that make the engine's environment, to paste into a terminal"""

    bl_idname = "vcap.copy_setup"
    bl_label = "Copy Commands"
    bl_options = {"INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.window_manager.clipboard = "\n".join(SETUP_COMMANDS)
        return {"FINISHED"}


class Preferences(bpy.types.AddonPreferences):
    bl_idname = EXTENSION

    python: StringProperty(
        name="Engine Python",
        description="The full path of the Python program in an environment that has the engine's dependencies",
        subtype="FILE_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.prop(self, "python")
        if override := os.environ.get("VCAP_PYTHON"):
            self.layout.label(text=f"VCAP_PYTHON overrides this: {override}", icon="INFO")
        elif not self.python:
            column = self.layout.box().column(align=True)
            column.label(text="In a terminal, with Python 3.11, 3.12 or 3.13:")
            for line in SETUP_COMMANDS:
                column.label(text=line, icon="CONSOLE")
            column.operator(CopySetup.bl_idname, icon="COPYDOWN")
            column.label(text=f"Then choose {_ENGINE} above.")


def engine_python() -> str:
    if override := os.environ.get("VCAP_PYTHON"):
        return override
    addon = bpy.context.preferences.addons.get(EXTENSION)
    chosen = addon.preferences.python if addon else ""
    if not chosen:
        raise VCapError(
            f"VCap's engine needs a Python of its own. In a terminal, run `{'` and `'.join(SETUP_COMMANDS)}`, "
            f"then set {WHERE_TO_SET} to the full path of {_ENGINE}."
        )
    path = Path(chosen).expanduser()
    if chosen.startswith("//") or not path.is_absolute():  # else the folder of a .blend would choose the program
        raise VCapError(f"{chosen} is a relative path. Set {WHERE_TO_SET} to a full path.")
    return str(path)


register, unregister = bpy.utils.register_classes_factory([CopySetup, Preferences])
