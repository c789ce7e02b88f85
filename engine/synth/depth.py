"""What three kinds of depth sensor make of the true depth."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import Camera
from ..recordings.upsample import upsample_depth
from .patterns import smooth_noise
from .settings import SensorKind

FOCAL = {"tof": 500.0, "stereo": 420.0}  # pixels of the depth image: an Azure Kinect's and a RealSense D435's
PHONE_SIDE = 256  # pixels along the depth image's longer side
MISREGISTRATION = 1.5  # colour pixels, at most, along each axis
EDGE = 0.06  # metres between neighbours that make an edge
DISPARITY_STEP = 1 / 32  # pixels
NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class DepthSensor:
    kind: SensorKind
    size: tuple[int, int]  # of its own image, which covers the colour's view
    focal: float  # its own pixels
    shift: np.ndarray  # [2] colour pixels that its calibration is off by
    baseline: float  # metres from the colour camera, along x
    noise: float  # relative to a typical unit

    @staticmethod
    def random(kind: SensorKind, camera: Camera, rng: np.random.Generator) -> "DepthSensor":
        scale = PHONE_SIDE / max(camera.width, camera.height) if kind == "phone" else FOCAL[kind] / camera.K[0, 0]
        scale = min(scale, 1)
        size = round(camera.width * scale), round(camera.height * scale)
        baseline = rng.choice([-1, 1]) * (0.032 if kind == "tof" else rng.uniform(0.05, 0.09))
        shift = rng.uniform(-MISREGISTRATION, MISREGISTRATION, 2)
        return DepthSensor(kind, size, float(camera.K[0, 0] * scale), shift, float(baseline), rng.uniform(0.7, 1.3))

    def measure(self, depth: np.ndarray, absorption: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """True depth [H, W] to the registered depth that is recorded.

        `absorption` [H, W] is 0 for a bright surface and 1 for black hair, which returns almost no infrared.
        """
        height, width = depth.shape
        steps = np.array([width, height]) / self.size
        color_from_own = np.column_stack([np.diag(steps), (steps - 1) / 2 + self.shift])
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        depth, absorption = (
            cv2.warpAffine(image, color_from_own, self.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
            for image in (depth, absorption)
        )
        model = {"tof": self._time_of_flight, "stereo": self._stereo, "phone": self._phone}[self.kind]
        measured = np.where(depth > 0, model(np.maximum(depth, np.float32(0.1)), absorption, rng), 0)
        return upsample_depth(np.maximum(measured, 0, dtype=np.float32), width, height)

    def _time_of_flight(self, depth: np.ndarray, absorption: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Fine noise that grows with distance and darkness, a slow bias, and edges that fly or drop out."""
        near, far = cv2.erode(depth, NEIGHBOURS), cv2.dilate(depth, NEIGHBOURS)
        chance = rng.random(depth.shape, np.float32)
        edge = far - near > EDGE * np.maximum(depth / 2, 1)
        flying = edge & (chance < 0.1)
        measured = np.where(flying, near + (far - near) * 10 * chance, depth)
        measured += self.noise * 0.0007 * depth * (1 + 3 * absorption) * rng.standard_normal(depth.shape, np.float32)
        measured += 0.0012 * smooth_noise(depth.shape, 40, rng)
        absorbed = absorption + 0.2 * smooth_noise(depth.shape, 4, rng) > 0.85
        return measured * ~((edge & (chance > 0.65)) | (absorbed & (absorption > 0.2)) | self._shadowed(depth))

    def _stereo(self, depth: np.ndarray, absorption: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Blotchy noise in disparity, ragged and fattened outlines, and a wide shadow on one side."""
        ragged = smooth_noise(depth.shape, 4, rng)
        near, far = cv2.erode(depth, NEIGHBOURS), cv2.dilate(depth, NEIGHBOURS)
        edge = far - near > EDGE * np.maximum(depth / 2, 1)
        measured = np.where(edge, np.where(ragged > -0.2, near, depth), cv2.blur(depth, (3, 3)))
        measured = np.where(edge & (ragged > 1.6), (near + far) / 2, measured)
        product = np.float32(self.focal * abs(self.baseline))
        disparity = product / measured + self.noise * 0.035 * (1 + absorption) * smooth_noise(depth.shape, 5, rng)
        measured = product / np.maximum(np.rint(disparity / DISPARITY_STEP), 1) / DISPARITY_STEP
        return measured * ~((edge & (ragged < -1)) | (absorption - 0.2 * ragged > 1.05) | self._shadowed(depth))

    def _phone(self, depth: np.ndarray, absorption: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A network's guess from sparse LiDAR: no holes, little relief, soft edges, and a wobble."""
        soft = cv2.GaussianBlur(cv2.bilateralFilter(depth, 7, 0.08, 2.0), (0, 0), 0.55)
        return soft * (1 + self.noise * 0.002 * (1 + absorption) * smooth_noise(depth.shape, 16, rng))

    def _shadowed(self, depth: np.ndarray) -> np.ndarray:
        """What the colour camera sees and the depth camera, beside it, does not."""
        order = slice(None, None, 1 if self.baseline > 0 else -1)
        seen_at = np.arange(depth.shape[1], dtype=np.float32) + self.focal * abs(self.baseline) / depth[:, order]
        return (np.maximum.accumulate(seen_at, axis=1) > seen_at + 0.5)[:, order]
