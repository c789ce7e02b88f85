"""The Shape panels in the sidebar's VCap tab."""

import bpy
from bpy.types import Context

from .. import jobs
from ..drawing import paragraph
from ..panel import Tab
from ..preferences import has_engine
from .caches import cache_of
from .figures import fingerprint
from .selection import active_figure, chosen_figures

LABELS = {"Spine2": "Chest", "Arm": "Upper Arm", "ForeArm": "Forearm", "UpLeg": "Thigh", "Leg": "Shin"}


class Shape(Tab):
    bl_idname = "VCAP_PT_shape"
    bl_label = "Motion to Shape"
    bl_order = 50

    @classmethod
    def poll(cls, context: Context) -> bool:
        return has_engine()

    def draw(self, context: Context) -> None:
        layout = self.layout.column()
        layout.enabled = not jobs.is_busy()
        row = layout.row(align=True)
        row.prop(context.scene.vcap_shape, "model", text="", placeholder="Built-in Body")
        row.operator("vcap.load_shape", text="", icon="FILE_FOLDER")
        row.operator("vcap.save_shape", text="", icon="FILE_TICK")
        column = layout.column(align=True)
        column.operator("vcap.shape_from_performer", icon="OUTLINER_OB_ARMATURE")
        column.operator("vcap.shape_from_object", icon="OUTLINER_OB_MESH")
        layout.separator()
        column = layout.column(align=True)
        column.operator("vcap.import_motions", text="Import BVH...", icon="IMPORT")
        column.operator("vcap.follow_armature", icon="ARMATURE_DATA")


class _OfFigure(Tab):
    bl_parent_id = Shape.bl_idname

    @classmethod
    def poll(cls, context: Context) -> bool:
        return active_figure(context) is not None


class Figure(_OfFigure):
    bl_idname = "VCAP_PT_figure"
    bl_label = "Figure"

    def draw(self, context: Context) -> None:
        figure, layout = chosen_figures(context)[0], self.layout.column()
        settings, layout.enabled = figure.vcap_shape, not jobs.is_busy()
        layout.use_property_split, layout.use_property_decorate = True, False
        if not settings.armature:
            layout.prop(settings, "bvh")
        for name in ("armature", "up", "offset", "loop", "in_place"):
            layout.prop(settings, name)
        column = layout.column(align=True)
        column.active = not figure.data.vcap_shape.is_built_in
        column.prop(settings, "variation")
        column.prop(settings, "seed")
        layout.separator()
        if not cache_of(figure):
            paragraph(layout, context, "Its cache is missing.", "ERROR")
        elif settings.generated_with != fingerprint(figure, context.scene):
            paragraph(layout, context, "The settings have changed.")
        column = layout.column(align=True)
        column.operator("vcap.regenerate", icon="FILE_REFRESH")
        if not settings.armature:
            column.operator("vcap.edit_motion", icon="POSE_HLT")
        column.operator("vcap.export_figures", text="Export...", icon="EXPORT")


class JointMap(_OfFigure):
    bl_idname = "VCAP_PT_joint_map"
    bl_label = "Joint Map"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        settings, column = chosen_figures(context)[0].vcap_shape, self.layout.column(align=True)
        column.use_property_split, column.use_property_decorate = True, False
        for role in settings.roles:
            bone = role.name.removeprefix("Left").removeprefix("Right")
            label = LABELS.get(bone, bone) + f".{role.name[0]}" * (bone != role.name)
            column.prop_search(role, "joint", settings, "joints", text=label, icon="BONE_DATA")
        row = self.layout.row(align=True)
        row.operator("vcap.load_joint_map", text="Load...", icon="FILE_FOLDER")
        row.operator("vcap.save_joint_map", text="Save...", icon="FILE_TICK")


register, unregister = bpy.utils.register_classes_factory([Shape, Figure, JointMap])
