"""Telling the user whether the current frame's bake still holds."""

import bpy

from ..cameras import engine_camera
from ..performer import part
from ..planning import scene_camera, view_of
from .job import bake_frame, out_of_date
from .material import follows_view
from .shell import shown_frames


def bake_status(performer: bpy.types.Object, context: bpy.types.Context) -> tuple[str, str]:
    """A sentence and an icon."""
    scene, graph, shell = context.scene, context.evaluated_depsgraph_get(), part(performer, "shell")
    if not part(performer, "rig"):
        return "Not tracked yet, so F12 shows a still.", "INFO"
    if shell is None or scene.frame_current not in shown_frames(performer):
        return "This frame is not baked yet. F12 bakes it first.", "INFO"
    view = view_of(performer, graph, engine_camera(scene_camera(scene).evaluated_get(graph), scene))
    if view and out_of_date(performer, [bake_frame(performer, scene, scene.frame_current, view)]):
        return "The camera or the performer has changed since the bake. F12 bakes it again.", "ERROR"
    if not follows_view(shell, scene):
        return "The view transform has changed since the bake. F12 follows it.", "ERROR"
    return "This frame's bake is up to date.", "CHECKMARK"
