"""Ready-made pieces of a scene: an orbit camera, a crop box, and the sample's set."""

import math
from pathlib import Path

import bpy
import numpy as np

from .cameras import image_size
from .controls import apply_all
from .importing import import_bank, import_take
from .jobs import Job, Outcome
from .native.curves import add_keys, new_action, use_action
from .native.meshes import new_mesh
from .native.nodes import material_tree
from .performer import active_performer, attach, editable
from .timing import played, scene_fps

LENS, SENSOR = 50.0, 36.0  # millimetres
ROOM = 1.3  # the orbit's frame over the performer's size
GLANCES = 16  # frames looked at for where the performer goes
LOOKING_DOWN = math.radians(8)


def bounds(scene: bpy.types.Scene, performer: bpy.types.Object) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the size [3] of the space that the performer moves in during the scene, in its own axes."""
    corners, now = [], scene.frame_current
    for frame in [*np.linspace(scene.frame_start, scene.frame_end, GLANCES).astype(int).tolist(), now]:
        scene.frame_set(frame)
        corners += list(map(tuple, performer.evaluated_get(bpy.context.evaluated_depsgraph_get()).bound_box))
    return (np.min(corners, axis=0) + np.max(corners, axis=0)) / 2, np.ptp(corners, axis=0)


def add_orbit_camera(
    scene: bpy.types.Scene, performer: bpy.types.Object, degrees: tuple[float, float]
) -> bpy.types.Object:
    """It turns from one angle to the other over the scene's frames, with 0 on the sensor's side."""
    (middle, size), (width, height) = bounds(scene, performer), image_size(scene)
    span = max(size[2] * max(width / height, 1), max(size[:2]) * max(height / width, 1), 0.5)
    distance = ROOM * span * LENS / SENSOR
    pivot, camera = (
        bpy.data.objects.new("Orbit", None),
        bpy.data.objects.new("Orbit Camera", bpy.data.cameras.new("Orbit Camera")),
    )
    pivot.parent, pivot.location, pivot.empty_display_size = performer, middle, 0.1
    camera.parent, camera.data.lens, camera.data.dof.focus_object = pivot, LENS, pivot
    camera.location = 0, -distance * math.cos(LOOKING_DOWN), distance * math.sin(LOOKING_DOWN)
    camera.rotation_euler.x, camera.data.clip_end = (
        math.pi / 2 - LOOKING_DOWN,
        1000 * max(performer.matrix_world.to_scale()),
    )
    action, turns = new_action("Orbit"), np.outer(np.radians(degrees), [0, 0, 1])
    add_keys(action, "rotation_euler", np.array([scene.frame_start, scene.frame_end + 1]), turns)
    use_action(pivot.animation_data_create(), action)
    for item in (pivot, camera):
        editable(performer.users_collection[0]).objects.link(item)
    scene.camera = camera
    return camera


def add_crop_box(scene: bpy.types.Scene, performer: bpy.types.Object) -> bpy.types.Object:
    (middle, size), box = bounds(scene, performer), bpy.data.objects.new(f"{performer.name} Crop", None)
    box.empty_display_type, box.location, box.scale = "CUBE", middle, size / 2 + 0.2
    attach(performer, box, "CROP")
    apply_all(performer)
    return box


def fit_frame_range(scene: bpy.types.Scene, performer: bpy.types.Object) -> None:
    first, last, _ = played(performer)
    scene.frame_start = start = performer.vcap.start_frame
    scene.frame_end = start + round((last - first) * scene_fps(scene) / (abs(performer.vcap.speed) or 1))


def stage_sample(sample: Path) -> Job:
    """The sample's performer in the present scene, with a floor, a sun and a camera that swings around them."""
    yield from import_take(str(sample / "take"))
    performer = active_performer(bpy.context)
    assert performer
    for item, name in ((performer, "Performer"), (performer.vcap.sensor, "Sensor")):
        item.name = name
    yield from import_bank(str(sample / "bank"))
    scene, performer = bpy.context.scene, active_performer(bpy.context)
    scene.render.resolution_x, scene.render.resolution_y, scene.render.fps = 720, 720, 30
    fit_frame_range(scene, performer)
    add_orbit_camera(scene, performer, (-60, 60)).name = "Camera"
    _add_set(scene)
    scene.frame_set(scene.frame_start)
    for area in (area for window in bpy.context.window_manager.windows for area in window.screen.areas):
        if area.type == "VIEW_3D":
            area.spaces.active.region_3d.view_perspective = "CAMERA"
    return Outcome("Loaded the sample. Press Space to play it, and F12 to render it")


def _add_set(scene: bpy.types.Scene) -> None:
    corners = 200 * np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    floor = bpy.data.objects.new("Floor", new_mesh("Floor", corners, np.arange(4)[None]))
    material, tree = material_tree("Floor")
    material.diffuse_color = 0.3, 0.29, 0.27, 1
    tree.add("ShaderNodeOutputMaterial", tree.add("ShaderNodeBsdfDiffuse", material.diffuse_color[:]))
    tree.arrange()
    floor.data.materials.append(material)
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.location, sun.rotation_euler, sun.data.energy, sun.data.angle = (-2, -2, 3), (0.85, 0, -0.8), 3.5, 0.1
    for item in (floor, sun):
        scene.collection.objects.link(item)
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color = 0.3, 0.36, 0.45
    if scene.world.node_tree:
        scene.world.node_tree.nodes["Background"].inputs[0].default_value = (*scene.world.color, 1)
