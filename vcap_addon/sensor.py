"""The camera that filmed a take, as a child of its performer."""

import math

import bpy
import numpy as np
from mathutils import Matrix, Quaternion

from ..engine.camera import Camera
from ..engine.messages import Surveyed
from .animation import keyed_curves
from .cameras import FLIP, SENSOR_WIDTH, lens_settings
from .timing import scene_fps


def add_sensor(performer: bpy.types.Object, surveyed: Surveyed, scene: bpy.types.Scene) -> bpy.types.Object:
    """It has keys only for what changes during the take: the pose when handheld, the lens when it refocuses."""
    name = f"{performer.name} Sensor"
    sensor = bpy.data.objects.new(name, bpy.data.cameras.new(name))
    sensor.parent, sensor.rotation_mode = performer, "QUATERNION"
    sensor.data.sensor_fit, sensor.data.sensor_width, sensor.data.display_size = "HORIZONTAL", SENSOR_WIDTH, 0.3
    sensor.vcap.role = "SENSOR"
    sensor.vcap.keyed_start, sensor.vcap.keyed_fps = performer.vcap.start_frame, scene_fps(scene)
    performer.users_collection[0].objects.link(sensor)

    frames = performer.vcap.start_frame + surveyed.times * scene_fps(scene)
    _set_or_key(sensor, frames, _poses(surveyed.sensors, surveyed.stage_from_world))
    _set_or_key(sensor.data, frames, [lens_settings(camera) for camera in surveyed.sensors])
    return sensor


def retime_sensors(performer: bpy.types.Object, scene: bpy.types.Scene) -> None:
    """Keep the sensor's keys with the take after its start frame or the scene's frame rate has changed."""
    start, fps = performer.vcap.start_frame, scene_fps(scene)
    for sensor in (child for child in performer.children if child.vcap.role == "SENSOR"):
        old_start, old_fps = sensor.vcap.keyed_start, sensor.vcap.keyed_fps
        if start == old_start and math.isclose(fps, old_fps, rel_tol=1e-6):
            continue
        for curve in keyed_curves(sensor) + keyed_curves(sensor.data):
            for key in curve.keyframe_points:
                key.co.x = start + (key.co.x - old_start) * fps / old_fps
            curve.update()
        sensor.vcap.keyed_start, sensor.vcap.keyed_fps = start, fps


def _poses(cameras: list[Camera], stage_from_world: np.ndarray) -> list[dict[str, object]]:
    poses: list[dict[str, object]] = []
    previous = Quaternion()
    for camera in cameras:
        location, rotation, _ = Matrix((stage_from_world @ camera.world_from_camera @ FLIP).tolist()).decompose()
        previous = -rotation if rotation.dot(previous) < 0 else rotation  # or Blender would turn the long way round
        poses.append({"location": location[:], "rotation_quaternion": previous[:]})
    return poses


def _set_or_key(block: bpy.types.ID, frames: np.ndarray, settings: list[dict]) -> None:
    for name, first in settings[0].items():
        if any(values[name] != first for values in settings):
            for frame, values in zip(frames, settings, strict=True):
                setattr(block, name, values[name])
                block.keyframe_insert(name, frame=frame)
        setattr(block, name, first)
    for curve in keyed_curves(block):
        for key in curve.keyframe_points:
            key.interpolation = "LINEAR"
