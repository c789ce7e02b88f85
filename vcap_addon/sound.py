"""A take's sound, packed in the .blend and kept in step with the take in the sequencer."""

import math
import tempfile
from pathlib import Path

import bpy

from .performer import discard
from .timing import played, scene_fps

MOST_LOOPS = 200


def add_sound(performer: bpy.types.Object, scene: bpy.types.Scene, wave: bytes) -> None:
    if bpy.app.build_options.audaspace:
        channel = 1 + max((strip.channel for strip in _strips(scene)), default=0)
        performer.vcap.sound = _new_strip(scene, performer.name, wave, channel, 0).sound
        place_sound(performer)


def place_sound(performer: bpy.types.Object) -> None:
    """A strip for each pass through the take, muted unless it plays at its own speed. Deleted strips stay deleted."""
    settings, (first, last, step) = performer.vcap, played(performer)
    for scene in performer.users_scene if settings.sound else ():
        ours = [strip for strip in _strips(scene) if getattr(strip, "sound", None) == settings.sound]
        if not ours:
            continue
        strip, *repeats = sorted(ours, key=lambda each: each.frame_final_start)
        for repeat in repeats:
            _strips(scene).remove(repeat)
        strip.mute, length = settings.timing == "KEYED" or settings.speed != 1, (last - first + step) * scene_fps(scene)
        looping = settings.ends == "LOOP" and not strip.mute and settings.sound.packed_file
        passes = min(math.ceil((scene.frame_end + 1 - settings.start_frame) / length), MOST_LOOPS) if looping else 1
        for count in range(max(passes, 1)):
            start, end = (settings.start_frame + round(each * length) for each in (count, count + 1))
            if count:
                previous, strip = (
                    strip,
                    _new_strip(scene, strip.name, settings.sound.packed_file.data, strip.channel, start),
                )
                spare, strip.sound, strip.volume = strip.sound, settings.sound, previous.volume
                discard(spare)
            channel = strip.channel
            strip.frame_offset_start = round(first * scene_fps(scene))
            strip.frame_final_duration = max(end - start, 1)
            strip.frame_start, strip.channel = start - strip.frame_offset_start, channel


def _strips(scene: bpy.types.Scene) -> bpy.types.bpy_prop_collection:
    editor = scene.sequence_editor_create()
    return editor.strips if bpy.app.version >= (4, 4) else editor.sequences


def _new_strip(scene: bpy.types.Scene, name: str, wave: bytes, channel: int, start: int) -> bpy.types.bpy_struct:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (file := Path(folder) / "Take.wav").write_bytes(wave)
        strip = _strips(scene).new_sound(name, str(file), channel, start)
        strip.sound.pack()
    return strip
