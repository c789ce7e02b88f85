"""What `vcap bench` times inside Blender. Each function runs in a Blender of its own, which the engine started."""

import json
import os
import sys
from pathlib import Path

import bpy
import numpy as np

from ..engine import messages
from ..engine.bench.report import hand_over, seconds
from . import client, register
from .command import execute
from .jobs import run
from .shots import plan_shots
from .staging import add_orbit_camera, fit_frame_range

SIZE = 1280, 1024
MOST_FRAMES = 60
JUMPS = 100  # to random frames


def main(job: Path) -> None:
    name, values = json.loads(job.read_bytes())
    register()
    hand_over(globals()[name](**values) or {})
    client.stop_idle_worker()  # its memory counts only once it has been waited for
    os._exit(0)  # the bpy module may hang while it exits


def stage(take: str, bank: str | None, blend: str, plan: str | None = None) -> dict[str, float]:
    """A saved scene with a frame for each of the take's, and an orbit. `plan` gets the request for its shots."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    times = {"Import Take": seconds(bpy.ops.vcap.import_take, filepath=take)}
    tracking = (lambda: bpy.ops.vcap.import_bank(filepath=bank)) if bank else bpy.ops.vcap.track
    times["Import Bank, once prepared" if bank else "Track, once prepared"] = seconds(tracking)
    scene, performer = bpy.context.scene, bpy.context.view_layer.objects.active
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.render.fps = max(round(1 / np.median(np.diff([*json.loads(performer.vcap.times), 1e9]))), 1)
    fit_frame_range(scene, performer)
    scene.frame_end = min(scene.frame_end, MOST_FRAMES)
    add_orbit_camera(scene, performer, (0, 360))
    bpy.ops.wm.save_as_mainfile(filepath=blend)
    if plan:
        request = run(plan_shots(bpy.context, [], range(1, scene.frame_end + 1), Path(plan).parent))
        Path(plan).write_bytes(messages.encode(request, Path(plan).parent))
    return times


def operators(take: str, bank: str | None, out: str, motion: str) -> dict[str, float]:
    times = stage(take, bank, str(Path(out) / "shot.blend"))
    scene = bpy.context.scene
    frames = np.random.default_rng(0).integers(1, scene.frame_end + 1, JUMPS).tolist()
    times["Going to a frame, without drawing"] = seconds(lambda: list(map(scene.frame_set, frames))) / JUMPS
    for kind in ("PNG", "EXR", "MP4"):
        shots = seconds(bpy.ops.vcap.render_shots, directory=out, file_format=kind)
        times[f"Render Shots as {kind}, a 1280x1024 frame"] = shots / scene.frame_end
    times["Bake, a frame"] = seconds(bpy.ops.vcap.bake) / scene.frame_end
    times["Bake with nothing to do, a frame"] = seconds(bpy.ops.vcap.bake) / scene.frame_end
    times["Import BVH"] = seconds(bpy.ops.vcap.import_motions, filepath=motion)
    times["Export Figures as GLB"] = seconds(bpy.ops.vcap.export_figures, filepath=str(Path(out) / "figure.glb"))
    return times


def command(blend: str, arguments: list[str]) -> None:
    """As `blender -b FILE -c vcap`, which would need the extension installed."""
    bpy.ops.wm.open_mainfile(filepath=blend)
    if status := execute(arguments):
        sys.exit(status)
