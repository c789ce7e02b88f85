"""Builds the demo's .blend, in a Blender that the engine started."""

import math
import sys
from pathlib import Path

import bpy

from ..engine.errors import VCapError
from . import register
from .importing import import_bank, import_take
from .jobs import run
from .performer import placement_of

SWEEP = 60  # degrees that the camera swings to each side of the sensor
DISTANCE = 3.2  # metres from the performer: a 50 mm lens then frames 2.3 m


def main(blend: Path, take: Path, bank: Path) -> None:
    if bpy.app.version < (4, 2):
        sys.exit(f"VCap needs Blender 4.2 or later, not {bpy.app.version_string}")
    bpy.ops.wm.read_factory_settings(use_empty=True)
    register()
    try:
        run(import_take(str(take)))
        run(import_bank(str(bank)))
    except VCapError as error:
        sys.exit(str(error))

    scene, performer = bpy.context.scene, bpy.context.view_layer.objects.active
    performer.name = "Performer"
    for child in performer.children:
        child.name = child.vcap.role.title()
    for holder in (performer, performer.vcap.bank):
        holder.vcap.source = bpy.path.relpath(holder.vcap.source, start=str(blend.parent))

    times = placement_of(performer).times
    scene.frame_end = scene.frame_start + round(times[-1] * scene.render.fps)
    scene.render.resolution_x = scene.render.resolution_y = 720
    scene.render.film_transparent = True
    scene.view_settings.view_transform = "Standard"
    scene.camera = _add_swinging_camera(scene)
    scene.frame_set(scene.frame_start)
    _look_through_camera()
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=str(blend), compress=True)


def _add_swinging_camera(scene: bpy.types.Scene) -> bpy.types.Object:
    target = bpy.data.objects.new("Camera Target", None)
    target.location.z, target.empty_display_size = 0.9, 0.1
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    camera.constraints.new("TRACK_TO").target = target
    for item in (target, camera):
        scene.collection.objects.link(item)
    for share in (0, 0.25, 0.5, 0.75, 1):
        angle = math.radians(SWEEP * (2 * share - 1))
        camera.location = DISTANCE * math.sin(angle), -DISTANCE * math.cos(angle), 1.3
        camera.keyframe_insert(
            "location", frame=round(scene.frame_start + share * (scene.frame_end - scene.frame_start))
        )
    return camera


def _look_through_camera() -> None:
    for area in (area for screen in bpy.data.screens for area in screen.areas if area.type == "VIEW_3D"):
        area.spaces.active.region_3d.view_perspective = "CAMERA"
