"""Filming a posed person in a lit room."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..camera import Camera
from ..recordings import Frame
from .depth import DepthSensor
from .lighting import Lighting, Shadows, cast_shadows, shade
from .model import Model, Surface, draw
from .room import random_room
from .settings import Settings

SHADOW_SHRINK = 4  # the performer's shadow on the room is worked out this much smaller, which also softens it
GAMMA = 2.2  # close enough to sRGB for changing the room's exposure
DARK = 0.05  # linear albedo below which a surface starts to absorb infrared
HAIR_REACH = 0.12  # metres below and beside the head's joint, within which what is dark is hair
CLOTH_ABSORPTION = 0.4  # of hair's; black dyes still reflect infrared
GRAIN = 0.6, 2.0  # the range of the colour noise's deviation, in 8-bit levels
COMPACT_STEPS = 0.016, 0.004  # metres between a compact case's depths, in the room and on the performer
COMPACT_BLUR = 2.0  # pixels that a compact case's room is out of focus
NOISY_MARGIN = 19  # pixels across the performer's outline that keep their noise in a compact case
GRAIN_MARGIN = 64  # pixels; each frame takes its noise from another place in one larger image

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Moment:
    """The performer at one frame."""

    model: Model
    head: np.ndarray  # [3]
    shadows: Shadows
    gain: float  # the sensor's exposure


class Studio:
    """The room is drawn once; each frame draws only the box around the performer."""

    def __init__(self, sensor: Camera, settings: Settings, rng: np.random.Generator) -> None:
        self.sensor, self._compact, self._rng = sensor, settings.compact, rng
        self.lighting = Lighting.random(rng)
        self._depth_sensor = DepthSensor.random(settings.sensor, sensor, rng)
        room = random_room(sensor.position[2], rng)
        surface = draw(room, sensor)
        self._room_depth = surface.depth
        self._room_color = shade(surface, sensor.position, self.lighting, None, 1.0)
        if settings.compact:
            self._room_color = cv2.GaussianBlur(self._room_color, (0, 0), COMPACT_BLUR)
        self._small_room = draw(room, sensor.window(0, 0, sensor.width, sensor.height, 1 / SHADOW_SHRINK))
        self._small_color = shade(self._small_room, sensor.position, self.lighting, None, 1.0)
        grain = rng.standard_normal((sensor.height + GRAIN_MARGIN, sensor.width + GRAIN_MARGIN, 3), np.float32)
        self._grain = np.rint(rng.uniform(*GRAIN) * grain).astype(np.int8)

    def moment(self, model: Model, head: np.ndarray, gain: float) -> Moment:
        return Moment(model, head, cast_shadows(model, self.lighting), gain)

    def view(self, moment: Moment, camera: Camera) -> np.ndarray:
        """The performer alone and without noise: [H, W, 4] uint8, sRGB with straight alpha."""
        box, surface, color = self._performer(moment, camera)
        image = np.zeros((camera.height, camera.width, 4), np.uint8)
        image[box] = np.dstack([color, cv2.convertScaleAbs(surface.alpha, alpha=255)])
        return image

    def film(self, moment: Moment) -> tuple[Frame, np.ndarray]:
        """What the sensor records, and the performer's true mask [H, W] uint8."""
        box, surface, performer = self._performer(moment, self.sensor)
        color = self._room(moment)
        color[box] = cv2.blendLinear(performer, color[box], surface.alpha, 1 - surface.alpha)
        top, left = self._rng.integers(GRAIN_MARGIN, size=2)
        grainy = cv2.add(color, self._grain[top:, left:][: color.shape[0], : color.shape[1]], dtype=cv2.CV_8U)

        solid = surface.alpha >= 0.5
        depth, absorption = self._room_depth.copy(), np.zeros_like(self._room_depth)
        np.copyto(depth[box], surface.depth, where=solid)
        darkness = np.clip(1 - surface.albedo[..., 0] / DARK, 0, 1) * solid  # red is the nearest to infrared
        hair = surface.points[..., 1] > moment.head[1] - HAIR_REACH
        hair &= np.abs(surface.points[..., 0] - moment.head[0]) < HAIR_REACH
        absorption[box] = darkness * np.where(hair, np.float32(1), np.float32(CLOTH_ABSORPTION))
        mask = np.zeros(depth.shape, np.uint8)
        mask[box] = cv2.convertScaleAbs(surface.alpha, alpha=255)
        camera = replace(self.sensor, world_from_camera=np.eye(4))
        measured = self._depth_sensor.measure(depth, absorption, self._rng)
        if self._compact:
            away = cv2.dilate(mask, np.ones((NOISY_MARGIN, NOISY_MARGIN), np.uint8)) == 0
            grainy[mask == 0] = color[mask == 0]
            away |= (mask == 0) & (np.abs(measured - depth) < 2 * COMPACT_STEPS[0])
            measured[away] = depth[away]
            step = np.where(away, *np.array(COMPACT_STEPS, np.float32))
            measured = np.rint(measured / step) * step
        return Frame(grainy, measured, camera), mask

    def _performer(self, moment: Moment, camera: Camera) -> tuple[Box, Surface, np.ndarray]:
        pixels = np.ascontiguousarray(camera.project(moment.model.vertices).T[:2])
        size = np.array([camera.width, camera.height])
        left, top = map(int, np.clip(pixels.min(axis=1) - 1, 0, size - 1))
        right, bottom = map(int, np.clip(pixels.max(axis=1) + 2, 1, size))
        surface = draw(moment.model, camera.window(left, top, right - left, bottom - top))
        color = shade(surface, camera.position, self.lighting, moment.shadows, moment.gain)
        return (slice(top, bottom), slice(left, right)), surface, color

    def _room(self, moment: Moment) -> np.ndarray:
        shadowed = shade(self._small_room, self.sensor.position, self.lighting, moment.shadows, 1.0)
        dimming = cv2.divide(shadowed, self._small_color, scale=255)
        dimming[self._small_color == 0] = 255
        dimming = cv2.resize(dimming, (self.sensor.width, self.sensor.height))
        return cv2.multiply(self._room_color, dimming, scale=moment.gain ** (1 / GAMMA) / 255)
