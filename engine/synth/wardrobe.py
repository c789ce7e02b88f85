"""Making many people out of a few: other cloth, other proportions."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..camera import Camera
from ..geometry.raster import rasterize
from . import patterns
from .human import Human
from .model import Model, Textures
from .skeleton import BONES

CHART_SIZE = 768  # texels; garments are told apart at this size
TEXTURE_SIDES = 1024, 2048  # texels; small textures are enlarged, so that a new pattern is sharp
SKIN_DISTANCE = 11.0  # in CIELAB with lightness at a third, from the hands' colour
WAIST_BAND = 0.18  # metres about the hips, in which colour decides between the top and the trousers
ONE_CLOTH = 5.0  # in the same units; a uniform's halves are closer than this, and part at the hips
FABRICS = [None, patterns.plain, patterns.dark, patterns.stripes, patterns.plaid, patterns.printed]
TOP_CHANCES = [0.25, 0.12, 0.1, 0.15, 0.18, 0.2]  # None keeps the garment, with its hue shifted
TROUSER_CHANCES = [0.4, 0.2, 0.22, 0.04, 0.07, 0.07]


@dataclass(frozen=True)
class _Chart:
    """Where a texture's texels are on the body."""

    lab: np.ndarray  # [S, S, 3] float32, the colour, with lightness at a third
    height: np.ndarray  # [S, S] metres above the hips
    hands: np.ndarray  # [S, S] bool
    body: np.ndarray  # [S, S] bool: neither head, hands nor feet
    metres: float  # across the whole texture


def reshape(human: Human, rng: np.random.Generator) -> Human:
    """A little taller or shorter, thicker or thinner."""
    scale = (rng.uniform(0.94, 1.06) * rng.uniform([0.96, 1, 0.94], [1.04, 1, 1.1])).astype(np.float32)
    swell = rng.uniform(-0.003, 0.018) * (human.share("Hips", "Spine", "Spine1", "UpLeg") + human.share("Spine2") / 2)
    swell += rng.uniform(-0.003, 0.007) * human.share("Arm", "Leg")
    vertices = (human.model.vertices + swell[:, None] * _welded_normals(human.model)) * scale
    return replace(human, model=replace(human.model, vertices=vertices), joints=human.joints * scale)


def redress(human: Human, rng: np.random.Generator) -> Human:
    """New cloth for the top and for the trousers. Skin, hair and shoes stay."""
    images = human.model.textures.images()
    charts = {index: chart for index, image in enumerate(images) if (chart := _chart(human, index, image))}
    hands = [chart.lab[chart.hands] for chart in charts.values() if chart.hands.any()]
    skin = np.median(np.concatenate(hands), axis=0) if hands else np.full(3, np.inf)
    for index, chart in charts.items():
        cloth = chart.body
        if chart.hands.any():
            bare = np.linalg.norm(chart.lab - skin, axis=2) < SKIN_DISTANCE
            cloth = cloth & (cv2.medianBlur(bare.view(np.uint8), 7) == 0)
        side = int(np.clip(len(images[index]), *TEXTURE_SIDES))
        image = images[index] = cv2.resize(images[index], (side, side))
        top = _is_top(chart, cloth)
        for garment, chances in (cloth & top, TOP_CHANCES), (cloth & ~top, TROUSER_CHANCES):
            if garment.mean() > 0.02:
                _dye(image, chart, garment, rng.choice(len(FABRICS), p=chances), rng)
    return replace(human, model=replace(human.model, textures=Textures.pack(images)))


def _welded_normals(model: Model) -> np.ndarray:
    """Normals averaged over vertices that coincide, so that moving along them opens no seam."""
    _, groups = np.unique(np.rint(model.vertices * 1e4) @ np.array([1, 2.0**16, 2.0**32]), return_inverse=True)
    sums = np.column_stack([np.bincount(groups, axis) for axis in model.normals.T])
    return (sums / np.bincount(groups)[:, None])[groups].astype(np.float32)


