"""What a .blend stores of shapes. A model is a mesh that carries its own file; a figure is an object that plays one."""

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ..sources import PATH_OPTIONS

VERSION = 1
CACHE = "Shape"  # the modifier that plays a figure
UP_AXES = [
    ("AUTO", "Automatic", "Found from the motion"),
    *((axis, axis, f"The motion's {axis} axis points up") for axis in ("X", "Y", "Z", "-X", "-Y", "-Z")),
]


def is_model(mesh: bpy.types.Mesh) -> bool:
    return mesh.vcap_shape.version > 0


def is_figure(item: bpy.types.Object | None) -> bool:
    return item is not None and item.type == "MESH" and item.vcap_shape.version > 0 and is_model(item.data)


def retime(figure: bpy.types.Object) -> None:
    if cache := figure.modifiers.get(CACHE):
        cache.frame_start = figure.vcap_shape.first_frame + figure.vcap_shape.offset


class ModelSettings(bpy.types.PropertyGroup):
    version: IntProperty(description="Of these settings; 0 on an ordinary mesh", options={"HIDDEN"})
    file: StringProperty(description="The model's file, in base 64", options={"HIDDEN"})
    vertices: IntProperty(description="How many the model moves", options={"HIDDEN"})
    is_built_in: BoolProperty(description="Whether this is the built-in body", options={"HIDDEN"})


class Role(bpy.types.PropertyGroup):
    joint: StringProperty(name="Joint", description="The motion's joint that is taken for this one")
    found: StringProperty(description="The joint that was found for it automatically", options={"HIDDEN"})


class JointName(bpy.types.PropertyGroup):
    pass


class FigureSettings(bpy.types.PropertyGroup):
    version: IntProperty(description="Of these settings; 0 on an ordinary object", options={"HIDDEN"})
    armature: PointerProperty(
        name="Armature",
        description="Whose evaluated animation the figure follows, in place of the BVH file",
        type=bpy.types.Object,
        poll=lambda _, item: item.type == "ARMATURE",
    )
    bvh: StringProperty(name="BVH", description="The motion's file", subtype="FILE_PATH", options=PATH_OPTIONS)
    first_frame: IntProperty(description="The scene frame on which the motion began", options={"HIDDEN"})
    offset: FloatProperty(
        name="Offset",
        description="Frames by which the figure plays late, or early if negative",
        subtype="TIME",
        unit="TIME",
        options=set(),
        update=lambda settings, _: retime(settings.id_data),
    )
    loop: BoolProperty(name="Loop", description="Repeat the motion until the scene ends", options=set())
    in_place: BoolProperty(name="In Place", description="Stay over the object's origin", options=set())
    variation: FloatProperty(
        name="Variation",
        description="How much the folds and the flesh differ from the likeliest",
        subtype="FACTOR",
        min=0,
        max=3,
        options=set(),
    )
    seed: IntProperty(name="Seed", description="Which variation", min=0, options=set())
    up: EnumProperty(name="Up", description="The motion's up axis", items=UP_AXES, options=set())
    roles: CollectionProperty(type=Role, description="The joint map")
    joints: CollectionProperty(type=JointName, description="The motion's joints")
    generated_with: StringProperty(description="The settings that the cache was made with", options={"HIDDEN"})


class SceneSettings(bpy.types.PropertyGroup):
    model: PointerProperty(
        name="Model",
        description="The shape model that new figures get. With none, they get the built-in body",
        type=bpy.types.Mesh,
        poll=lambda _, mesh: is_model(mesh),
    )


_OWNERS = {bpy.types.Mesh: ModelSettings, bpy.types.Object: FigureSettings, bpy.types.Scene: SceneSettings}
_register, _unregister = bpy.utils.register_classes_factory([Role, JointName, *_OWNERS.values()])


def register() -> None:
    _register()
    for owner, settings in _OWNERS.items():
        owner.vcap_shape = PointerProperty(type=settings)


def unregister() -> None:
    for owner in _OWNERS:
        del owner.vcap_shape
    _unregister()
