"""The room's light, as ambient plus one direction.

A turning performer shows every side under the same front light. Dividing it out of the bank, and applying it again
in the take, lets a back that faces away from the lamp be darker.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from ..camera import Camera, look_at
from ..geometry.image import nearest_pixel
from ..geometry.kernel import kernel
from ..geometry.projection import project
from ..geometry.raster import rasterize
from .surface import Shape, Surface

GAMMA = 2.2  # colours stay sRGB-encoded, so light scales them by its 1 / GAMMA power
SHADOW_PIXEL = 0.006  # metres
SHADOW_LIFT = 0.012  # metres off the surface at which shadow is looked up, so that it does not shade itself
SHADOW_TAPS = (1.0, 0.5), (-0.5, 1.0), (-1.0, -0.5), (0.5, -1.0)  # pixels, to soften its edge
SCATTER = 0.05  # of log colour, from causes other than light
CONVINCING = 0.08, 0.2  # shares of the misfit that a light must explain to be believed at all, and fully
DOUBT = 6  # a change of the light by 1 must explain as much as this many patches


@dataclass(frozen=True)
class Light:
    direct: np.ndarray  # [3], towards the lamp in the world; its length is its strength over the ambient light's
    shadow: float  # 0 to 1, the share of it that a cast shadow takes away

    def gain(self, normals: np.ndarray, shadowed: np.ndarray) -> np.ndarray:
        """The factor [...] on sRGB colour for normals [..., 3] that are in shadow by `shadowed` [...]."""
        lit = (normals @ self.direct.astype(np.float32)).clip(0) * (1 - self.shadow * shadowed)
        return (1 + lit) ** np.float32(1 / GAMMA)


AMBIENT = Light(np.zeros(3), 0.5)


def shadows(surface: Surface, shape: Shape, light: Light) -> np.ndarray:
    """[V], 0 to 1: how far the performer's own body keeps the lamp from each vertex."""
    if np.linalg.norm(light.direct) < 0.02:
        return np.zeros(len(shape.vertices), np.float32)
    points = shape.vertices[surface.samples]
    centre = points.mean(axis=0)
    half = int(np.linalg.norm(points - centre, axis=1).max() / SHADOW_PIXEL) + 4
    lens = np.array([[1 / SHADOW_PIXEL, 0, half], [0, 1 / SHADOW_PIXEL, half], [0, 0, 1]])
    pose = look_at(
        centre + 5 * light.direct / np.linalg.norm(light.direct), centre, np.eye(3)[np.abs(light.direct).argmin()]
    )
    lamp = Camera(2 * half, 2 * half, lens, pose, orthographic=True)
    nearest = rasterize(points, surface.rig.faces, lamp).depth
    return _shadowed(nearest, project(lamp, shape.vertices + SHADOW_LIFT * shape.normals))


@kernel
def _shadowed(nearest: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    shadowed = np.empty(len(pixels), np.float32)
    for i in range(len(pixels)):
        count = 0
        for across, down in SHADOW_TAPS:
            depth = nearest[nearest_pixel(nearest, pixels[i, 0] + across, pixels[i, 1] + down)]
            count += (depth > 0) & (depth < pixels[i, 2] - SHADOW_LIFT)
        shadowed[i] = count / len(SHADOW_TAPS)
    return shadowed


def fit_light(
    colors: np.ndarray, normals: np.ndarray, shadowed: np.ndarray, weights: np.ndarray, start: Light, own_color: bool
) -> Light:
    """The light that best explains the log brightness `colors` [views, N] of N points, each view at its own exposure.

    With `own_color`, each point has an unknown brightness of its own; otherwise that has been taken out already.
    """
    view, point = np.nonzero(weights > 0.03)
    if len(view) < 50:
        return start
    colors, normals, shadowed, weights = (values[view, point] for values in (colors, normals, shadowed, weights))
    groups = [point, view, point] if own_color else [view]
    totals = [np.bincount(group, weights) + 1e-9 for group in groups]
    first = np.append(start.direct, start.shadow)
    scale = np.sqrt(weights * min(1, 4000 / len(view)))

    def errors(values: np.ndarray) -> np.ndarray:
        left = colors - np.log(Light(values[:3], values[3]).gain(normals, shadowed), dtype=float)
        for group, total in zip(groups, totals, strict=True):
            left -= (np.bincount(group, weights * left) / total)[group]
        softened = np.sign(left) * np.sqrt(np.log1p((left / SCATTER) ** 2))
        return np.concatenate([scale * softened, np.sqrt(DOUBT) * (values - first)])

    guess = first + np.append(0.2 * normals.mean(axis=0) + 0.02, 0)
    bounds = [-4, -4, -4, 0], [4, 4, 4, 1]
    solved = least_squares(errors, guess.clip(*bounds), bounds=bounds, diff_step=1e-2, max_nfev=12, ftol=1e-4).x
    explained = 1 - (errors(solved) ** 2).sum() / (errors(first) ** 2).sum()
    solved = first + np.interp(explained, CONVINCING, (0, 1)) * (solved - first)
    return Light(solved[:3], float(solved[3]))


def brightness(colors: np.ndarray) -> np.ndarray:
    """The logarithm that `fit_light` takes, of colours [..., 3]; the offset calms the noise of dark ones."""
    return np.log(colors.mean(axis=-1) + 0.03)
