"""The camera that filmed a take, as a child of its performer."""

import bpy
import numpy as np
from mathutils import Matrix, Quaternion

from ..engine.camera import Camera
from ..engine.messages import Surveyed
from .cameras import FLIP, SENSOR_WIDTH, lens_settings
from .native.curves import drive, set_keys
from .performer import attach
from .timing import FRAME, variable


def add_sensor(performer: bpy.types.Object, surveyed: Surveyed) -> bpy.types.Object:
    """Only what changes during the take is driven: the pose when handheld, the lens when it refocuses."""
    name = f"{performer.name} Sensor"
    sensor = attach(performer, bpy.data.objects.new(name, bpy.data.cameras.new(name)), "SENSOR")
    sensor.rotation_mode = "QUATERNION"
    sensor.data.sensor_fit, sensor.data.sensor_width, sensor.data.display_size = "HORIZONTAL", SENSOR_WIDTH, 0.3
    poses, lenses = _poses(surveyed.sensors, surveyed.stage_from_world), list(map(lens_settings, surveyed.sensors))
    for block, settings in ((sensor, poses), (sensor.data, lenses)):
        for path, first in settings[0].items():
            setattr(block, path, first)
            for index, values in enumerate(np.array([each[path] for each in settings]).reshape(len(settings), -1).T):
                if np.ptp(values):
                    follow_take(performer, block, path, index, values)
    return sensor


def follow_take(performer: bpy.types.Object, block: bpy.types.ID, path: str, index: int, values: np.ndarray) -> None:
    """Give a property a value [T] for each of the take's frames."""
    index = index if block.bl_rna.properties[path].is_array else -1
    set_keys(drive(block, path, "at", index, at=variable(performer, FRAME)), np.arange(len(values)), values)


def _poses(cameras: list[Camera], stage_from_world: np.ndarray) -> list[dict]:
    poses: list[dict] = []
    previous = Quaternion()
    for camera in cameras:
        location, rotation, _ = Matrix((stage_from_world @ camera.world_from_camera @ FLIP).tolist()).decompose()
        previous = -rotation if rotation.dot(previous) < 0 else rotation  # or Blender would turn the long way round
        poses.append({"location": location[:], "rotation_quaternion": previous[:]})
    return poses
