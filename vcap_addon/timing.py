"""Scene time to the take's frames, as drivers on the performer.

Mesh, armature, sensor and renderer all read the frame from there, so they cannot disagree, with or without the add-on.
"""

import bpy
import numpy as np

from .native.curves import Variable, drive, set_keys
from .performer import times_of

# The performer's custom properties.
FRAME = "vcap_frame"  # the take's frame on the nearest whole scene frame
NEIGHBOUR = "vcap_neighbour"  # the same on the next nearest
POSE = "vcap_pose"  # between those two, for motion blur
SOURCE_TIME = "vcap_source_time"  # seconds, for the user to keyframe

TIE = 0.2  # milliseconds: halfway between two frames, rounding noise must not choose
JUMP = 12  # frames; a longer step is a loop's end or a cut, and is not blurred


def scene_fps(scene: bpy.types.Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def played(performer: bpy.types.Object) -> tuple[float, float, float]:
    """The seconds of the in and out points, and those that a frame lasts."""
    times, settings = times_of(performer), performer.vcap
    last = min(settings.out_frame, len(times) - 1)
    return times[min(settings.in_frame, last)], times[last], times[-1] / (len(times) - 1) if len(times) > 1 else 1.0


def variable(performer: bpy.types.Object, name: str) -> Variable:
    return performer, f'["{name}"]'


def _driven(name: str) -> str:
    """The path for a custom property's driver, which needs its final dot.

    Blender 4.5 writes each driven value of an object back to itself, in a step that drivers wait for unless their
    path ends in a bracket. Those race with it, and now and then get the last frame's value back.
    """
    return f'["{name}"].'


def upgrade_clock(performer: bpy.types.Object) -> None:
    for name in (FRAME, NEIGHBOUR, POSE) if performer.animation_data else ():
        if curve := performer.animation_data.drivers.find(f'["{name}"]'):
            curve.data_path = _driven(name)


def set_clock(performer: bpy.types.Object) -> None:
    upgrade_clock(performer)
    for name, first, description in (
        (FRAME, 0, "The recording's frame that shows now"),
        (NEIGHBOUR, 0, "The recording's frame that motion blur leads to"),
        (POSE, 0.0, "The recording's frame that the armature is posed in"),
        (SOURCE_TIME, 0.0, "The second of the recording to show. Keyframe it to freeze, ramp or reverse the take"),
    ):
        if name not in performer:
            performer[name] = first
            performer.id_properties_ui(name).update(description=description)
    performer.id_properties_ui(SOURCE_TIME).update(subtype="TIME_ABSOLUTE", precision=3, step=1)

    variables: dict[str, Variable] = {"fps": (None, "render.fps"), "base": (None, "render.fps_base")}
    if performer.vcap.timing == "KEYED":
        variables = {"time": variable(performer, SOURCE_TIME)}
    times = 1000 * times_of(performer)
    starts = np.append(times[0] - 1, (times[:-1] + times[1:]) / 2 + TIE)
    for name, frame in ((FRAME, "round(frame)"), (NEIGHBOUR, "ceil(frame)+floor(frame)-round(frame)")):
        table = drive(performer, _driven(name), _milliseconds(performer, frame), **variables)
        set_keys(table, starts, np.arange(len(times)), "CONSTANT")
    between = f"a+(b-a)*abs(frame-round(frame)) if abs(b-a)<{JUMP} else a"
    drive(performer, _driven(POSE), between, a=variable(performer, FRAME), b=variable(performer, NEIGHBOUR))


def _milliseconds(performer: bpy.types.Object, frame: str) -> str:
    """An expression for the recording's time on a scene frame."""
    settings, (first, last, step) = performer.vcap, (1000 * seconds for seconds in played(performer))
    origin = first if settings.speed >= 0 else last
    time = f"{origin:.3f}+({frame}-{settings.start_frame})*base/fps*{1000 * settings.speed:.3f}"
    if settings.timing == "KEYED":
        time = "1000*time"
    if settings.ends == "LOOP":
        start, period = f"{first - step / 2 + TIE:.3f}", f"{last - first + step:.5f}"
        time = f"{start}+fmod(fmod({time}-{start},{period})+{period},{period})"
    return f"clamp({time},{first:.3f},{last:.3f})"
