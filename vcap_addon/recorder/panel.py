"""The Record panel of the VCap tab."""

from pathlib import Path

import bpy

from .. import jobs
from ..drawing import paragraph
from ..preferences import has_engine
from . import operators


class RecordPanel(bpy.types.Panel):
    bl_idname = "VCAP_PT_record"
    bl_label = "Record"
    bl_category = "VCap"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_options = {"DEFAULT_CLOSED"}
    bl_order = 90

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return has_engine()

    def draw(self, context: bpy.types.Context) -> None:
        settings, buttons = context.window_manager.vcap_recorder, self.layout.row(align=True)
        buttons.scale_y = 1.4
        if operators.exchange:
            buttons.alert = True
            buttons.operator("vcap.stop_recording", icon="SNAP_FACE")
        else:
            buttons.enabled = not jobs.is_busy()
            buttons.operator("vcap.record", text="Bank", icon="REC").bank = True
            buttons.operator("vcap.record", text="Take", icon="REC").bank = False
        layout = self.layout.column()
        layout.enabled = not jobs.is_busy()
        if operators.sdk_is_missing:
            paragraph(layout, context, "Recording needs the RealSense SDK.", "ERROR")
            layout.operator("vcap.install_realsense", icon="IMPORT")
        for kind in "take", "bank":
            if path := getattr(settings, kind):
                layout.operator(f"vcap.import_{kind}", text=f"Import {Path(path).stem}", icon="IMPORT").filepath = path
        layout.separator()
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(settings, "folder")
        for group in ("countdown", "turn", "length"), ("size", "fps"), ("camera",):
            column = layout.column(align=True)
            for name in group:
                column.prop(settings, name)
            layout.separator()
        layout.use_property_split = False
        layout.prop(settings, "relock")


register, unregister = bpy.utils.register_classes_factory([RecordPanel])
