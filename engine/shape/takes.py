"""A tracked take as a skeleton's motion and a mesh sequence, in metres, with Y up and the floor at zero."""

from dataclasses import replace

import numpy as np

from ..body.skeleton import NAMES, PARENTS
from ..camera import transform
from ..capture import Capture
from ..motion.motion import Motion, affine, joined, still_skeleton
from ..motion.rotations import UP, X, about
from ..parallel import in_order
from ..progress import Progress, silent, steps
from .limits import training_frames
from .meshes import Look, Meshes, encode_image
from .model import ShapeModel
from .rigging import Skin, leaf_tips
from .simplifying import simplified
from .training import train

Y_UP = affine(about(X, -90), np.zeros(3))  # from Z up
TRIANGLES = 40_000  # in a performer's model by default: edges of about a centimetre, and 240 kB a frame in a cache


def take_skin(capture: Capture) -> Skin:
    surface = capture.performer.surface
    bind = Y_UP @ np.linalg.inv(surface.rig.bone_from_rest) @ Y_UP.T
    return Skin(transform(Y_UP, surface.vertices), surface.to_bones, bind)


def take_motion(capture: Capture, frames: range | np.ndarray) -> Motion:
    skeleton = capture.performer.surface.rig.skeleton
    bones = np.array([skeleton.articulate(capture.state(frame).pose)[0] for frame in frames])
    bones = Y_UP @ capture.stage_from_world @ bones @ Y_UP.T
    still = still_skeleton(tuple(NAMES), PARENTS, transform(Y_UP, skeleton.joints), 1 / capture.take.fps)
    return replace(still, tips=leaf_tips(take_skin(capture), PARENTS)).posed(bones[..., :3, :3], bones[:, 0, :3, 3])


def take_vertices(capture: Capture, frame: int) -> np.ndarray:
    shape = capture.performer.surface.shape(capture.state(frame))
    return transform(Y_UP @ capture.stage_from_world, shape.vertices)


def take_look(capture: Capture) -> Look:
    return Look(capture.atlas.uvs, capture.atlas.faces, encode_image(capture.atlas.image))


def train_performer(
    takes: list[tuple[Capture, range]],
    direct: bool = False,
    seed: int = 0,
    triangles: int = TRIANGLES,
    progress: Progress = silent,
) -> ShapeModel:
    """A textured model from these frames of takes that share a bank. It keeps the performer's own skin weights."""
    first = takes[0][0]
    surface, moments = first.performer.surface, [(capture, frame) for capture, frames in takes for frame in frames]
    chosen = training_frames(len(moments), len(surface.vertices))
    motion = joined([take_motion(*take) for take in takes])[chosen]
    motion.translations[:, 1:] = motion.offsets[1:]  # each take places the joints a little differently
    shapes = in_order(lambda index: take_vertices(*moments[index]), steps(chosen.tolist(), "Reading meshes", progress))
    vertices = np.fromiter(shapes, (np.float32, surface.vertices.shape), len(chosen))
    meshes = Meshes(vertices, surface.faces, take_look(first), motion.frame_time)
    skin, rest = take_skin(first), motion.at_rest()
    model = train(meshes, motion, direct, seed, progress, skin, UP)
    # A take may never show a foot flat, or at all. The fitted body stands squarely at rest.
    soles = skin.binding.skin(skin.rest, skin.posed_from_rest(rest)[0])[:, 1].min()
    return simplified(replace(model, stance=rest.moved(affine(np.eye(3), -soles * UP))), triangles, progress)
