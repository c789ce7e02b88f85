"""What the user says of a recording when importing it: a range of its frames, and what loose images cannot state."""

import math
from pathlib import Path
from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, FloatVectorProperty, IntProperty, StringProperty

from ..engine.source import DEFAULT_FPS, UNITS, Source

FRESH: dict[str, Any] = {"options": {"SKIP_SAVE"}}  # one import's values never reach the next unseen
SENSOR = (
    "lens",
    "field_of_view",
    "focal",
    "centre",
    "depth_unit",
    "custom_unit",
    "rate",
)  # a bank starts with its take's
RANGE = "first_frame", "last_frame"


class Reading:
    """Properties of both import operators, and of the object that an import makes."""

    first_frame: IntProperty(
        name="First Frame",
        description="The first frame to use, counted from 0. One recording can hold both a bank and a take",
        min=0,
        subtype="TIME",
        **FRESH,
    )
    last_frame: IntProperty(
        name="Last Frame",
        description="The last frame to use. -1 is the recording's last",
        default=-1,
        min=-1,
        subtype="TIME",
        **FRESH,
    )
    lens: EnumProperty(
        name="Lens",
        description="The colour camera's lens, for a recording that does not state it",
        items=[
            ("STATED", "From the Recording", "The recording has its own calibration", 0),
            ("FOV", "Field of View", "A centred lens, by its angle from left to right", 1),
            ("PIXELS", "Pixels", "The focal lengths and the centre, from a calibration", 2),
        ],
        **FRESH,
    )
    field_of_view: FloatProperty(
        name="Field of View",
        description="From the colour image's left edge to its right",
        unit="ROTATION",
        subtype="ANGLE",
        default=math.radians(69),
        min=math.radians(2),
        max=math.radians(169),
        **FRESH,
    )
    focal: FloatVectorProperty(
        name="Focal Length",
        description="fx and fy, in pixels",
        size=2,
        subtype="XYZ",
        default=(525, 525),
        min=10,
        **FRESH,
    )
    centre: FloatVectorProperty(
        name="Centre",
        description="cx and cy, in pixels from the top left. Zero is the image's middle",
        size=2,
        subtype="XYZ",
        min=0,
        **FRESH,
    )
    depth_unit: EnumProperty(
        name="Depth Unit",
        description="What a depth image's values count, for a recording that does not state it",
        items=[
            ("USUAL", "Usual", "Millimetres in 16-bit images, and metres in floating-point ones", 0),
            ("MM", "Millimetres", "A value of 1000 is one metre", 1),
            ("CM", "Centimetres", "A value of 100 is one metre", 2),
            ("M", "Metres", "A value of 1 is one metre", 3),
            ("CUSTOM", "Other", "Any number of values to the metre", 4),
        ],
        **FRESH,
    )
    custom_unit: FloatProperty(
        name="Per Metre",
        description="What a distance in metres is multiplied by to be stored",
        default=5000,
        min=1,
        max=1e6,
        **FRESH,
    )
    rate: FloatProperty(
        name="Frame Rate",
        description="Frames a second, for a recording that does not state it",
        default=DEFAULT_FPS,
        min=0.1,
        max=1000,
        **FRESH,
    )
    depth_folder: StringProperty(
        name="Depth Folder",
        description="The depth images, if they are neither beside the colour nor in a folder called depth",
        **FRESH,
    )


def values_of(settings: Any, names: tuple[str, ...] = (*SENSOR, *RANGE, "depth_folder")) -> dict[str, Any]:
    """Plain values, which outlast an operator's run and undo."""
    values = {name: getattr(settings, name) for name in names}
    return values | {name: tuple(values[name]) for name in ("focal", "centre") if name in values}


def assign(settings: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(settings, name, value)


def inherit(operator: bpy.types.Operator, performer: bpy.types.Object | None) -> None:
    """Give a bank's import the take's values, where it has none of its own."""
    if performer:
        unset = tuple(name for name in SENSOR if not operator.properties.is_property_set(name))
        assign(operator, values_of(performer.vcap, unset))


def described(path: Path, values: dict[str, Any], depth: Path | None) -> Path | Source:
    """The plain path if nothing is said of it."""
    unit, lens, last = values["depth_unit"], values["lens"], values["last_frame"]
    source = Source(
        path,
        start=values["first_frame"],
        stop=last + 1 if last >= 0 else None,
        focal=values["focal"] if lens == "PIXELS" else None,
        centre=values["centre"] if lens == "PIXELS" and any(values["centre"]) else None,
        field_of_view=math.degrees(values["field_of_view"]) if lens == "FOV" else None,
        depth_unit=1 / values["custom_unit"] if unit == "CUSTOM" else UNITS.get(unit.lower()),
        fps=values["rate"] if values["rate"] != DEFAULT_FPS else None,
        depth=depth,
    )
    return path if source == Source(path) else source


def draw_reading(layout: bpy.types.UILayout, settings: Any) -> None:
    column = layout.column(align=True)
    for name in RANGE:
        column.prop(settings, name)
    header, body = layout.panel("VCAP_loose_images")
    header.label(text="Loose Images")
    if body:
        body.prop(settings, "lens")
        for name in {"FOV": ["field_of_view"], "PIXELS": ["focal", "centre"]}.get(settings.lens, []):
            body.prop(settings, name)
        body.prop(settings, "depth_unit")
        if settings.depth_unit == "CUSTOM":
            body.prop(settings, "custom_unit")
        body.prop(settings, "rate")
        body.prop(settings, "depth_folder")
