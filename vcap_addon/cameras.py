"""Between Blender's cameras and the engine's."""

import bpy
import numpy as np

from ..engine.camera import Camera
from ..engine.errors import VCapError

FLIP = np.diag([1.0, -1.0, -1.0, 1.0])  # OpenCV's camera axes to Blender's (y up, looking down -z), and back
SENSOR_WIDTH = 36.0  # millimetres; recordings state none, so lenses are given as full-frame equivalents


def image_size(scene: bpy.types.Scene) -> tuple[int, int]:
    render = scene.render
    return (
        max(render.resolution_x * render.resolution_percentage // 100, 1),
        max(render.resolution_y * render.resolution_percentage // 100, 1),
    )


def engine_camera(evaluated: bpy.types.Object, scene: bpy.types.Scene) -> Camera:
    """An evaluated camera object as Cycles sees through it, in the scene's space."""
    lens = evaluated.data
    if lens.type not in ("PERSP", "ORTHO"):
        raise VCapError(
            f"Camera '{evaluated.name}' is panoramic or custom, which VCap cannot render. "
            "Make it Perspective or Orthographic, or choose other cameras."
        )
    scene_from_camera = np.array(evaluated.matrix_world, np.float64) @ FLIP
    if np.linalg.matrix_rank(scene_from_camera[:3, :3]) < 3:
        raise VCapError(f"Camera '{evaluated.name}' has a scale of zero on frame {scene.frame_current}. Correct it.")
    # Blender drops a camera's scale, but keeps its mirroring and shear.
    scene_from_camera[:3, :3] /= np.linalg.norm(scene_from_camera[:3, :3], axis=0)

    width, height = image_size(scene)
    tallness = scene.render.pixel_aspect_y / scene.render.pixel_aspect_x  # of a pixel
    # The side that the sensor spans, in pixel widths. The shift is a fraction of it.
    span = {"HORIZONTAL": width, "VERTICAL": height * tallness, "AUTO": max(width, height * tallness)}[lens.sensor_fit]
    sensor = lens.sensor_height if lens.sensor_fit == "VERTICAL" else lens.sensor_width
    focal = span / lens.ortho_scale if lens.type == "ORTHO" else span * lens.lens / sensor
    K = np.array(
        [
            [focal, 0, (width - 1) / 2 - lens.shift_x * span],
            [0, focal / tallness, (height - 1) / 2 + lens.shift_y * span / tallness],
            [0, 0, 1],
        ]
    )
    return Camera(width, height, K, scene_from_camera, lens.type == "ORTHO", lens.clip_start, lens.clip_end)


def lens_settings(camera: Camera) -> dict[str, float]:
    """The camera data that gives a pinhole's picture, with a horizontal fit to SENSOR_WIDTH and its image's shape."""
    (fx, _, cx), (_, fy, cy) = camera.K[:2]
    return {
        "lens": fx * SENSOR_WIDTH / camera.width,
        "shift_x": ((camera.width - 1) / 2 - cx) / camera.width,
        "shift_y": (cy - (camera.height - 1) / 2) * fx / fy / camera.width,
    }
