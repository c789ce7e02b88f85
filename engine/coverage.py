"""What a bank shows of the performer, as a picture and as advice."""

import cv2
import numpy as np

from .camera import Camera, look_at
from .fusion.performer import Performer
from .fusion.texture import paint
from .geometry.raster import rasterize

SIDES = {"front": (0, -1, 0), "left side": (1, 0, 0), "back": (0, 1, 0), "right side": (-1, 0, 0)}  # in body axes
SEEN = 0.3  # coverage at which a point's colour is its own
MOSTLY = 0.5  # of a side's points
BLURRED = 0.5  # a side's sharpness, of the sharpest side's, below which it is blurred
PIXEL, MARGIN = 0.004, 0.06  # metres
UNSEEN_TINT, BACKDROP = (255, 0, 200), 110


def coverage_picture(performer: Performer) -> np.ndarray:
    """[H, W, 4] uint8: the performer from the four sides, with what no view saw in magenta."""
    surface, texture = performer.surface, performer.texture
    low, high = surface.vertices.min(axis=0), surface.vertices.max(axis=0)
    extent, panels = ((high - low + 2 * MARGIN) / PIXEL).astype(int).tolist(), []
    for name, side in SIDES.items():
        width, height = max(extent[abs(side[0])], 160), extent[2] + 30
        lens = np.array([[1 / PIXEL, 0, width / 2], [0, 1 / PIXEL, height / 2 - 15], [0, 0, 1]])
        pose = look_at((low + high) / 2 + 3 * np.array(side), (low + high) / 2, np.array([0, 0, 1]))
        raster = rasterize(surface.vertices, surface.faces, Camera(width, height, lens, pose, orthographic=True))
        color = 255 * paint(texture.texels, raster.face, raster.barycentric)
        color *= texture.light.gain(
            texture.light.direct / (np.linalg.norm(texture.light.direct) + 1e-6) / 2, np.zeros(1)
        )
        unseen = raster.interpolate((2 - 2 * texture.coverage[:, None] / SEEN).clip(0, 0.8), surface.faces)
        panel = np.where(raster.face[..., None] >= 0, color + unseen * (UNSEEN_TINT - color), BACKDROP)
        panel = panel.clip(0, 255).astype(np.uint8)
        panels.append(
            cv2.putText(panel, name, (width // 2 - 6 * len(name), height - 12), 0, 0.7, (255,) * 3, 1, cv2.LINE_AA)
        )
    return cv2.cvtColor(np.hstack(panels), cv2.COLOR_RGB2RGBA)


def coverage_notes(performer: Performer, has_bank: bool) -> list[str]:
    surface, texture = performer.surface, performer.texture
    seen = texture.coverage > SEEN
    framed = surface.vertices[:, 2] > np.percentile(surface.vertices[seen, 2], 2) if seen.any() else ~seen
    facing = {name: framed & (surface.normals @ side > 0.8) for name, side in SIDES.items()}
    unseen = [name for name, points in facing.items() if seen[points].sum() < MOSTLY * points.sum()]
    sharpness = {
        name: np.median(texture.sharpness[points & seen])
        for name, points in facing.items()
        if name not in unseen and (points & seen).any()
    }
    blurred = [name for name, value in sharpness.items() if value < BLURRED * max(sharpness.values())]
    unseen += ["legs"] * bool(framed.mean() < 0.8)

    source = "The bank" if has_bank else "The take, which is its own bank,"
    again = "Film the bank again" if has_bank else "Add a bank"
    notes = []
    if unseen:
        notes.append(
            f"{source} never shows the performer's {_listed(unseen)}, so VCap fills that in. "
            f"{again}: one full turn on the spot, from head to toe."
        )
    if blurred:
        notes.append(
            f"{source} shows the performer's {_listed(blurred)} blurred. {again}: a slower turn, in more light."
        )
    return notes


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
