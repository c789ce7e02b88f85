"""The operators, and their entries in Blender's menus."""

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty

from .importing import import_bank, import_take
from .jobs import JobOperator
from .performer import active_performer
from .properties import PATH_OPTIONS
from .shots import render_shots

BROWSER_FIELD = {"HIDDEN", "SKIP_SAVE"} | PATH_OPTIONS


class _Import(JobOperator):
    bl_options = {"UNDO"}

    filepath: StringProperty(
        name="Recording", description="The recording's file or folder", subtype="FILE_PATH", options=BROWSER_FIELD
    )
    relative_path: BoolProperty(
        name="Relative Path", description="Store the path relative to the .blend, if that is saved", default=True
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Switch to Object Mode first")
        return context.mode == "OBJECT"

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.filepath:
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class ImportTake(_Import):
    """Import a recorded performance. Choose its file, or open its folder and leave the file name empty"""

    bl_idname = "vcap.import_take"
    bl_label = "Import Take"

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, import_take(self.filepath))


class ImportBank(_Import):
    """Attach a recording of the active performer from all sides, and track the performer through the take"""

    bl_idname = "vcap.import_bank"
    bl_label = "Import Bank"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if active_performer(context) is None:
            cls.poll_message_set("Import a take, or select its performer, first")
            return False
        return super().poll(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, import_bank(self.filepath))


class RenderShots(JobOperator):
    """Render the performer through the scene's cameras, to a folder of RGBA images for each"""

    bl_idname = "vcap.render_shots"
    bl_label = "Render Shots"

    directory: StringProperty(
        name="Folder", description="Each camera's folder is made here", subtype="DIR_PATH", options=BROWSER_FIELD
    )
    mode: EnumProperty(
        name="Cameras",
        description="The cameras to render",
        items=[
            ("ANIMATED", "Animated", "Each animated camera, or the scene's camera if there is none"),
            ("SELECTED", "Selected", "Each selected camera"),
            ("MARKERS", "Marker Cut", "On each frame, the camera that the timeline's markers choose"),
        ],
    )
    cameras: StringProperty(
        name="Camera Names",
        description="Cameras to render in place of the mode's, separated by commas",
        options={"HIDDEN", "SKIP_SAVE"},
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.directory:
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, render_shots(self.directory, self.mode, self.cameras))


def _import_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(ImportTake.bl_idname, text="VCap Take (folder, .r3d)")
    menu.layout.operator(ImportBank.bl_idname, text="VCap Bank (folder, .r3d)")


def _render_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.separator()
    menu.layout.operator(RenderShots.bl_idname, text="Render VCap Shots...")


_register_classes, _unregister_classes = bpy.utils.register_classes_factory([ImportTake, ImportBank, RenderShots])


def register() -> None:
    _register_classes()
    bpy.types.TOPBAR_MT_file_import.append(_import_menu)
    bpy.types.TOPBAR_MT_render.append(_render_menu)


def unregister() -> None:
    bpy.types.TOPBAR_MT_render.remove(_render_menu)
    bpy.types.TOPBAR_MT_file_import.remove(_import_menu)
    _unregister_classes()
