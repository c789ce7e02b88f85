"""MediaPipe's BlazePose: a detector that proposes a crop, and a network that finds landmarks and a mask in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from scipy.special import expit

from .keypoints import FROM_LANDMARKS
from .pose_models import DETECTOR, LANDMARKER, pose_model_folder

DETECTOR_SIZE, CROP_SIZE = 224, 256  # pixels
MARGIN = 1.25  # a crop's side over the diameter of the person's circle, as the network was trained
# The networks see people in bookshelves and chairs, with scores up to about 0.95 but blurry masks and no face.
PROMISING = 0.3  # landmark score that is worth a second look
WORTH_TRYING, FACE = (
    0.1,
    0.7,
)  # detector scores: backs of heads can be as low as the first, and clutter below the second
WITH_FACE, FOLLOWED, UNAIDED = 0.85, 0.93, 0.99  # landmark scores that convince, by what else speaks for a person
CRISP = 0.85  # the least crispness of a person's mask
SETTLED = 0.12  # of a crop's radius: when the crop that the landmarks ask for is this near, they stand
_ANCHORS = np.concatenate(
    [
        np.repeat((np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) * DETECTOR_SIZE / cells, each, axis=0)
        for cells, each in [(28, 2), (14, 2), (7, 6)]
    ]
)


@dataclass(frozen=True)
class Sighting:
    """What the network says of one person in one image."""

    score: float
    crispness: float  # the share of the mask that is sure
    pixels: np.ndarray  # [K, 2]
    relative_depth: np.ndarray  # [K], metres behind the hips
    confidence: np.ndarray  # [K]
    mask_logits: np.ndarray  # [CROP_SIZE, CROP_SIZE]
    image_from_crop: np.ndarray  # [2, 3]
    circle: np.ndarray  # [2, 2]: the hips' pixel, and a pixel above the head on a circle that holds the body

    def convinces(self, score: float) -> bool:
        return self.score > score and self.crispness > CRISP


class BlazePose:
    """One per thread."""

    def __init__(self) -> None:
        folder = pose_model_folder()
        self._detector, self._landmarker = (Interpreter(str(folder / name)) for name in (DETECTOR, LANDMARKER))
        with _without_native_log():
            self._detector.allocate_tensors()
            self._landmarker.allocate_tensors()

    def find(self, color: np.ndarray, last: Sighting | None = None, turns: int = 0) -> Sighting | None:
        """The person last seen, if given and still there; otherwise the clearest person in the RGB image.

        People are looked for as if `np.rot90(color, turns)` were upright.
        """
        if last and (followed := self._settle(color, last.circle)) and followed.convinces(FOLLOWED):
            return followed
        for circle, face in self._propose(np.rot90(color, turns)):
            for turn in range(turns, 0, -1):  # back to the pixels of `color`
                circle = np.column_stack([color.shape[turn % 2] - 1 - circle[:, 1], circle[:, 0]])
            found = self._settle(color, circle)
            if found and (
                found.convinces(WITH_FACE)
                if face > FACE
                else found.convinces(UNAIDED) and found.confidence.mean() > 0.6
            ):
                return found
        return None

    def _propose(self, color: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """Circles to try, with the detector's scores."""
        height, width = color.shape[:2]
        scale = DETECTOR_SIZE / max(height, width)
        small = cv2.resize(color, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        corner = (DETECTOR_SIZE - np.array(small.shape[1::-1])) // 2
        square = np.zeros((DETECTOR_SIZE, DETECTOR_SIZE, 3), np.float32)
        square[corner[1] : corner[1] + small.shape[0], corner[0] : corner[0] + small.shape[1]] = small / 127.5 - 1
        boxes, logits = _run(self._detector, square)
        circles: list[tuple[np.ndarray, float]] = []
        for best in np.argsort(-logits[:, 0])[:12]:
            circle = (boxes[best, 4:8].reshape(2, 2) + _ANCHORS[best] - corner) / scale
            if expit(logits[best, 0]) > WORTH_TRYING and all(_shift(circle, other) > 0.4 for other, _ in circles):
                circles.append((circle, expit(logits[best, 0])))
        upright = [np.array([[width * x, height / 2], [width * x, height / 8]]) for x in (0.5, 0.3, 0.7)]
        return circles[:3] + [(circle, 0) for circle in upright]

    def _settle(self, color: np.ndarray, circle: np.ndarray) -> Sighting | None:
        """Look again through the crop that the landmarks ask for, until it stops moving."""
        found = None
        for _ in range(3):
            sighting = self._look(color, circle)
            if sighting.score < (found.score - 0.05 if found else PROMISING):
                break
            found, shift, circle = sighting, _shift(circle, sighting.circle), sighting.circle
            if shift < SETTLED:
                break
        return found

    def _look(self, color: np.ndarray, circle: np.ndarray) -> Sighting:
        down = (circle[0] - circle[1]) * 2 * MARGIN / CROP_SIZE
        turn = np.array([[down[1], down[0]], [-down[0], down[1]]])
        image_from_crop = np.column_stack([turn, circle[0] - turn @ np.full(2, (CROP_SIZE - 1) / 2)])
        doubled = image_from_crop @ np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]])  # against aliasing
        crop = cv2.warpAffine(color, doubled, (2 * CROP_SIZE,) * 2, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        crop = cv2.resize(crop, (CROP_SIZE, CROP_SIZE), interpolation=cv2.INTER_AREA)
        landmarks, score, mask, _, metric = _run(self._landmarker, crop.astype(np.float32) / 255)
        landmarks = landmarks.reshape(-1, 5)
        pixels = (landmarks[:, :2] - 0.5) @ turn.T + image_from_crop[:, 2]
        confidence = expit(landmarks[:33, 3:]).min(axis=1)
        points, depths, confidence = (FROM_LANDMARKS @ values[:33] for values in (pixels, metric[2::3], confidence))
        framed = cv2.warpAffine(
            np.ones(color.shape[:2], np.uint8), image_from_crop, (CROP_SIZE,) * 2, flags=cv2.WARP_INVERSE_MAP
        )
        mask, claimed = mask[..., 0], mask[framed > 0]
        crispness = (claimed > 3).sum() / ((claimed > 0).sum() + 1)
        return Sighting(float(score[0]), crispness, points, depths, confidence, mask, image_from_crop, pixels[33:35])


@contextmanager
def _without_native_log() -> Iterator[None]:
    """LiteRT announces its delegate on the process's standard error, and has no switch for that."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _run(model: Interpreter, image: np.ndarray) -> list[np.ndarray]:
    model.set_tensor(model.get_input_details()[0]["index"], image[None])
    model.invoke()
    return [model.get_tensor(output["index"])[0] for output in model.get_output_details()]


def _shift(circle: np.ndarray, other: np.ndarray) -> float:
    return float(np.linalg.norm(circle - other, axis=1).max() / (np.linalg.norm(circle[1] - circle[0]) + 1e-6))
