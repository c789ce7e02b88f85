"""The largest input that is read. Past these, a file is far more likely damaged than real."""

from ..errors import VCapError

MAX_SIDE = 8192  # pixels; twice the Azure Kinect's widest colour image
MAX_FRAMES = 216_000  # an hour at 60 fps
MAX_FILE_BYTES = 256 * 2**20  # one image or metadata file, unpacked; a float32 image of MAX_SIDE squared


def check_sides(name: object, width: int, height: int) -> None:
    """Refuse an image before it is decoded."""
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise VCapError(
            f"{name} is {width}x{height}, outside the limit of 1 to {MAX_SIDE} pixels a side. "
            "Check that it is the right file, or export it smaller."
        )


def check_frames(name: object, count: int) -> None:
    """Readers that have to search a file call this as they count."""
    if count > MAX_FRAMES:
        raise VCapError(f"{name} holds {count} frames or more, over the limit of {MAX_FRAMES}. Split the take.")
