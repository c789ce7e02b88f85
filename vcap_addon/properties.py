"""What a .blend stores, as `Object.vcap`."""

import bpy
from bpy.props import EnumProperty, FloatProperty, FloatVectorProperty, IntProperty, PointerProperty, StringProperty

from .sensor import retime_sensors

FORMAT_VERSION = 1  # raised when a stored value changes its meaning

# From 4.5, Blender warns about `//` in a path property unless it has this option, which older versions refuse.
PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def _is_bank(settings: "ObjectSettings", candidate: bpy.types.Object) -> bool:
    return candidate.vcap.role == "BANK"


def _start_changed(settings: "ObjectSettings", context: bpy.types.Context) -> None:
    retime_sensors(settings.id_data, context.scene)


class ObjectSettings(bpy.types.PropertyGroup):
    role: EnumProperty(
        name="Role",
        description="What this object is to VCap",
        items=[
            ("NONE", "None", "An ordinary object", 0),
            ("PERFORMER", "Performer", "The person in a take", 1),
            ("BANK", "Bank", "A recording of a performer from all sides", 2),
            ("SENSOR", "Sensor", "The camera that filmed a take", 3),
        ],
        options=set(),
    )
    version: IntProperty(name="Format Version", description="The format of these settings", options=set())
    source: StringProperty(
        name="Recording", description="The recording's file or folder", subtype="FILE_PATH", options=PATH_OPTIONS
    )

    # A bank's
    coverage: PointerProperty(
        name="Coverage",
        description="What the bank shows of the performer; magenta was never seen",
        type=bpy.types.Image,
    )

    # A performer's
    bank: PointerProperty(
        name="Bank",
        description="The recording that shows the performer from all sides. Without one, the take is its own bank",
        type=bpy.types.Object,
        poll=_is_bank,
    )
    start_frame: IntProperty(
        name="Start Frame",
        description="The scene frame on which the take starts",
        options=set(),
        update=_start_changed,
    )
    stage_from_world: FloatVectorProperty(
        name="Stage from World",
        description="The matrix, row by row, from the recording's world to this object's own space",
        size=16,
        options=set(),
    )
    times: StringProperty(name="Frame Times", description="The second at which each frame was filmed, as a JSON list")
    notes: StringProperty(name="Notes", description="What the engine said about the recordings, one note a line")

    # A sensor's
    keyed_start: IntProperty(name="Keyed Start", description="The start frame that the keys assume", options=set())
    keyed_fps: FloatProperty(name="Keyed Rate", description="The frame rate that the keys assume", options=set())


def register() -> None:
    bpy.utils.register_class(ObjectSettings)
    bpy.types.Object.vcap = PointerProperty(type=ObjectSettings)


def unregister() -> None:
    del bpy.types.Object.vcap
    bpy.utils.unregister_class(ObjectSettings)
