"""The shape operators, and their entries in Blender's menus."""

from collections.abc import Callable
from pathlib import Path

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context, Event

from ...engine.errors import VCapError
from ...engine.motion.files import find_motions, read_map, write_map
from ..jobs import Job, JobOperator, Outcome
from ..operators import BROWSER_FIELD
from ..performer import active_performer
from ..sources import PATH_OPTIONS, resolve
from . import figures, models
from .exporting import FORMATS, THROUGH_BLENDER, export_figures
from .selection import active_figure, chosen_figures


class _Shape(JobOperator):
    """Subclasses give a `job`, or `act` at once; and what they need, with the message for when it is absent."""

    bl_options = {"UNDO"}
    needs: tuple[Callable[[Context], object], str] = (lambda _: True, "")

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set(cls.needs[1] if context.mode in ("OBJECT", "POSE") else "Switch to Object Mode first")
        return context.mode in ("OBJECT", "POSE") and bool(cls.needs[0](context))

    def execute(self, context: Context) -> set[str]:
        def job() -> Job:
            result = self.job(bpy.context)
            return result if isinstance(result, Outcome) else (yield from result)

        return self.start(context, job())


class _Browsing(_Shape):
    filepath: StringProperty(name="File", description="The file", subtype="FILE_PATH", options=BROWSER_FIELD)
    suggestion = ""  # the name that a browser for saving opens with

    def invoke(self, context: Context, event: Event) -> set[str]:
        if self.filepath or getattr(self, "directory", ""):
            return self.execute(context)
        self.filepath = self.suggestion
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class _Saving(_Browsing):
    bl_options = set()
    check_existing: BoolProperty(description="Warn before a file is replaced", default=True, options={"HIDDEN"})


class _Playing:
    loop: BoolProperty(name="Loop", description="Repeat the motion until the scene ends")
    in_place: BoolProperty(name="In Place", description="Stay over the object's origin, without the root's travel")
    joint_map: StringProperty(
        name="Joint Map",
        description="The path of a saved joint map, for a skeleton that is misread",
        options=PATH_OPTIONS,
    )

    def playing(self) -> figures.Options:
        return figures.Options(self.loop, self.in_place, read_map(resolve(self.joint_map)) if self.joint_map else None)


class _Training:
    decoder: EnumProperty(
        name="Decoder",
        description="What the network learns",
        items=[
            ("CORRECTIONS", "Corrections", "What skinning misses; sound in any pose"),
            ("DIRECT", "Direct", "The vertices themselves, as published; only for poses like those it has seen"),
        ],
        options={"SKIP_SAVE"},
    )


_FIGURE = active_figure, "Select a figure first"


class ImportMotions(_Playing, _Browsing):
    """Add a figure for each BVH file: the scene's shape model, or the built-in body, performing that motion"""

    bl_idname = "vcap.import_motions"
    bl_label = "Import BVH"

    filter_glob: StringProperty(description="The files that the browser lists", default="*.bvh", options={"HIDDEN"})
    directory: StringProperty(description="The files' folder", subtype="DIR_PATH", options=BROWSER_FIELD)
    files: CollectionProperty(
        type=bpy.types.OperatorFileListElement, description="The files in that folder", options={"HIDDEN", "SKIP_SAVE"}
    )
    spacing: FloatProperty(name="Spacing", description="Between several figures", default=1.2, min=0, unit="LENGTH")
    stagger: IntProperty(name="Stagger", description="Frames by which each figure is offset from the last", min=0)
    relative_path: BoolProperty(
        name="Relative Path", description="Store the paths relative to the .blend, if that is saved", default=True
    )

    def job(self, context: Context) -> Job:
        paths = [resolve(self.directory) / file.name for file in self.files if file.name]
        found = find_motions(paths or [resolve(self.filepath or self.directory)])
        return figures.add_from_files(found, self.playing(), self.spacing, self.stagger, self.relative_path)


class FollowArmature(_Playing, _Shape):
    """Add a figure that performs the active armature's animation, with its actions, NLA strips and constraints"""

    bl_idname = "vcap.follow_armature"
    bl_label = "Follow Armature"
    needs = (
        (lambda context: getattr(context.view_layer.objects.active, "type", "") == "ARMATURE"),
        "Select an armature first",
    )

    def job(self, context: Context) -> Job:
        return figures.add_from_armature(context.view_layer.objects.active.session_uid, self.playing())


class Regenerate(_Shape):
    """Make the selected figures' meshes again, from their motions and settings as they are now"""

    bl_idname = "vcap.regenerate"
    bl_label = "Regenerate"
    needs = _FIGURE

    def job(self, context: Context) -> Job:
        return figures.regenerate([figure.session_uid for figure in chosen_figures(context)])


class EditMotion(_Shape):
    """Put the figure's motion on an armature of its own, whose animation can be edited"""

    bl_idname = "vcap.edit_motion"
    bl_label = "Edit on an Armature"
    needs = _FIGURE

    def job(self, context: Context) -> Job:
        return figures.give_armature(chosen_figures(context)[0].session_uid)


class TrainFromPerformer(_Training, _Shape):
    """Make a textured shape model of the active performer, from its take and any other selected takes of its bank"""

    bl_idname = "vcap.shape_from_performer"
    bl_label = "Model from Performer"
    needs = active_performer, "Import a take, or select its performer, first"

    def job(self, context: Context) -> Job:
        return models.train_from_performers(active_performer(context), self.decoder == "DIRECT")


