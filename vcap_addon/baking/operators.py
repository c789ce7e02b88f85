"""Bake, and Delete Bake."""

from contextlib import suppress

import bpy
from bpy.props import IntProperty

from ...engine.errors import VCapError
from ..jobs import Job, JobOperator, Outcome
from ..performer import active_performer, part, performers
from ..planning import frame_range
from ..sources import is_missing
from .job import bake, blurred, find_due, notice_changes, statement
from .place import delete_bake


def bake_range(start: int | None, end: int | None) -> Job:
    frames = blurred(bpy.context.scene, frame_range(bpy.context.scene, start, end))
    if baked := [each for each in performers(bpy.context.scene) if part(each, "shell") and not is_missing(each)]:
        with suppress(VCapError):  # a bake that is up to date needs no engine, and any other reports this itself
            yield from notice_changes(baked)
    outcome = yield from bake(bpy.context.scene, frames)
    bpy.context.scene.vcap.final = "BAKE"
    return outcome


class Bake(JobOperator):
    """Make each frame's neural picture part of the scene, to render without VCap. Only what changed is baked"""

    bl_idname = "vcap.bake"
    bl_label = "Bake"
    bl_options = {"UNDO"}

    start_frame: IntProperty(
        name="Start",
        description="The first scene frame; by default the scene's",
        subtype="TIME",
        min=0,
        options={"SKIP_SAVE"},
    )
    end_frame: IntProperty(
        name="End",
        description="The last scene frame; by default the scene's",
        subtype="TIME",
        min=0,
        options={"SKIP_SAVE"},
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        ends = [
            getattr(self, name) if self.properties.is_property_set(name) else None
            for name in ("start_frame", "end_frame")
        ]
        return self.start(context, bake_range(*ends))


class AskToBake(JobOperator):
    """Make each frame's neural picture part of the scene, so that it renders without VCap. It first states the size"""

    bl_idname = "vcap.ask_to_bake"
    bl_label = "Bake..."
    bl_options = {"INTERNAL"}

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return self.start(context, _measure())


def _measure() -> Job:
    due = yield from find_due(scene := bpy.context.scene, blurred(scene, frame_range(scene, None, None)))
    if not any(each.frames for each in due):
        return Outcome("Nothing has changed", then=lambda: bpy.ops.vcap.bake("INVOKE_DEFAULT"))
    text = statement(due)
    return Outcome(text, then=lambda: bpy.ops.vcap.confirm_bake("INVOKE_DEFAULT", text=text))


class ConfirmBake(bpy.types.Operator):
    """Start the bake"""

    bl_idname = "vcap.confirm_bake"
    bl_label = "Bake"
    bl_options = {"INTERNAL"}

    text: bpy.props.StringProperty(name="Size", description="What the bake will write", options={"HIDDEN"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_confirm(
            self, event, title="Bake the Performers", message=self.text, confirm_text="Bake"
        )

    def execute(self, context: bpy.types.Context) -> set[str]:
        bpy.ops.vcap.bake("INVOKE_DEFAULT", True)
        return {"FINISHED"}


class DeleteBake(bpy.types.Operator):
    """Delete the active performer's bake, with its files"""

    bl_idname = "vcap.delete_bake"
    bl_label = "Delete Bake"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        performer = active_performer(context)
        return bool(performer and part(performer, "shell"))

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_confirm(self, event)

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            delete_bake(active_performer(context))
        except VCapError as error:
            self.report({"ERROR"}, str(error))
        return {"FINISHED"}


register, unregister = bpy.utils.register_classes_factory([Bake, AskToBake, ConfirmBake, DeleteBake])
