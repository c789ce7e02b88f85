"""Which Python runs the engine. Only the user says so: nothing here reads a .blend."""

import os
from pathlib import Path

import bpy
from bpy.props import StringProperty

from ..engine.errors import VCapError
from ..engine.messages import Finding
from . import jobs
from .drawing import draw_progress, paragraph
from .setup.environment import EXTENSION, environment_folder, is_built, python_in

WHERE_TO_SET = "Engine Python in Preferences > Add-ons > VCap (or VCAP_PYTHON)"

findings: list[Finding] = []  # of the last check


class Preferences(bpy.types.AddonPreferences):
    bl_idname = EXTENSION

    python: StringProperty(
        name="Engine Python",
        description="The full path of a Python with the engine's dependencies. Empty uses the one that Set Up builds",
        subtype="FILE_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        draw_progress(self.layout)
        draw_engine(self.layout, context)
        self.layout.prop(self, "python")
        if override := os.environ.get("VCAP_PYTHON"):
            self.layout.label(text=f"VCAP_PYTHON overrides this: {override}", icon="INFO")


def draw_engine(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    buttons = layout.column()
    buttons.enabled = not jobs.running
    if has_engine():
        row = buttons.row(align=True)
        row.operator("vcap.check", icon="VIEWZOOM")
        row.operator("vcap.set_up", text="Repair", icon="FILE_REFRESH").again = True
        buttons.operator("vcap.clear_cache", icon="TRASH")
    else:
        paragraph(buttons, context, "VCap's engine is downloaded once, into a folder of its own.", "INFO")
        if not bpy.app.online_access:
            paragraph(buttons, context, "That needs online access, which is off.", "INTERNET_OFFLINE")
            buttons.prop(context.preferences.system, "use_online_access")
        row = buttons.row()
        row.scale_y, row.enabled = 1.4, bpy.app.online_access
        row.operator("vcap.set_up", icon="IMPORT")
    for finding in findings:
        paragraph(layout, context, f"{finding.name}: {finding.value}", "ERROR" if finding.is_problem else "CHECKMARK")


def chosen_python() -> str:
    addon = bpy.context.preferences.addons.get(EXTENSION)
    return os.environ.get("VCAP_PYTHON") or (addon.preferences.python if addon else "")


def has_engine() -> bool:
    return bool(chosen_python() or ((folder := environment_folder()) and is_built(folder)))


def engine_python() -> str:
    if override := os.environ.get("VCAP_PYTHON"):
        return override
    chosen, folder = chosen_python(), environment_folder()
    if not chosen:
        if folder and is_built(folder):
            return str(python_in(folder))
        raise VCapError(
            "VCap's engine is not set up. Press Set Up Engine in Preferences > Add-ons > VCap, "
            f"run `blender --online-mode -c vcap setup`, or set {WHERE_TO_SET}."
        )
    path = Path(chosen).expanduser()
    if chosen.startswith("//") or not path.is_absolute():  # else the folder of a .blend would choose the program
        raise VCapError(f"{chosen} is a relative path. Set {WHERE_TO_SET} to a full path.")
    return str(path)


register, unregister = bpy.utils.register_classes_factory([Preferences])
