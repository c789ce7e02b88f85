"""The VCap tab in the 3D viewport's sidebar."""

import textwrap

import bpy

from . import jobs
from .performer import active_performer, bank_of

CHARACTER_WIDTH = 7  # pixels at a UI scale of 1, with room for the margins; labels do not wrap by themselves


class Sidebar(bpy.types.Panel):
    bl_idname = "VCAP_PT_sidebar"
    bl_label = "VCap"
    bl_category = "VCap"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"

    def draw(self, context: bpy.types.Context) -> None:
        if jobs.running:
            self.layout.progress(factor=jobs.running.meter.fraction, text=jobs.running.meter.text)
            self.layout.label(text="Press Esc to cancel")
        layout = self.layout.column()
        layout.enabled = not jobs.running
        imports = layout.column(align=True)
        imports.operator("vcap.import_take", icon="IMPORT")
        imports.operator("vcap.import_bank", icon="IMPORT")
        if performer := active_performer(context):
            _draw_performer(layout.box(), performer, context)
            layout.operator("vcap.render_shots", icon="RENDER_ANIMATION")


def _draw_performer(layout: bpy.types.UILayout, performer: bpy.types.Object, context: bpy.types.Context) -> None:
    layout.use_property_split, layout.use_property_decorate = True, False
    layout.label(text=performer.name, icon="OUTLINER_OB_ARMATURE")
    layout.prop(performer.vcap, "source", text="Take")
    if bank := bank_of(performer):
        layout.prop(bank.vcap, "source", text="Bank")
    layout.prop(performer.vcap, "start_frame")
    if bank and bank.vcap.coverage and bank.vcap.coverage.preview:
        layout.template_icon(bank.vcap.coverage.preview.icon_id, scale=10)
    width = max(int(context.region.width / (CHARACTER_WIDTH * context.preferences.system.ui_scale)) - 10, 10)
    for note in (
        performer.vcap.notes.splitlines() if bank else ["With no bank, only the sides seen in the take are known."]
    ):
        column = layout.column(align=True)
        for index, line in enumerate(textwrap.wrap(note, width)):
            column.label(text=line, icon="BLANK1" if index else "INFO")


register, unregister = bpy.utils.register_classes_factory([Sidebar])
