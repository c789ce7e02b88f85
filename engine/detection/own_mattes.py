"""Mattes that the user made: an image for each frame, white or opaque on the performer."""

from pathlib import Path

import cv2
import numpy as np

from ..errors import VCapError
from ..files import unreadable
from ..recordings.listing import COLOR_SUFFIXES, Listing
from ..recordings.recording import Recording
from ..recordings.sources import read_file


def matte_files(folder: Path, recording: Recording) -> list[Path]:
    """In the order of the numbers in their names."""
    try:
        files = Listing(folder).files(*COLOR_SUFFIXES)
    except OSError as error:
        raise unreadable(folder, error) from error
    if len(files) != len(recording):
        raise VCapError(
            f"{folder} holds {len(files)} mattes, but {recording.path} has {len(recording)} frames. "
            "Give it one PNG, JPEG or TIFF image for each frame."
        )
    return files


def read_matte(file: Path, width: int, height: int) -> np.ndarray:
    """[height, width] bool. An image with any transparency is read by its alpha."""
    encoded = np.frombuffer(read_file(file), np.uint8)
    image = cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED) if encoded.size else None
    if image is None:
        raise VCapError(f"The matte {file} is not a readable image. Export it again.")
    if abs(image.shape[1] / image.shape[0] - width / height) > 0.02:
        raise VCapError(
            f"The matte {file} is {image.shape[1]}x{image.shape[0]}, but the frames are {width}x{height}. "
            "Export the mattes in the frames' shape."
        )
    image = np.atleast_3d(image)
    opaque = 256**image.itemsize - 1 if image.dtype.kind == "u" else 1
    cover = image[..., 3] if image.shape[2] == 4 and image[..., 3].min() < opaque else image[..., :3].max(axis=2)
    return cv2.resize(cover.astype(np.float32), (width, height), interpolation=cv2.INTER_LINEAR) > cover.max() / 2
