"""A picture's colour, depth, normals and confidence, for any number of performers."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..capture import Capture
from ..geometry.image import nearest_set
from ..geometry.mesh import unit
from ..geometry.raster import rasterize
from ..messages import View
from ..methods import AnyCapture
from ..rendering.live import Live
from ..rendering.view import render_view
from .edits import edited_live, graded, to_linear, to_srgb
from .unfitted import paper_color, paper_passes

FAR = 1e10  # the depth where nobody is, as in Blender's own pass
DEPTH, NORMAL, CONFIDENCE = 0, slice(1, 4), 4


@dataclass(frozen=True)
class Drawing:
    color: np.ndarray  # [H, W, 4] uint8, sRGB with straight alpha
    passes: np.ndarray  # [H, W, 5] float32: depth along the camera's axis and normals in the scene, and confidence


def draw_color(capture: Capture, live: Live, view: View) -> np.ndarray:
    return graded(render_view(capture.performer, live, view.camera, capture.blender), view.gain)


def confidence(capture: Capture, live: Live) -> np.ndarray:
    """[V], 0 to 1: how squarely this frame or the bank saw each vertex."""
    filmed = live.filmed.sight.weights * live.filmed.sight.facing if live.filmed else 0
    return np.maximum(capture.performer.texture.coverage, filmed).clip(0, 1)


def picture(captures: Sequence[AnyCapture], views: Sequence[View | None], width: int, height: int) -> np.ndarray:
    """`draw`'s colour, without the passes unless they are needed to put performers in order."""
    shown = [(capture, view) for capture, view in zip(captures, views, strict=True) if view]
    if len(shown) == 1:
        capture, view = shown[0]
        if isinstance(capture, Capture):
            return draw_color(capture, edited_live(capture, view), view)
        return paper_color(capture, view)
    return draw(captures, views, width, height).color if shown else np.zeros((height, width, 4), np.uint8)


def draw(captures: Sequence[AnyCapture], views: Sequence[View | None], width: int, height: int) -> Drawing:
    drawings = [_draw_one(capture, view) for capture, view in zip(captures, views, strict=True) if view]
    return stacked(drawings) if drawings else _blank(np.zeros((height, width, 4), np.uint8))


def _blank(color: np.ndarray) -> Drawing:
    passes = np.zeros((*color.shape[:2], 5), np.float32)
    passes[..., DEPTH] = FAR
    return Drawing(color, passes)


def _draw_one(capture: AnyCapture, view: View) -> Drawing:
    """Soft edges, fingers and props, which lie off the surface, take the values of its nearest pixel."""
    if not isinstance(capture, Capture):
        drawing = _blank(paper_color(capture, view))
        paper_passes(capture, view, drawing.color, drawing.passes)
        return drawing
    live = edited_live(capture, view)
    drawing = _blank(draw_color(capture, live, view))
    left, top, width, height = cv2.boundingRect(drawing.color[..., 3].copy())
    if width:
        raster = rasterize(live.shape.vertices, live.faces, view.camera.window(left, top, width, height))
        normals = live.shape.normals @ np.linalg.inv(view.scene_from_world[:3, :3])
        values = raster.interpolate(np.column_stack([normals, confidence(capture, live)]), live.faces)
        depth = raster.depth if raster.depth.any() else raster.depth + view.camera.project(live.shape.vertices[0])[2]
        passes = np.dstack([depth, unit(values[..., :3]), values[..., 3]]).reshape(-1, 5)
        box = slice(top, top + height), slice(left, left + width)
        np.copyto(drawing.passes[box], passes[nearest_set(raster.face >= 0)[0]], where=drawing.color[box][..., 3:] > 0)
    return drawing


def stacked(drawings: list[Drawing]) -> Drawing:
    """At each pixel the nearer covers the farther. The passes are those of whoever shows most."""
    if len(drawings) == 1:
        return drawings[0]
    result = _blank(np.zeros_like(drawings[0].color))
    at = np.nonzero(np.max([drawing.color[..., 3] for drawing in drawings], axis=0))
    colors, passes = np.array([each.color[at] for each in drawings]), np.array([each.passes[at] for each in drawings])
    order = passes[..., DEPTH].argsort(axis=0)[..., None]
    colors, passes = np.take_along_axis(colors, order, 0), np.take_along_axis(passes, order, 0)
    shares = colors[..., 3:] / np.float32(255)
    shares[1:] *= np.cumprod(1 - shares[:-1], axis=0)
    alpha = shares.sum(axis=0)
    result.color[at] = np.hstack(
        [to_srgb((shares * to_linear(colors[..., :3])).sum(axis=0) / alpha), np.rint(255 * alpha)]
    )
    result.passes[at] = np.take_along_axis(passes, shares.argmax(axis=0)[None], 0)[0]
    return result
