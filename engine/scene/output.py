"""Render Shots' files: PNG and multilayer EXR sequences, and videos."""

import io
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import OpenEXR

from ..files import atomic, sweep
from ..messages import Picture, RenderRequest
from ..methods import AnyCapture
from ..parallel import in_order, one_thread_each
from ..png import write_png
from ..progress import Progress, steps
from ..seals import BLANK, inputs_of, is_done, seal
from ..video import CODECS, video_writer
from .edits import to_linear
from .passes import Drawing, draw, picture

PASSES = ["Depth.Z", "Normal.X", "Normal.Y", "Normal.Z", "Confidence.X"]


def write_pictures(captures: Sequence[AnyCapture], request: RenderRequest, progress: Progress) -> int:
    """Those that are not done. Returns how many were."""
    size, frames = (request.width, request.height), defaultdict[Path, list[str]](list)
    for wanted in request.pictures:
        shown = [(capture.key, view) for capture, view in zip(captures, wanted.views, strict=True) if view]
        frames[wanted.path].append(inputs_of(shown, size))
    inputs = {path: inputs_of(some, path.suffix in CODECS and request.fps) for path, some in frames.items()}
    videos = {path for path in inputs if path.suffix in CODECS and not is_done(path, inputs[path])}
    for folder in {path.parent for path in inputs}:
        sweep(folder)

    def make(wanted: Picture) -> np.ndarray | bool:
        """A video's frame, or else whether the file was already done."""
        path = wanted.path
        if path in videos:
            return picture(captures, wanted.views, *size)
        if path.suffix in CODECS or is_done(path, inputs[path]):
            return True
        if path.suffix == ".exr":
            write_exr(path, draw(captures, wanted.views, *size), inputs[path])
        else:
            write_png(path, picture(captures, wanted.views, *size), inputs[path])
        return False

    with one_thread_each(), ExitStack() as stack:
        adders, kept = {}, 0
        made = in_order(make, request.pictures)
        for wanted, result in zip(steps(request.pictures, "Rendering", progress), made, strict=True):
            if isinstance(result, bool):
                kept += result
                continue
            if (path := wanted.path) not in adders:
                adders[path] = stack.enter_context(video_writer(path, *size, request.fps, inputs[path]))
            adders[path](result)
    return kept


def write_exr(path: Path, drawing: Drawing, inputs: str) -> None:
    """One layer, VCap, named as Blender names its own. Colour is linear Rec. 709, premultiplied."""
    alpha = drawing.color[..., 3] / np.float32(255)
    planes = {f"Combined.{name}": to_linear(drawing.color[..., index]) * alpha for index, name in enumerate("RGB")}
    planes |= {"Combined.A": alpha} | dict(zip(PASSES, drawing.passes.transpose(2, 0, 1), strict=True))
    channels = {
        f"VCap.{name}": np.ascontiguousarray(plane, np.float32 if name == "Depth.Z" else np.float16)
        for name, plane in planes.items()
    }
    encoded = io.BytesIO()  # OpenEXR does not report every failure to write a file
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION, "comments": BLANK}, channels).write(encoded)
    with atomic(path) as scratch:
        scratch.write_bytes(encoded.getbuffer())
        seal(scratch, inputs)
