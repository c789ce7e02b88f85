"""The VCap tab in the 3D viewport's sidebar."""

import math

import bpy
from bpy.types import Context, Object, UILayout

from ..engine.errors import VCapError
from . import jobs
from .baking.status import bake_status
from .corrections import corrected_frames
from .drawing import draw_progress, paragraph
from .performer import active_performer, needs_tracking, part, times_of
from .preferences import draw_engine, has_engine
from .preview import feed
from .sources import is_missing
from .timing import FRAME, SOURCE_TIME


class Tab(bpy.types.Panel):
    bl_category = "VCap"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"


class Sidebar(Tab):
    bl_idname = "VCAP_PT_sidebar"
    bl_label = "VCap"

    def draw(self, context: Context) -> None:
        draw_progress(self.layout)
        if not has_engine():
            draw_engine(self.layout, context)
            return
        layout = self.layout.column()
        layout.enabled = not jobs.is_busy()
        imports = layout.row(align=True)
        imports.operator("vcap.import_take", text="Take", icon="IMPORT")
        imports.operator("vcap.import_bank", text="Bank", icon="IMPORT")
        performer = active_performer(context)
        if performer is None:
            layout.operator("vcap.load_sample", icon="SCENE_DATA")
            return
        layout.label(text=performer.name, icon="OUTLINER_OB_ARMATURE")
        bank = part(performer, "bank")
        for holder in (holder for holder in (performer, bank) if holder and is_missing(holder)):
            paragraph(layout, context, f"The recording of '{holder.name}' is missing.", "ERROR")
            layout.operator("vcap.relink", icon="FILE_FOLDER").bank = holder == bank
        if needs_tracking(performer) and not jobs.running:
            tracked = part(performer, "rig")
            advice = "Import a bank, or track the take alone."
            if performer.vcap.method == "PAPER":
                advice = "The preview and Render Shots are ready. Track for a moving mesh and for F12."
            paragraph(layout, context, "The mesh is out of date." if tracked else advice)
            layout.operator("vcap.track", text="Update" if tracked else "Track", icon="FILE_REFRESH")
        for note in performer.vcap.notes.splitlines():
            paragraph(layout, context, note)


