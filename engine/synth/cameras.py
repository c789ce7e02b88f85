"""Where the sensor and the true views stand."""

from dataclasses import replace

import numpy as np

from ..camera import Camera, look_at
from ..motion.rotations import FORWARD, UP, X, about
from .settings import Settings

THIGHS = 0.42  # of a person's height; an upper-body shot ends here
FRONT = 45.0  # degrees either side of the sensor
KINDS = ("front", "around", "high", "close", "front", "around")  # repeated; the scorer groups views by these names
GOLDEN = (np.sqrt(5) - 1) / 2  # steps of this share spread any number of views evenly


def place_sensor(settings: Settings, stature: float, rng: np.random.Generator) -> Camera:
    """On a tripod at +Z, not quite level, framing a performer `stature` metres tall."""
    width, height = settings.size
    focal = height / 2 / np.tan(np.radians(settings.field_of_view) / 2)
    span = stature * (1 - THIGHS if settings.upper_body else 1)
    distance = focal * span / (settings.fill * height)
    # An upper-body shot has all its spare room above the head.
    aim = stature - span + span / settings.fill / 2 if settings.upper_body else stature / 2
    tripod = max(settings.sensor_height, aim - 0.3)
    if not settings.upper_body:  # halve the angle from feet to head, so that a high sensor still sees the shoes
        aim = tripod + distance * np.tan(np.arctan((np.array([0, stature]) - tripod) / distance).mean())
    pose = look_at(np.array([rng.normal(0, 0.05), tripod, distance]), aim * UP, about(FORWARD, rng.normal(0, 1)) @ UP)
    centre = (np.array(settings.size) - 1) / 2 + rng.normal(0, 0.005 * height, 2)
    return Camera(width, height, np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]]), pose)


def place_views(
    settings: Settings, sensor: Camera, joints: np.ndarray, rng: np.random.Generator
) -> list[tuple[str, int, Camera]]:
    """(name, frame, camera in the studio) of each true view, given the take's joints [T, J, 3]."""
    frames = rng.permutation(((np.arange(settings.views) + 0.5) * len(joints) / settings.views).astype(int))
    offset, counts, views = rng.random(), {True: 0, False: 0}, []
    for index, frame in enumerate(frames):
        kind = KINDS[index % len(KINDS)]
        counts[kind == "front"] += 1
        share = (offset + GOLDEN * counts[kind == "front"]) % 1
        azimuth = FRONT * (2 * share - 1) if kind == "front" else FRONT + (360 - 2 * FRONT) * share
        elevation = rng.uniform(25, 50) if kind == "high" else rng.uniform(-8, 15)
        low, high = joints[frame].min(axis=0), joints[frame].max(axis=0) + 0.2 * UP
        target = (low + high) / 2
        if settings.upper_body or kind == "close":
            target[1] = low[1] + 0.75 * (high[1] - low[1])
        magnification = rng.uniform(1.4, 1.9) if kind == "close" else rng.uniform(0.85, 1.1)
        lens = rng.uniform(1.0, 1.5) * np.sqrt(magnification)
        distance = sensor.position[2] * lens / magnification
        position = target + distance * about(UP, azimuth) @ about(X, -elevation) @ FORWARD
        K = sensor.K * [[lens, 1, 1], [1, lens, 1], [1, 1, 1]]
        camera = replace(sensor, K=K, world_from_camera=look_at(position, target, UP))
        views.append((f"{kind}_{index:02}", int(frame), camera))
        if settings.paired and frame + 1 < len(joints):
            views.append((f"{kind}_{index:02}_next", int(frame) + 1, camera))
    return views
