"""Decoding a frame's image files. Pillow does it, because OpenCV accepts a truncated JPEG and prints to stderr."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import numpy as np
from PIL import Image

from ..errors import VCapError
from .limits import MAX_SIDE, check_sides
from .sources import check_size, corrupt, parsing

Size = tuple[int, int]  # width and height

FORMATS = ["JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP"]
EXR, NPY = b"v/1\x01", b"\x93NUMPY"  # how those files start
DEEP_MODES = ("I;16", "I;16B", "I;16L", "I", "F")
NOTHING_THERE = 1e6  # stored values from here up mean no surface: renderers write 1e10

warnings.filterwarnings("ignore", module="PIL")  # of damaged and huge files, which get a message of ours


@contextmanager
def _opened(data: bytes, name: object, size: Size | None) -> Iterator[Image.Image]:
    try:
        with parsing(name, OSError, SyntaxError, TypeError):
            with Image.open(BytesIO(data), formats=FORMATS) as image:
                _check(name, image.size, size)
                image.verify()  # a PNG's checksums, which decoding skips
            with Image.open(BytesIO(data), formats=FORMATS) as image:
                yield image
    except Image.DecompressionBombError as error:
        raise VCapError(f"{name} is over the limit of {MAX_SIDE} pixels a side. Export it smaller.") from error


def _check(name: object, found: Size, wanted: Size | None) -> None:
    check_sides(name, *found)
    if wanted and found != wanted:
        raise VCapError(
            f"{name} is {found[0]}x{found[1]}, but the recording's intrinsics and other images are for "
            f"{wanted[0]}x{wanted[1]}. Export every frame at the size of the intrinsics."
        )


def image_size(data: bytes, name: object) -> Size:
    """Of a colour image, without decoding it."""
    with _opened(data, name, None) as image:
        return image.size


def decode_color(data: bytes, name: object, size: Size | None, deep: bool = False) -> np.ndarray:
    """An image of `size` to [H, W, 3] uint8 RGB. EXIF rotation is ignored, as depth has none.

    Sixteen-bit grey is taken for misplaced depth, unless `deep` says that it is a picture.
    """
    with _opened(data, name, size) as image:
        if deep and image.mode == "I;16":
            return np.dstack([(np.array(image) >> 8).astype(np.uint8)] * 3)
        if image.mode in DEEP_MODES:
            raise VCapError(f"{name} is 16-bit grey, like depth. Check that colour and depth are not swapped.")
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def decode_plain(data: bytes, name: object, size: Size) -> np.ndarray:
    """An image of `size`, with the channels and the type that it stores."""
    with _opened(data, name, size) as image:
        return np.array(image)


def decode_depth(data: bytes, name: object, size: Size | None = None) -> np.ndarray:
    """A 16-bit or floating-point image, or a NumPy array, to [H, W] as it is stored."""
    if data.startswith(EXR):
        values = _decode_exr(data, name)
    elif data.startswith(NPY):
        values = _decode_npy(data, name)
    else:
        with _opened(data, name, size) as image:
            values = np.array(image) if image.mode in DEEP_MODES else np.zeros(0, np.uint8)
    if values.itemsize == 1 or values.ndim != 2:
        raise VCapError(
            f"{name} is an 8-bit or colour picture, which cannot hold distances. "
            "Export the raw depth as 16-bit grey PNG files."
        )
    _check(name, (values.shape[1], values.shape[0]), size)
    return values


def in_metres(stored: np.ndarray, unit: float | None = None) -> np.ndarray:
    """Depth as `Frame` holds it. With no unit in metres, whole numbers are millimetres and others are metres."""
    unit = unit or (1.0 if stored.dtype.kind == "f" else 0.001)
    if stored.dtype.kind != "u":
        with np.errstate(all="ignore"):
            stored = stored.astype(np.float32)
            stored = np.where((stored > 0) & (stored < NOTHING_THERE), stored, np.float32(0))
    return np.divide(stored, np.float32(f"{1 / unit:.6g}"), dtype=np.float32)  # 1000 exactly, from a float32 of 0.001


def _decode_npy(data: bytes, name: object) -> np.ndarray:
    from tokenize import TokenError

    file, npy = BytesIO(data), np.lib.format
    with parsing(name, SyntaxError, TypeError, TokenError):
        header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, by_column, dtype = header(file)  # np.load would first allocate whatever a header claims
        if dtype.kind not in "uif":
            raise corrupt(name)
        return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape, order="F" if by_column else "C").squeeze()


def _decode_exr(data: bytes, name: object) -> np.ndarray:
    import OpenEXR

    with parsing(name, RuntimeError, OpenEXR.error):
        parts = OpenEXR.File(BytesIO(data), header_only=True).parts
        header = parts[0].header
        low, high = header["dataWindow"]
        width, height = (int(high[axis]) - int(low[axis]) + 1 for axis in (0, 1))
        check_sides(name, width, height)
        check_size(name, width * height * 4 * len(header["channels"]))
        if len(parts) > 1:
            raise VCapError(f"{name} is a multi-part EXR. Export the depth alone.")
        channels = OpenEXR.File(BytesIO(data), separate_channels=True).channels()
        depth = [key for key in channels if key.endswith("Z")] or [key for key in "RYV" if key in channels]
        return channels[(depth or list(channels))[0]].pixels
