"""The work on one frame that all its cameras share."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..body.skeleton import NAMES
from ..fusion.lighting import Light, brightness, fit_light, shadows
from ..fusion.performer import Performer
from ..fusion.sight import Sight, look
from ..fusion.surface import Shape, State
from ..geometry.image import nearest_set
from ..geometry.sampling import diffuse
from ..tracking.observation import Observation
from .doubts import doubts
from .webs import tuck_in

SEAM_FADE = 0.6  # per graph edge squared: the live frame's shading reaches a node or two into the unseen side
CLOSE = 0.05  # metres from the surface within which a point is the performer's
# The same for each bone, beside the surface's outline. Fingers and hair stray there; the rest is the matte's mistake.
BESIDE = np.where(np.char.endswith(NAMES, "Hand") | np.char.endswith(NAMES, "Head"), CLOSE, 0.022)
HOLE_REACH = 0.03  # metres within which a pixel with no depth takes its neighbour's


@dataclass(frozen=True)
class Filmed:
    """What the sensor saw of the surface, and the points that it measured."""

    seen: Observation
    sight: Sight
    points: np.ndarray  # [M, 3], in the world: one for each pixel of the matte
    doubts: np.ndarray  # [V, 3]


@dataclass(frozen=True)
class Live:
    shape: Shape
    faces: np.ndarray  # the surface's, less the webs that the frame shows are not there
    gains: np.ndarray  # [V, 3], from the texture's colour to this frame's
    filmed: Filmed | None  # None in a bridged frame


@dataclass(frozen=True)
class Look:
    """The take's light and exposure, relative to the performer's texture."""

    light: Light
    exposure: np.ndarray  # [3]


def go_live(performer: Performer, take: Look, state: State, seen: Observation | None) -> Live:
    surface = performer.surface
    shape = surface.shape(state)
    lit = take.light.gain(shape.normals, shadows(surface, shape, take.light))
    gains = np.outer(lit, take.exposure).astype(np.float32)
    if seen is None:
        return Live(shape, surface.faces, gains, None)
    shape, faces = tuck_in(surface, shape, seen)
    sight = look(surface, shape, seen)
    filmed = Filmed(seen, sight, _points(performer, shape, seen, sight), doubts(surface, state, seen, sight))
    return Live(shape, faces, gains * _match(performer, sight, gains), filmed)


def fit_look(performer: Performer, frames: list[tuple[State, Observation]]) -> Look:
    """From a few of the take's frames. Where they say little about the light, the bank's stands."""
    surface, light, few = performer.surface, performer.texture.light, performer.surface.samples
    shapes = [surface.shape(state) for state, _ in frames]
    sights = [look(surface, shape, seen) for shape, (_, seen) in zip(shapes, frames, strict=True)]
    normals = np.stack([shape.normals[few] for shape in shapes])
    colors = np.stack([each.colors[few] for each in sights])
    weights = np.stack([(each.weights * each.facing * performer.texture.coverage)[few] for each in sights])
    shadowed = np.stack([shadows(surface, shape, light)[few] for shape in shapes])
    own = performer.texture.colors[few]
    light = fit_light(brightness(colors) - brightness(own), normals, shadowed, weights, light, own_color=False)
    expected = own * light.gain(normals, shadowed)[..., None]
    return Look(light, _exposure(colors.reshape(-1, 3), expected.reshape(-1, 3), weights.ravel()))


def _exposure(filmed: np.ndarray, expected: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights @ filmed + 1) / (weights @ expected + 1)


def _match(performer: Performer, sight: Sight, gains: np.ndarray) -> np.ndarray:
    """A smooth factor [V, 3] that gives the texture this frame's exposure and shading, so that no seam shows."""
    surface, few = performer.surface, performer.surface.samples
    filmed, expected = sight.colors[few], performer.texture.colors[few] * gains[few]
    weights = sight.weights[few] * sight.facing[few] / (1 + (((filmed - expected) / 0.15) ** 2).sum(axis=1))
    exposure = _exposure(filmed, expected, weights * performer.texture.coverage[few])
    sums = surface.graph.binding.gather(
        np.column_stack([filmed, expected * exposure, np.ones(len(few))]) * weights[:, None], len(surface.graph.nodes)
    )
    ratio = np.log((sums[:, :3] + 0.05 * sums[:, 6:] + 1e-6) / (sums[:, 3:6] + 0.05 * sums[:, 6:] + 1e-6))
    spread = diffuse(ratio, sums[:, 6], surface.graph.neighbours, SEAM_FADE)
    return surface.to_nodes.blend(exposure * np.exp(spread))


def _points(performer: Performer, shape: Shape, seen: Observation, sight: Sight) -> np.ndarray:
    """The matte's pixels in 3D, less those that are no part of the performer: flying pixels and bits of the room."""
    nearest, distance = nearest_set(seen.depth > 0)
    depth = np.where(distance * seen.pixel < HOLE_REACH, seen.depth.ravel()[nearest], 0)
    depth = np.where((seen.depth == 0) & (sight.front > 0), sight.front, depth) * seen.matte
    rows, columns = np.nonzero(depth)
    points = seen.camera.unproject(columns, rows, depth[rows, columns])
    stray = np.flatnonzero(np.abs(depth - sight.front)[rows, columns] > CLOSE)
    kept, few = np.ones(len(points), bool), performer.surface.samples
    gaps, nearest = cKDTree(shape.vertices[few]).query(points[stray], distance_upper_bound=CLOSE)
    beside = np.append(performer.surface.rig.surface_binding.blend(BESIDE[:, None]), 0)[nearest]
    kept[stray] = gaps < np.where(sight.front[rows, columns][stray] > 0, CLOSE, beside)
    return points[kept]