def _chart(human: Human, material: int, image: np.ndarray) -> _Chart | None:
    """None for a texture with little on the body, such as hair or shoes."""
    model, body = human.model, 1 - human.share("Head", "Neck", "Hand", "Foot")
    faces = model.faces[model.materials == material]
    hands = human.share("Hand")
    if not len(faces):
        return None
    if hands[faces].max() < 0.9:  # no skin here: it is all one garment, or all hair or shoes
        if body[faces].mean() < 0.4 or human.share("Head")[faces].max() > 0.9:
            return None
        body = np.ones_like(body)
    K = np.array([[CHART_SIZE, 0, -0.5], [0, CHART_SIZE, -0.5], [0, 0, 1]])
    flat = np.column_stack([model.uv - np.floor(np.median(model.uv[faces[:, 0]], axis=0)), np.ones(len(model.uv))])
    raster = rasterize(flat, faces, Camera(CHART_SIZE, CHART_SIZE, K, orthographic=True))
    heights = model.vertices[:, 1] - human.joints[BONES.index("Hips"), 1]
    values = raster.interpolate(np.column_stack([heights, hands, body]), faces)
    # Filtering reads a little past each island's edge.
    grown = cv2.dilate(np.where(raster.face[..., None] < 0, np.float32(-9), values), np.ones((5, 5), np.uint8))
    values = np.where(raster.face[..., None] < 0, grown, values)
    small = cv2.resize(image, (CHART_SIZE, CHART_SIZE))[..., :3].astype(np.float32) / 255
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2Lab) * np.array([1 / 3, 1, 1], np.float32)
    edges = faces[body[faces[:, 0]] > 0.5, :2]
    metres, span = (np.linalg.norm(np.diff(v[edges], axis=1), axis=2).sum() for v in (model.vertices, model.uv))
    return _Chart(lab, values[..., 0], values[..., 1] > 0.9, values[..., 2] > 0.4, float(metres / (span + 1e-9)))


def _is_top(chart: _Chart, cloth: np.ndarray) -> np.ndarray:
    above, below = cloth & (chart.height > WAIST_BAND), cloth & (chart.height < -WAIST_BAND)
    if not above.any() or not below.any():
        return np.full(cloth.shape, above.any())
    lab = cv2.blur(chart.lab, (3, 3))
    colors = [np.median(lab[part][::16], axis=0) for part in (above, below)]
    if np.linalg.norm(colors[0] - colors[1]) < ONE_CLOTH:
        return chart.height > 0
    to_top, to_trousers = (np.linalg.norm(lab - color, axis=2) for color in colors)
    top = np.where(np.abs(chart.height) < WAIST_BAND, to_trousers - to_top + 20 * chart.height, chart.height) > 0
    return cv2.medianBlur(top.view(np.uint8), 7) > 0


def _dye(image: np.ndarray, chart: _Chart, garment: np.ndarray, choice: int, rng: np.random.Generator) -> None:
    side = len(image)
    color = np.ascontiguousarray(image[..., :3])
    fabric = FABRICS[choice]
    if fabric is None:
        hue, saturation, value = cv2.split(cv2.cvtColor(color, cv2.COLOR_RGB2HSV_FULL))
        value = cv2.convertScaleAbs(value, alpha=rng.uniform(0.7, 1.2))
        dyed = cv2.cvtColor(cv2.merge([hue + np.uint8(rng.integers(256)), saturation, value]), cv2.COLOR_HSV2RGB_FULL)
    else:
        repeat = int(np.clip(rng.uniform(0.12, 0.4) / (chart.metres + 1e-9) * side, 16, side))
        tile = cv2.resize(fabric(rng), (repeat, repeat), interpolation=cv2.INTER_AREA)
        cloth = cv2.copyMakeBorder(tile, 0, side - repeat, 0, side - repeat, cv2.BORDER_WRAP)
        # The old cloth's seams and folds show through, as its brightness relative to the usual.
        grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
        usual = np.median(cv2.resize(grey, garment.shape)[garment])
        folds = np.clip(128 * ((np.arange(256) + 12) / (usual + 12)) ** 0.7, 70, 150).astype(np.uint8)
        dyed = cv2.multiply(cloth, cv2.cvtColor(cv2.LUT(grey, folds), cv2.COLOR_GRAY2RGB), scale=1 / 128)
    mask = cv2.compare(cv2.resize(garment.astype(np.uint8) * 255, (side, side)), np.array(127.0), cv2.CMP_GT)
    cv2.mixChannels([cv2.copyTo(dyed, mask, color)], [image], [0, 0, 1, 1, 2, 2])