class _Section(Tab):
    """A panel about the active performer."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        performer = active_performer(context)
        return performer is not None and FRAME in performer

    def draw(self, context: Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        try:
            self.draw_section(self.layout, active_performer(context), context)
        except VCapError as error:
            paragraph(self.layout, context, str(error), "ERROR")


class Preview(_Section):
    bl_idname = "VCAP_PT_preview"
    bl_label = "Preview"

    def draw_section(self, layout: UILayout, performer: Object, context: Context) -> None:
        row = layout.row(align=True)
        row.use_property_split = False
        row.prop(context.scene.vcap, "show_neural", text="Neural", toggle=True)
        row.prop(performer.vcap, "show_points", text="Points", toggle=True)
        row.prop(performer.vcap, "show_unseen", text="Unseen", toggle=True)
        if feed.problem:
            paragraph(layout, context, feed.problem, "ERROR")
        elif context.scene.vcap.show_neural and context.space_data.region_3d.view_perspective != "CAMERA":
            layout.operator("view3d.view_camera", text="Look Through the Camera", icon="VIEW_CAMERA")
        layout.operator("vcap.add_orbit_camera", icon="OUTLINER_OB_CAMERA")


class Final(_Section):
    bl_idname = "VCAP_PT_final"
    bl_label = "Final Render"

    def draw_section(self, layout: UILayout, performer: Object, context: Context) -> None:
        layout.row().prop(performer.vcap, "method", expand=True)
        layout.prop(performer.vcap, "weights")
        layout.prop(context.scene.vcap, "final")
        if context.scene.vcap.final == "BAKE" and not jobs.running:
            paragraph(layout, context, *bake_status(performer, context))
        column = layout.column()
        column.enabled = not jobs.is_busy()
        row = column.row(align=True)
        row.operator("vcap.ask_to_bake", icon="RENDER_STILL")
        row.operator("vcap.delete_bake", text="", icon="TRASH")
        column.operator("vcap.render_shots", text="Render Shots...", icon="RENDER_ANIMATION")


class Time(_Section):
    bl_idname = "VCAP_PT_time"
    bl_label = "Time"

    def draw_section(self, layout: UILayout, performer: Object, context: Context) -> None:
        settings, column = performer.vcap, layout.column(align=True)
        column.prop(settings, "in_frame")
        column.prop(settings, "out_frame")
        layout.row().prop(settings, "timing", expand=True)
        if settings.timing == "SPEED":
            column = layout.column(align=True)
            column.prop(settings, "start_frame")
            column.prop(settings, "speed")
        else:
            keyed = layout.column()
            keyed.use_property_decorate = True
            keyed.prop(performer, f'["{SOURCE_TIME}"]', text="Source Time")
        layout.row().prop(settings, "ends", expand=True)
        layout.label(text=f"Showing frame {performer[FRAME]} of 0 to {len(times_of(performer)) - 1}")
        layout.operator("vcap.fit_frame_range", icon="PREVIEW_RANGE")


class Look(_Section):
    bl_idname = "VCAP_PT_look"
    bl_label = "Look"
    bl_options = {"DEFAULT_CLOSED"}

    def draw_section(self, layout: UILayout, performer: Object, context: Context) -> None:
        for name in ("exposure", "temperature", "tint", "light"):
            layout.prop(performer.vcap, name)


def _draw_recording(layout: UILayout, holder: Object) -> None:
    layout.prop(holder.vcap, "source")
    layout.prop(holder.vcap, "person")
    column = layout.column(align=True)
    column.prop(holder.vcap, "near")
    column.prop(holder.vcap, "far")
    layout.prop(holder.vcap, "mattes")


class CleanUp(_Section):
    bl_idname = "VCAP_PT_clean_up"
    bl_label = "Clean-up"
    bl_options = {"DEFAULT_CLOSED"}

    def draw_section(self, layout: UILayout, performer: Object, context: Context) -> None:
        _draw_recording(layout, performer)
        layout.operator(
            "vcap.edit_crop_box", text=f"{'Select' if part(performer, 'crop') else 'Add'} Crop Box", icon="CUBE"
        )
        layout.separator()
        column = layout.column()
        column.enabled = part(performer, "rig") is not None
        column.prop(performer.vcap, "floor_height")
        column.prop(performer.vcap, "floor_tilt")
        column.separator()
        if performer.vcap.method == "PAPER":
            paragraph(column, context, "Corrections move the mesh, but not the Paper method's pictures.")
        column.operator("vcap.correct_pose", icon="POSE_HLT")
        column.prop(performer.vcap, "fade")
        if frames := corrected_frames(performer):
            paragraph(column, context, f"Corrected frames: {', '.join(map(str, frames))}", "KEYFRAME_HLT")
            row = column.row(align=True)
            row.operator("vcap.clear_correction", text="Clear This Frame")
            row.operator("vcap.clear_correction", text="Clear All").everywhere = True


class BankViews(bpy.types.UIList):
    bl_idname = "VCAP_UL_bank_views"

    def draw_item(
        self,
        context: Context,
        layout: UILayout,
        data: object,
        item: bpy.types.PropertyGroup,
        icon: int,
        active_data: object,
        active_property: str,
    ) -> None:
        layout.use_property_split = False
        layout.prop(item, "use", text=item.name)
        layout.label(text=f"{math.degrees(item.angle):.0f}°")


class Bank(_Section):
    bl_idname = "VCAP_PT_bank"
    bl_label = "Bank"
    bl_options = {"DEFAULT_CLOSED"}

    def draw_section(self, layout: UILayout, performer: Object, context: Context) -> None:
        layout.prop(performer.vcap, "bank")
        if bank := part(performer, "bank"):
            _draw_recording(layout, bank)
            layout.template_list(BankViews.bl_idname, "", bank.vcap, "views", bank.vcap, "active_view", rows=5)
            if bank.vcap.coverage and bank.vcap.coverage.preview:
                layout.template_icon(bank.vcap.coverage.preview.icon_id, scale=10)


class Engine(Tab):
    bl_idname = "VCAP_PT_engine"
    bl_label = "Engine"
    bl_options = {"DEFAULT_CLOSED"}
    bl_order = 100

    @classmethod
    def poll(cls, context: Context) -> bool:
        return has_engine()

    def draw(self, context: Context) -> None:
        draw_engine(self.layout, context)
        self.layout.operator("vcap.load_sample", icon="SCENE_DATA")


register, unregister = bpy.utils.register_classes_factory(
    [Sidebar, Preview, Time, Look, CleanUp, BankViews, Bank, Final, Engine]
)
