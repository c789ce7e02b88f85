"""Writing pictures as a video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace

from .files import atomic
from .seals import BLANK, seal

CODECS = {
    ".mp4": ("libx264", "yuv420p", {"crf": "18"}),  # at this rate factor, x264's own blur does not show
    ".mov": ("prores_ks", "yuva444p10le", {"profile": "4444"}),
}
BACKDROP = 110  # an sRGB grey that neither dark hair nor pale clothes vanish into


@contextmanager
def video_writer(
    path: Path, width: int, height: int, fps: float, inputs: str | None = None
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that adds an sRGB picture [H, W, 4] uint8 with straight alpha.

    A .mov is ProRes 4444, which keeps the alpha. An .mp4 is H.264 over grey, widened to even sides.
    With `inputs`, the file is sealed.
    """
    with atomic(path) as scratch:
        with _encoder(scratch, width, height, fps, {"comment": BLANK} if inputs else {}) as add:
            yield add
        if inputs:
            seal(scratch, inputs)


@contextmanager
def _encoder(
    path: Path, width: int, height: int, fps: float, metadata: dict[str, str]
) -> Iterator[Callable[[np.ndarray], None]]:
    codec, layout, options = CODECS[path.suffix]
    opaque = path.suffix == ".mp4"

    with av.open(str(path), "w") as container:
        container.metadata.update(metadata)
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        coder = stream.codec_context
        coder.width, coder.height, coder.pix_fmt = width + opaque * width % 2, height + opaque * height % 2, layout
        coder.colorspace = coder.color_primaries = 1  # Rec. 709

        def add(image: np.ndarray) -> None:
            if opaque:
                image = np.pad(image, [(0, height % 2), (0, width % 2), (0, 0)])
                image[..., :3] = np.rint(BACKDROP + (image[..., :3] - np.float32(BACKDROP)) * image[..., 3:] / 255)
            frame = av.VideoFrame.from_ndarray(image, "rgba").reformat(format=layout, dst_colorspace=Colorspace.ITU709)
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
