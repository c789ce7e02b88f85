"""A case: a take and a bank, with true views from other cameras, as `vcap synth` writes one."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..camera_file import NamedView
from ..errors import VCapError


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
