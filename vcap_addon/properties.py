"""What a .blend stores, as `Object.vcap` and `Scene.vcap`."""

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ..engine.choices import AUTOMATIC
from .baking.shell import sync_scene
from .bank import arrange_cards
from .compositor import follow_scene
from .controls import apply_floor, apply_look, apply_time
from .corrections import apply_corrections
from .method import METHODS
from .reading import Reading
from .sources import PATH_OPTIONS

STILL: dict[str, set[str]] = {"options": set()}  # cannot be keyframed


def _is_bank(settings: "ObjectSettings", candidate: bpy.types.Object) -> bool:
    return candidate.vcap.role == "BANK"


def _final_changed(settings: "SceneSettings", context: bpy.types.Context) -> None:
    sync_scene(settings.id_data)
    follow_scene(settings.id_data)


_TIME = STILL | {"update": lambda settings, _: apply_time(settings.id_data)}
_LOOK = STILL | {"update": lambda settings, _: apply_look(settings.id_data)}
_FLOOR = STILL | {"update": lambda settings, _: apply_floor(settings.id_data)}


class BankView(bpy.types.PropertyGroup):
    frame: IntProperty(name="Frame", description="The bank's frame that this view is, counted from 0", **STILL)
    angle: FloatProperty(
        name="Angle", description="Where it sees the performer from; 0 is the front", unit="ROTATION", **STILL
    )
    use: BoolProperty(
        name="Use",
        description="Fuse this view into the performer. Switch off one that is blurred or badly cut out, then update",
        default=True,
        update=lambda view, _: arrange_cards(view.id_data),
        **STILL,
    )


