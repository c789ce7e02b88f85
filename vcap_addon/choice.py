"""Which cameras Render Shots looks through."""

import csv
from typing import Literal

import bpy

from ..engine.errors import VCapError
from .animation import is_animated

Mode = Literal["ANIMATED", "SELECTED", "MARKERS"]


def scene_cameras(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """With those that are the scene's or a marker's camera without being in the scene."""
    candidates = [*scene.objects, scene.camera, *(marker.camera for marker in scene.timeline_markers)]
    return [item for item in dict.fromkeys(candidates) if item and item.type == "CAMERA"]


def choose_cameras(context: bpy.types.Context, mode: Mode, names: str = "") -> list[bpy.types.Object]:
    """`names`, separated by commas, override `mode`.

    An empty list stands for the scene's camera on each frame, which Blender switches at markers.
    """
    cameras = scene_cameras(context.scene)
    if names:
        return _named(cameras, names)
    if mode == "ANIMATED":
        return [camera for camera in cameras if camera.vcap.role != "SENSOR" and is_animated(camera)]
    if mode == "SELECTED":
        if selected := [camera for camera in cameras if camera in context.view_layer.objects.selected[:]]:
            return selected
        raise VCapError("No camera is selected. Select the cameras to render.")
    if not any(marker.camera for marker in context.scene.timeline_markers):
        raise VCapError("No timeline marker has a camera. Use Marker > Bind Camera to Markers in the timeline.")
    return []


def _named(cameras: list[bpy.types.Object], names: str) -> list[bpy.types.Object]:
    known = [camera.name for camera in cameras]
    wanted = [names] if names in known else next(csv.reader([names], skipinitialspace=True))
    for name in wanted:
        if name not in known:
            raise VCapError(f"The scene has no camera named '{name}'. Its cameras are: {', '.join(known) or 'none'}.")
    return [camera for camera in cameras if camera.name in wanted]
