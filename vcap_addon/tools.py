"""The small operators that act on the active performer."""

import bpy
from bpy.props import BoolProperty, StringProperty

from ..engine.errors import VCapError
from .corrections import clear_corrections, corrected_frames
from .operators import BROWSER_FIELD
from .performer import active_performer, part
from .sources import relink
from .staging import add_crop_box, add_orbit_camera, fit_frame_range
from .timing import FRAME
from .upkeep import keep_poses


class _Tool(bpy.types.Operator):
    bl_options = {"REGISTER", "UNDO"}
    needs_rig = False

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        performer = active_performer(context)
        cls.poll_message_set("Track the take first" if performer else "Import a take, or select its performer, first")
        return bool(performer and (part(performer, "rig") or not cls.needs_rig))


def _performer(context: bpy.types.Context) -> bpy.types.Object:
    """The one that `poll` found."""
    return active_performer(context)


def _select(context: bpy.types.Context, item: bpy.types.Object) -> None:
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    for other in context.selected_objects:
        other.select_set(False)
    item.hide_set(False)
    item.select_set(True)
    context.view_layer.objects.active = item


class AddOrbitCamera(_Tool):
    """Add a camera that circles the performer once during the scene's frames, and make it the scene's camera"""

    bl_idname = "vcap.add_orbit_camera"
    bl_label = "Add Orbit Camera"

    def execute(self, context: bpy.types.Context) -> set[str]:
        add_orbit_camera(context.scene, active_performer(context), (0, 360))
        return {"FINISHED"}


class EditCropBox(_Tool):
    """Select the box outside which the performer does not show, to move and scale it. Delete it to crop nothing"""

    bl_idname = "vcap.edit_crop_box"
    bl_label = "Crop Box"

    def execute(self, context: bpy.types.Context) -> set[str]:
        performer = active_performer(context)
        _select(context, part(performer, "crop") or add_crop_box(context.scene, performer))
        return {"FINISHED"}


class FitFrameRange(_Tool):
    """Set the scene's frame range to one pass through the take"""

    bl_idname = "vcap.fit_frame_range"
    bl_label = "Fit Scene Range"

    def execute(self, context: bpy.types.Context) -> set[str]:
        fit_frame_range(context.scene, active_performer(context))
        return {"FINISHED"}


class CorrectPose(_Tool):
    """Pose the armature where tracking is wrong. The pose stays with this frame of the take, and needs no keyframe"""

    bl_idname = "vcap.correct_pose"
    bl_label = "Correct Pose"
    needs_rig = True

    def execute(self, context: bpy.types.Context) -> set[str]:
        _select(context, _performer(context).vcap.rig)
        bpy.ops.object.mode_set(mode="POSE")
        return {"FINISHED"}


class ClearCorrection(_Tool):
    """Go back to the tracked pose"""

    bl_idname = "vcap.clear_correction"
    bl_label = "Clear Correction"
    needs_rig = True

    everywhere: BoolProperty(
        name="All Frames", description="Clear every frame's, not only this one's", options={"SKIP_SAVE"}
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        keep_poses(context.scene)
        performer = _performer(context)
        frame = performer.evaluated_get(context.evaluated_depsgraph_get())[FRAME]
        clear_corrections(performer, corrected_frames(performer) if self.everywhere else [frame])
        return {"FINISHED"}


class Relink(_Tool):
    """Find a recording that has moved. Other missing recordings that moved with it are found too"""

    bl_idname = "vcap.relink"
    bl_label = "Relink"
    bl_options = {"UNDO"}

    filepath: StringProperty(
        name="Recording", description="The recording's file or folder", subtype="FILE_PATH", options=BROWSER_FIELD
    )
    relative_path: BoolProperty(
        name="Relative Path", description="Store the path relative to the .blend, if that is saved", default=True
    )
    bank: BoolProperty(
        name="Bank", description="Relink the performer's bank, not its take", options={"HIDDEN", "SKIP_SAVE"}
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        performer = active_performer(context)
        try:
            count = relink((self.bank and part(performer, "bank")) or performer, self.filepath)
        except VCapError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.report({"INFO"}, f"Relinked {count} path{'s' * (count != 1)}")
        return {"FINISHED"}


register, unregister = bpy.utils.register_classes_factory(
    [AddOrbitCamera, EditCropBox, FitFrameRange, CorrectPose, ClearCorrection, Relink]
)
