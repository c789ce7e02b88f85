"""Render Shots' files: PNG and multilayer EXR sequences, and videos."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import OpenEXR

from ..files import atomic
from ..messages import Picture, RenderRequest
from ..methods import AnyCapture
from ..parallel import in_order, one_thread_each
from ..progress import Progress, steps
from ..shots import write_png
from ..video import CODECS, video_writer
from .edits import to_linear
from .passes import Drawing, draw, picture

PASSES = ["Depth.Z", "Normal.X", "Normal.Y", "Normal.Z", "Confidence.X"]


def write_pictures(captures: Sequence[AnyCapture], request: RenderRequest, progress: Progress) -> None:
    size = request.width, request.height

    def make(wanted: Picture) -> np.ndarray | None:
        """Writes a still, or returns a video's frame."""
        if wanted.path.suffix in CODECS:
            return picture(captures, wanted.views, *size)
        if wanted.path.suffix == ".exr":
            write_exr(wanted.path, draw(captures, wanted.views, *size))
        else:
            write_png(wanted.path, picture(captures, wanted.views, *size))
        return None

    with one_thread_each(), ExitStack() as stack:
        videos = {}
        made = in_order(make, request.pictures)
        for wanted, image in zip(steps(request.pictures, "Rendering", progress), made, strict=True):
            if image is not None:
                if wanted.path not in videos:
                    videos[wanted.path] = stack.enter_context(video_writer(wanted.path, *size, request.fps))
                videos[wanted.path](image)


def write_exr(path: Path, drawing: Drawing) -> None:
    """One layer, VCap, named as Blender names its own. Colour is linear Rec. 709, premultiplied."""
    alpha = drawing.color[..., 3] / np.float32(255)
    planes = {f"Combined.{name}": to_linear(drawing.color[..., index]) * alpha for index, name in enumerate("RGB")}
    planes |= {"Combined.A": alpha} | dict(zip(PASSES, drawing.passes.transpose(2, 0, 1), strict=True))
    channels = {
        f"VCap.{name}": np.ascontiguousarray(plane, np.float32 if name == "Depth.Z" else np.float16)
        for name, plane in planes.items()
    }
    with atomic(path) as scratch:
        try:
            OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, channels).write(str(scratch))
        except RuntimeError as error:
            raise OSError(str(error)) from error
