"""The operators, and their entries in Blender's menus."""

from dataclasses import replace

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from ..engine.launch import ROOT
from ..engine.messages import Prepared, PrepareRequest, Sources, Surveyed, SurveyRequest
from .client import ask
from .importing import import_bank, import_take, track
from .jobs import Job, JobOperator
from .method import METHODS
from .performer import active_performer
from .reading import Reading, draw_reading, inherit, values_of
from .shots import render_shots
from .sources import PATH_OPTIONS
from .staging import stage_sample

BROWSER_FIELD = {"HIDDEN", "SKIP_SAVE"} | PATH_OPTIONS
DROPPED = ".r3d;.bag;.db3;.mkv;.mp4;.mov;.json;.txt;.csv"  # a recording, or a file that describes a folder of frames


class _Import(Reading, JobOperator):
    bl_options = {"UNDO"}

    filepath: StringProperty(
        name="Recording", description="The recording's file or folder", subtype="FILE_PATH", options=BROWSER_FIELD
    )
    relative_path: BoolProperty(
        name="Relative Path", description="Store the path relative to the .blend, if that is saved", default=True
    )
    person: IntProperty(
        name="Person",
        description="Whom to follow, counted from the picture's left when first seen. 0 follows the clearest",
        min=0,
        max=6,
        options={"SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Switch to Object Mode first")
        return context.mode == "OBJECT"

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.filepath:
            return self.execute(context)
        if bpy.data.filepath:  # the browser would offer the .blend's name, in every folder
            self.filepath = bpy.path.abspath("//")
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        self.layout.prop(self, "relative_path")
        self.layout.prop(self, "person")
        if hasattr(self, "method"):
            self.layout.prop(self, "method")
        draw_reading(self.layout, self)


class ImportTake(_Import):
    """Import a recorded performance. Choose its file, or open its folder and leave the file name empty"""

    bl_idname = "vcap.import_take"
    bl_label = "Import Take"

    method: EnumProperty(
        name="Method", description="How the neural pictures are made", items=METHODS, options={"SKIP_SAVE"}
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        job = import_take(self.filepath, self.person, values_of(self), self.method)
        return self.start(context, job if self.method == "PAPER" else _then_track(job))


def _then_track(job: Job) -> Job:
    """In the window, tracking follows at once, and gives way to a bank. Scripts, which would wait, ask for it."""
    return replace((yield from job), then=lambda: bpy.ops.vcap.track("INVOKE_DEFAULT", True))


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

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        inherit(self, active_performer(context))
        return super().invoke(context, event)

    def execute(self, context: bpy.types.Context) -> set[str]:
        inherit(self, active_performer(context))
        return self.start(context, import_bank(self.filepath, self.person, values_of(self)))


class Track(JobOperator):
    """Make the performer's mesh and armature from its recordings and clean-up settings"""

    bl_idname = "vcap.track"
    bl_label = "Track"
    bl_options = {"UNDO"}
    gives_way = True

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Import a take, or select its performer, first")
        return active_performer(context) is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, track(active_performer(context)))


class LoadSample(JobOperator):
    """Add a scene with a sample performer, a floor, a light and a camera, ready for F12"""

    bl_idname = "vcap.load_sample"
    bl_label = "Load Sample"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return _Import.poll(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, _sample_scene())


def _sample_scene() -> Job:
    """The slow work comes first, so that a failure or Esc leaves no half-built scene."""
    sample = ROOT / "samples"
    surveyed = yield from ask(SurveyRequest(sample / "take"), Surveyed)
    yield from ask(PrepareRequest(Sources(sample / "take", sample / "bank", len(surveyed.times))), Prepared)
    if bpy.context.scene.objects:
        (bpy.context.window or bpy.context.window_manager.windows[0]).scene = bpy.data.scenes.new("VCap Sample")
    return (yield from stage_sample(sample))


class RenderShots(JobOperator):
    """Render the performer through the scene's cameras, to images with passes or to a video for each"""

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
    file_format: EnumProperty(
        name="Format",
        description="What to write",
        items=[
            ("PNG", "PNG", "sRGB images with straight alpha"),
            ("EXR", "Multilayer EXR", "Linear colour, alpha, depth, normal and confidence"),
            ("MOV", "ProRes 4444", "A video with alpha"),
            ("MP4", "H.264", "A small video, over grey"),
        ],
    )
    composite: BoolProperty(
        name="Set Up Compositor",
        description="Render the scene's camera to EXR, and have the compositor lay it over the set at full sharpness",
        options={"SKIP_SAVE"},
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
        return self.start(
            context, render_shots(self.directory, self.mode, self.cameras, None, None, self.file_format, self.composite)
        )

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        column = self.layout.column()
        column.enabled = not self.composite
        column.prop(self, "mode")
        column.prop(self, "file_format")
        self.layout.prop(self, "composite")


class _Drop(bpy.types.FileHandler):
    bl_file_extensions = DROPPED

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return bool(context.area and context.area.type in ("VIEW_3D", "OUTLINER"))


class DropTake(_Drop):
    bl_idname, bl_label, bl_import_operator = "VCAP_FH_take", "VCap Take", ImportTake.bl_idname


class DropBank(_Drop):
    bl_idname, bl_label, bl_import_operator = "VCAP_FH_bank", "VCap Bank", ImportBank.bl_idname

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return super().poll_drop(context) and active_performer(context) is not None


def _import_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(ImportTake.bl_idname, text="VCap Take (RGBD)")
    menu.layout.operator(ImportBank.bl_idname, text="VCap Bank (RGBD)")


def _render_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.separator()
    menu.layout.operator("vcap.ask_to_bake", text="Bake VCap Performers...")
    menu.layout.operator(RenderShots.bl_idname, text="Render VCap Shots...")


_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [ImportTake, ImportBank, Track, LoadSample, RenderShots, DropTake, DropBank]
)


def register() -> None:
    _register_classes()
    bpy.types.TOPBAR_MT_file_import.append(_import_menu)
    bpy.types.TOPBAR_MT_render.append(_render_menu)


def unregister() -> None:
    bpy.types.TOPBAR_MT_render.remove(_render_menu)
    bpy.types.TOPBAR_MT_file_import.remove(_import_menu)
    _unregister_classes()
