"""A case: a take and a bank, with true views from other cameras, as `vcap synth` writes one."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..camera_file import NamedView
from ..errors import VCapError

BACKDROP = 0.5  # mid-grey, so that neither dark nor light clothes hide a hole
MARGIN = 16  # pixels around the true performer that are scored


def true_view(case: Path, view: NamedView) -> np.ndarray:
    """[H, W, 4] uint8, sRGB with straight alpha."""
    path = case / "truth" / f"{view.name}.png"
    try:
        image = np.array(Image.open(path).convert("RGBA"))
    except OSError as error:
        raise VCapError(f"Cannot read the true view {path}. Restore it, or take its camera out of the case.") from error
    if image.shape[:2] != (view.camera.height, view.camera.width):
        raise VCapError(f"{path} is not the size that its camera states. Correct one of them.")
    return image


def subject_box(true: np.ndarray) -> tuple[slice, slice]:
    """The part of a true view that is scored."""
    x, y, width, height = cv2.boundingRect(true[..., 3].copy())
    return slice(max(y - MARGIN, 0), y + height + MARGIN), slice(max(x - MARGIN, 0), x + width + MARGIN)


def flattened(image: np.ndarray) -> np.ndarray:
    """RGBA in uint8 to RGB from 0 to 1, over the backdrop."""
    values = image / np.float32(255)
    return BACKDROP + (values[..., :3] - BACKDROP) * values[..., 3:]