class ObjectSettings(Reading, bpy.types.PropertyGroup):
    role: EnumProperty(
        name="Role",
        description="What this object is to VCap",
        items=[
            ("NONE", "None", "An ordinary object", 0),
            ("PERFORMER", "Performer", "The person in a take", 1),
            ("BANK", "Bank", "A recording of a performer from all sides", 2),
            ("SENSOR", "Sensor", "The camera that filmed a take", 3),
            ("RIG", "Armature", "A performer's tracked skeleton", 4),
            ("CROP", "Crop Box", "A box outside which a performer does not show", 5),
            ("SHELL", "Bake", "The mesh that carries a performer's baked pictures", 6),
        ],
        **STILL,
    )
    version: IntProperty(name="Format Version", description="The format of these settings", **STILL)

    # A performer's and a bank's
    source: StringProperty(
        name="Recording", description="The recording's file or folder", subtype="FILE_PATH", options=PATH_OPTIONS
    )
    person: IntProperty(
        name="Person",
        description="Whom to follow, counted from the picture's left when first seen. 0 follows the clearest",
        min=0,
        max=6,
        **STILL,
    )
    near: FloatProperty(
        name="Nearest",
        description="Whatever is nearer to the sensor than this is not the performer",
        unit="LENGTH",
        min=0,
        **STILL,
    )
    far: FloatProperty(
        name="Farthest",
        description="Whatever is farther from the sensor than this is not the performer",
        unit="LENGTH",
        default=AUTOMATIC.far,
        min=0,
        soft_max=10,
        **STILL,
    )
    mattes: StringProperty(
        name="Mattes",
        description="A folder with an image for each frame, white or opaque on the performer, to replace VCap's own",
        subtype="DIR_PATH",
        options=PATH_OPTIONS,
    )

    # A bank's
    coverage: PointerProperty(
        name="Coverage",
        description="What the bank shows of the performer; magenta was never seen",
        type=bpy.types.Image,
    )
    views: CollectionProperty(name="Views", description="The bank's frames that VCap chose to fuse", type=BankView)
    active_view: IntProperty(name="View", description="The view that is selected in the list", **STILL)

    # A performer's parts
    bank: PointerProperty(
        name="Bank",
        description="The recording that shows the performer from all sides. Without one, the take is its own bank",
        type=bpy.types.Object,
        poll=_is_bank,
    )
    sensor: PointerProperty(name="Sensor", description="The camera that filmed the take", type=bpy.types.Object)
    rig: PointerProperty(name="Armature", description="The tracked skeleton", type=bpy.types.Object)
    crop: PointerProperty(name="Crop Box", description="Only what is inside this box shows", type=bpy.types.Object)
    shell: PointerProperty(name="Bake", description="The mesh that carries the baked pictures", type=bpy.types.Object)
    offsets: PointerProperty(name="Offsets", description="How clothes move, a row for each frame", type=bpy.types.Image)
    sound: PointerProperty(name="Sound", description="The recording's sound", type=bpy.types.Sound)

    # What the engine said of a performer
    stage_from_world: FloatVectorProperty(
        name="Stage from World",
        description="The matrix, row by row, from the recording's world to this object's own space",
        size=16,
        **STILL,
    )
    times: StringProperty(name="Frame Times", description="The second at which each frame was filmed, as a JSON list")
    notes: StringProperty(name="Notes", description="What the engine said about the recordings, one note a line")
    identity: StringProperty(name="Identity", description="Names the tracked mesh and motion that this object holds")
    tracked_with: StringProperty(name="Tracked With", description="The recordings and choices behind them, as JSON")
    bake_name: StringProperty(name="Bake Name", description="Tells this performer's bake from the others'")

    # A performer's controls
    method: EnumProperty(name="Method", description="How the neural pictures are made", items=METHODS, **STILL)
    weights: StringProperty(
        name="Weights",
        description="A .safetensors file that `vcap train` wrote for this method. If empty, VCap's own are used",
        subtype="FILE_PATH",
        options=PATH_OPTIONS,
    )
    start_frame: IntProperty(
        name="Start Frame", description="The scene frame on which the take starts", subtype="TIME", **_TIME
    )
    in_frame: IntProperty(
        name="In", description="The recording's first frame to play, counted from 0", min=0, subtype="TIME", **_TIME
    )
    out_frame: IntProperty(
        name="Out", description="The recording's last frame to play, counted from 0", min=0, subtype="TIME", **_TIME
    )
    timing: EnumProperty(
        name="Timing",
        description="How the scene's time becomes the recording's",
        items=[
            ("SPEED", "Speed", "Play at a steady speed from the start frame", 0),
            ("KEYED", "Keyframed", "Show the second that Source Time gives", 1),
        ],
        **_TIME,
    )
    speed: FloatProperty(
        name="Speed",
        description="Seconds of the recording for each second of the scene. Below 0 it plays backwards",
        default=1,
        min=-100,
        max=100,
        soft_min=-4,
        soft_max=4,
        **_TIME,
    )
    ends: EnumProperty(
        name="Ends",
        description="What shows before the in point and after the out point",
        items=[("HOLD", "Hold", "The first and the last frame stay", 0), ("LOOP", "Loop", "The take repeats", 1)],
        **_TIME,
    )
    exposure: FloatProperty(
        name="Exposure",
        description="Stops by which to brighten the performer",
        min=-10,
        max=10,
        soft_min=-3,
        soft_max=3,
        **_LOOK,
    )
    temperature: FloatProperty(
        name="Temperature",
        description="Kelvins of the light to cancel. Lower makes the performer bluer; 6500 changes nothing",
        subtype="COLOR_TEMPERATURE" if bpy.app.version >= (4, 3) else "NONE",
        default=6500,
        min=1800,
        max=20000,
        step=1000,
        precision=0,
        **_LOOK,
    )
    tint: FloatProperty(
        name="Tint", description="Stops of green to take away. Below 0 it adds green", min=-1, max=1, **_LOOK
    )
    light: FloatProperty(
        name="Scene Light",
        description="The share of the scene's light that the performer takes under F12. At 0 they look as filmed",
        subtype="FACTOR",
        min=0,
        max=1,
        **_LOOK,
    )
    show_unseen: BoolProperty(
        name="Unseen Parts", description="Tint the parts that no recording saw, in the viewport only", **_LOOK
    )
    show_points: BoolProperty(
        name="Live Points", description="Draw the points that the sensor measured on this frame", **STILL
    )
    floor_height: FloatProperty(
        name="Floor Height",
        description="How far the real floor is above the one that VCap found",
        unit="LENGTH",
        step=0.5,
        precision=3,
        **_FLOOR,
    )
    floor_tilt: FloatVectorProperty(
        name="Floor Tilt",
        description="Turns about X and Y that stand the performer upright",
        size=2,
        subtype="XYZ",
        unit="ROTATION",
        step=10,
        **_FLOOR,
    )
    corrections: StringProperty(
        name="Corrections", description="Each posed bone's transforms by the recording's frame, as JSON", default="{}"
    )
    fade: IntProperty(
        name="Fade",
        description="The recording's frames over which a corrected pose fades in and out. At 1, no other frame changes",
        subtype="TIME",
        default=4,
        min=1,
        soft_max=30,
        update=lambda settings, _: apply_corrections(settings.id_data),
        **STILL,
    )

    # A sensor's, in format 1
    keyed_start: IntProperty(
        name="Keyed Start", description="The start frame that the keys assume", subtype="TIME", **STILL
    )
    keyed_fps: FloatProperty(name="Keyed Rate", description="The frames a second that the keys assume", **STILL)


class SceneSettings(bpy.types.PropertyGroup):
    final: EnumProperty(
        name="F12 Shows",
        description="How performers appear in Blender's own render",
        items=[
            ("BAKE", "Neural Bake", "Their neural pictures. What is missing or out of date is baked first", 0),
            (
                "COMPOSITE",
                "Composited Shots",
                "Only their shadows and reflections; the compositor adds rendered shots",
                1,
            ),
            ("MESH", "Textured Mesh", "Their meshes, as the viewport has them", 2),
        ],
        update=_final_changed,
        **STILL,
    )
    show_neural: BoolProperty(
        name="Neural Preview", description="Show the neural picture of the current frame in the camera view", **STILL
    )


_register_classes, _unregister_classes = bpy.utils.register_classes_factory([BankView, ObjectSettings, SceneSettings])


def register() -> None:
    _register_classes()
    bpy.types.Object.vcap = PointerProperty(name="VCap", description="This object's settings", type=ObjectSettings)
    bpy.types.Scene.vcap = PointerProperty(name="VCap", description="This scene's settings", type=SceneSettings)


def unregister() -> None:
    del bpy.types.Object.vcap, bpy.types.Scene.vcap
    _unregister_classes()
