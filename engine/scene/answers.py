"""The worker's answers to the requests that need a capture."""

from dataclasses import replace

import numpy as np

from .. import messages
from ..capture import Capture
from ..contents import unchanged
from ..methods import PREPARE, AnyCapture
from ..paper.capture import PaperCapture
from ..progress import Progress
from .bake import bake
from .output import write_pictures
from .passes import picture
from .puppet import build_puppet, identity, picture_views
from .recordings import open_take

KEPT = 8  # captures that stay loaded for previews
POINT_SPACING = 0.006  # metres between the overlay's points

_loaded: dict[str, AnyCapture] = {}


def capture_of(sources: messages.Sources, progress: Progress, quick: bool = False) -> AnyCapture:
    """A `quick` answer may be the last one, with no look at whether the files have changed since."""
    key = repr(sources)
    if not (quick and key in _loaded):
        open_take(sources)
        if len(_loaded) >= KEPT:
            _loaded.clear()
        chosen = sources.choices, sources.bank_choices, sources.weights
        _loaded[key] = PREPARE[sources.method](sources.take, sources.bank, None, progress, *chosen)
    return _loaded[key]


def fitted_capture(sources: messages.Sources, progress: Progress) -> Capture:
    """For the mesh, which is the same whatever draws the pictures."""
    capture = capture_of(replace(sources, method="surface", weights=None), progress)
    assert isinstance(capture, Capture)
    return capture


def answer(request: object, progress: Progress) -> object:
    match request:
        case messages.FindRequest(sources):
            return messages.Written(capture_of(sources, progress).notes)
        case messages.PrepareRequest(sources, known):
            return _prepared(fitted_capture(sources, progress), known, progress)
        case messages.RenderRequest(cast):
            captures = [capture_of(sources, progress) for sources in cast]
            with unchanged([capture.take for capture in captures]):
                kept = write_pictures(captures, request, progress)
            return messages.Written(list(dict.fromkeys(note for capture in captures for note in capture.notes)), kept)
        case messages.BakeRequest(sources):
            capture = capture_of(sources, progress)
            with unchanged([capture.take]):
                bake(*_baking(capture, sources, progress), request, progress)
            return messages.Written([])
        case messages.PreviewRequest(cast, views):
            camera = next(view.camera for view in views if view)
            captures = [capture_of(sources, progress, quick=True) for sources in cast]
            return messages.Preview(picture(captures, views, camera.width, camera.height))
        case messages.PointsRequest(sources, frame):
            return _points(capture_of(sources, progress, quick=True), frame)
    raise TypeError(f"Not a request: {request}")


def _baking(capture: AnyCapture, sources: messages.Sources, progress: Progress) -> tuple[Capture, PaperCapture | None]:
    """The paper's pictures need the tracked mesh to carry them."""
    return (capture, None) if isinstance(capture, Capture) else (fitted_capture(sources, progress), capture)


def _prepared(capture: Capture, known: str, progress: Progress) -> messages.Prepared:
    current = identity(capture)
    if current == known:
        return messages.Prepared(current, capture.notes, None, None)
    progress("Rigging the performer", 0, 0)
    views = picture_views(capture, capture.bank) if capture.bank else None
    return messages.Prepared(current, capture.notes, build_puppet(capture), views)


def _points(capture: AnyCapture, frame: int) -> messages.Points:
    seen = capture.footage.observe(frame)
    if seen is None:
        return messages.Points(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.uint8))
    step = max(round(POINT_SPACING / seen.pixel), 1)
    rows, columns = (step * index for index in np.nonzero((seen.scene_depth * seen.matte)[::step, ::step]))
    return messages.Points(
        seen.camera.unproject(columns, rows, seen.scene_depth[rows, columns]), seen.color[rows, columns]
    )
