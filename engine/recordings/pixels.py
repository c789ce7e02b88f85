"""Colour as sensors deliver it, with no file format around it."""

import cv2
import numpy as np

from ..errors import VCapError
from .images import Size, decode_color
from .sources import parsing

# name: (bytes a pixel, the conversion). YUV is BT.601 in video range, as both makers' SDKs convert it.
PACKED = {
    "RGB8": (3, None),
    "BGR8": (3, cv2.COLOR_BGR2RGB),
    "RGBA8": (4, cv2.COLOR_RGBA2RGB),
    "BGRA8": (4, cv2.COLOR_BGRA2RGB),
    "YUYV": (2, cv2.COLOR_YUV2RGB_YUYV),
    "UYVY": (2, cv2.COLOR_YUV2RGB_UYVY),
    "Y8": (1, cv2.COLOR_GRAY2RGB),
    "RAW8": (1, cv2.COLOR_GRAY2RGB),
}


def rows_of(data: bytes, height: int, length: int, step: int | None = None) -> np.ndarray:
    """[height, length] uint8, from rows that start `step` bytes apart. Raises ValueError if they do not fit."""
    rows = np.frombuffer(data, np.uint8, height * (step or length)).reshape(height, -1)[:, :length]
    return np.ascontiguousarray(rows).reshape(height, length)


def unpack_color(data: bytes, encoding: str, name: object, size: Size, step: int | None = None) -> np.ndarray:
    """[H, W, 3] uint8 RGB. Encodings have librealsense's names."""
    width, height = size
    with parsing(name, cv2.error):
        if encoding == "MJPEG":
            return decode_color(data, name, size)
        if encoding in PACKED:
            channels, conversion = PACKED[encoding]
            image = rows_of(data, height, width * channels, step).reshape(height, width, channels)
            return image.copy() if conversion is None else cv2.cvtColor(image, conversion)
        if encoding == "Y16":
            return cv2.cvtColor(rows_of(data, height, width * 2, step)[:, 1::2], cv2.COLOR_GRAY2RGB)
        if encoding == "RAW16":  # linear; the mosaic's order is undocumented, and is what users of the D435 report
            mosaic = rows_of(data, height, width * 2, step).view("<u2")
            linear = cv2.cvtColor(mosaic, cv2.COLOR_BayerGBRG2RGB) / np.float32(65535)
            return (255 * linear ** np.float32(1 / 2.2) + 0.5).astype(np.uint8)
        if encoding in ("NV12", "M420"):
            rows = rows_of(data, height * 3 // 2, width)
            if encoding == "M420":  # two rows of luma, then their row of chroma
                rows = np.concatenate([rows.reshape(-1, 3, width)[:, :2].reshape(-1, width), rows[2::3]])
            return cv2.cvtColor(rows, cv2.COLOR_YUV2RGB_NV12)
        if encoding == "Y411":  # U Y Y V Y Y for each square of four pixels
            squares = rows_of(data, height // 2, width * 3).reshape(height // 2, width // 2, 6)
            luma = squares[..., [[1, 2], [4, 5]]].transpose(0, 2, 1, 3).reshape(height, width)
            return cv2.cvtColor(np.concatenate([luma, squares[..., ::3].reshape(-1, width)]), cv2.COLOR_YUV2RGB_NV12)
    raise VCapError(f"{name} has colour in the encoding {encoding!r}, which VCap cannot read. Record it as RGB8.")
