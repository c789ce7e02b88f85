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
from ..geometry.kernel import kernel
from ..geometry.projection import to_world
from ..geometry.sampling import diffuse
from ..parallel import in_order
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
    cut: bool = False  # open, so that its inside may show


@dataclass(frozen=True)
class Look:
    """The take's light and exposure, relative to the performer's texture."""

    light: Light
    exposure: np.ndarray  # [3]


def go_live(performer: Performer, take: Look, state: State, seen: Observation | None) -> Live:
    surface = performer.surface
    shape = surface.shape(state)
    lit = take.light.gain(shape.normals, shadows(surface, shape, take.light))
    gains = lit[:, None].astype(np.float32) @ take.exposure[None].astype(np.float32)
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
    sights = list(in_order(lambda index: look(surface, shapes[index], frames[index][1]), range(len(frames))))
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
    images = seen.matte, seen.depth, sight.front, *nearest_set(seen.depth > 0)
    close, stray, covered = _lifted(*images, HOLE_REACH / seen.pixel, np.linalg.inv(seen.camera.image_from_world))
    few = cKDTree(shape.vertices[performer.surface.samples], balanced_tree=False)
    gaps, nearest = few.query(stray, distance_upper_bound=CLOSE)
    beside = np.append(performer.surface.rig.surface_binding.blend(BESIDE[:, None]), 0)[nearest]
    return np.vstack([close, stray[gaps < np.where(covered, CLOSE, beside)]])


@kernel
def _lifted(
    matte: np.ndarray,
    depth: np.ndarray,
    front: np.ndarray,
    nearest: np.ndarray,
    distance: np.ndarray,
    reach: float,
    world_from_image: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points close to the surface's depth, the others, and which of those the surface covers."""
    size, flat = int(np.count_nonzero(matte)), depth.ravel()
    points, covered, close, stray = np.empty((size, 3), np.float32), np.empty(size, np.bool_), 0, size
    for y in range(matte.shape[0]):
        for x in range(matte.shape[1]):
            if not matte[y, x]:
                continue
            z = flat[nearest[y, x]] if distance[y, x] < reach else 0.0
            z = front[y, x] if depth[y, x] == 0 and front[y, x] > 0 else z
            if z > 0:
                if abs(z - front[y, x]) > CLOSE:
                    at = stray = stray - 1
                else:
                    at, close = close, close + 1
                points[at, 0], points[at, 1], points[at, 2] = to_world(world_from_image, True, x, y, z)
                covered[at] = front[y, x] > 0
    return points[:close], points[stray:], covered[stray:]
