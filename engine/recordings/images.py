"""Decoding a frame's images. Pillow does it, because OpenCV accepts a truncated JPEG and prints to stderr."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import numpy as np
from PIL import Image

from ..errors import VCapError

FORMATS = ["JPEG", "PNG"]


@contextmanager
def _opened(data: bytes, name: object, size: tuple[int, int]) -> Iterator[Image.Image]:
    try:
        with Image.open(BytesIO(data), formats=FORMATS) as image:
            if image.size != size:
                raise VCapError(
                    f"{name} is {image.width}x{image.height}, but the recording's intrinsics are for "
                    f"{size[0]}x{size[1]}. Export colour, and depth registered to it, at the size of the intrinsics."
                )
            image.verify()  # a PNG's checksums, which decoding skips
        with Image.open(BytesIO(data), formats=FORMATS) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise corrupt(name) from error


def corrupt(name: object) -> VCapError:
    """The error for a frame's file that cannot be decoded."""
    return VCapError(f"{name} is corrupt or cut short. Copy or export the recording again.")


def decode_color(data: bytes, name: object, size: tuple[int, int]) -> np.ndarray:
    """A JPEG or PNG of `size` (width, height) to [H, W, 3] uint8 RGB. EXIF rotation is ignored, as depth has none."""
    with _opened(data, name, size) as image:
        if image.mode == "I;16":
            raise VCapError(f"{name} is 16-bit grey, like depth. Check that colour and depth are not swapped.")
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def decode_depth(data: bytes, name: object, size: tuple[int, int]) -> np.ndarray:
    """A 16-bit grey PNG of `size` (width, height) to [H, W] uint16."""
    with _opened(data, name, size) as image:
        if image.mode != "I;16":
            raise VCapError(
                f"{name} is an 8-bit or colour picture, which cannot hold distances. "
                "Export the raw depth as 16-bit grey PNG files."
            )
        return np.array(image)