class TrainFromObject(_Training, _Shape):
    """Make a shape model of the selected meshes as they move through the scene's frames, simulations included"""

    bl_idname = "vcap.shape_from_object"
    bl_label = "Model from Object"
    needs = (
        (lambda context: any(item.type == "MESH" for item in context.view_layer.objects.selected)),
        "Select an animated mesh first",
    )

    fit_skeleton: BoolProperty(
        name="Fit Skeleton",
        description="Fit a humanoid skeleton, even if the meshes have an armature",
        options={"SKIP_SAVE"},
    )

    def job(self, context: Context) -> Job:
        return models.train_from_objects(self.fit_skeleton, self.decoder == "DIRECT")


class LoadModel(_Browsing):
    """Load a shape model from a file into this .blend"""

    bl_idname = "vcap.load_shape"
    bl_label = "Load Shape Model"

    def job(self, context: Context) -> Job:
        return models.load_model(resolve(self.filepath))


class SaveModel(_Saving):
    """Write the scene's shape model to a file, for other projects and for the command line"""

    bl_idname = "vcap.save_shape"
    bl_label = "Save Shape Model"
    needs = (lambda context: context.scene.vcap_shape.model), "Choose a model first"
    suggestion = "model.shape"

    def job(self, context: Context) -> Outcome:
        models.save_model(context.scene.vcap_shape.model, path := resolve(self.filepath))
        return Outcome(f"Wrote {path}")


class LoadMap(_Browsing):
    """Give the selected figures a saved joint map, and regenerate them"""

    bl_idname = "vcap.load_joint_map"
    bl_label = "Load Joint Map"
    needs = _FIGURE

    def job(self, context: Context) -> Job:
        joints = read_map(resolve(self.filepath))
        for figure in chosen_figures(context):
            figures.set_map(figure, joints)
        return figures.regenerate([figure.session_uid for figure in chosen_figures(context)])


class SaveMap(_Saving):
    """Write the figure's joint map to a file, for other motions of the same skeleton"""

    bl_idname = "vcap.save_joint_map"
    bl_label = "Save Joint Map"
    needs, suggestion = _FIGURE, "joints.json"

    def job(self, context: Context) -> Outcome:
        write_map(
            path := resolve(self.filepath),
            {role.name: role.joint for role in chosen_figures(context)[0].vcap_shape.roles},
        )
        return Outcome(f"Wrote {path}")


class ExportFigures(_Saving):
    """Write the selected figures as a mesh sequence, or as a character for game engines"""

    bl_idname = "vcap.export_figures"
    bl_label = "Export Figures"
    needs, suggestion = _FIGURE, "figures.glb"

    file_format: EnumProperty(
        name="Format",
        description="What to write, if the file's name does not say",
        items=[(suffix.upper(), *words) for suffix, words in FORMATS.items()],
        default="GLB",
    )
    triangles: IntProperty(name="Triangles", description="The most that the mesh may have; 0 keeps them all", min=0)
    morphs: IntProperty(name="Morphs", description="Morph targets that add the corrections to skinning", min=0, max=64)

    def check(self, context: Context) -> bool:
        """Blender's browser calls this to keep the name in step with the format."""
        before, path = self.filepath, Path(self.filepath)
        if path.name and not before.endswith(("/", "\\")):
            self.filepath = f"{before.removesuffix(path.suffix * _is_format(path))}.{self.file_format.lower()}"
        return self.filepath != before

    def draw(self, context: Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        self.layout.prop(self, "file_format")
        if self.file_format not in ("ABC", "USDC", "BVH"):
            self.layout.prop(self, "triangles")
        if self.file_format == "GLB":
            self.layout.prop(self, "morphs")

    def job(self, context: Context) -> Job:
        path = resolve(self.filepath)
        if 0 < self.triangles < 100:
            raise VCapError("A figure needs at least 100 triangles. Allow more, or 0 to keep them all.")
        path = path if _is_format(path) else path.with_name(f"{path.name}.{self.file_format.lower()}")
        return export_figures(chosen_figures(context), path, self.triangles, self.morphs)


class DropMotions(bpy.types.FileHandler):
    bl_idname, bl_label, bl_import_operator = "VCAP_FH_motions", "VCap Figures", ImportMotions.bl_idname
    bl_file_extensions = ".bvh"

    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return context.area is not None and context.area.type == "VIEW_3D"


def _is_format(path: Path) -> bool:
    return path.suffix.lower()[1:] in FORMATS or path.suffix.lower() in THROUGH_BLENDER


def _import_menu(menu: bpy.types.Menu, context: Context) -> None:
    menu.layout.operator(ImportMotions.bl_idname, text="VCap Figures (.bvh)")


def _export_menu(menu: bpy.types.Menu, context: Context) -> None:
    menu.layout.operator(ExportFigures.bl_idname, text="VCap Figures (.glb, .abc, .usdc, ...)")


_MAKING = [DropMotions, ImportMotions, FollowArmature, Regenerate, EditMotion, TrainFromPerformer, TrainFromObject]
_register, _unregister = bpy.utils.register_classes_factory(
    [*_MAKING, LoadModel, SaveModel, LoadMap, SaveMap, ExportFigures]
)


def register() -> None:
    _register()
    bpy.types.TOPBAR_MT_file_import.append(_import_menu)
    bpy.types.TOPBAR_MT_file_export.append(_export_menu)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_export.remove(_export_menu)
    bpy.types.TOPBAR_MT_file_import.remove(_import_menu)
    _unregister()
