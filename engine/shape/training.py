"""From meshes and their skeleton's motion to a shape model."""

from dataclasses import replace

import numpy as np

from ..errors import VCapError
from ..geometry.sampling import adjacency
from ..geometry.skinning import Binding
from ..motion.humanoid import understand
from ..motion.motion import Motion, affine, descent
from ..motion.rotations import UP, inverse
from ..progress import Progress, silent, steps
from .corrections import Corrections, pose_features
from .limits import training_frames
from .meshes import Meshes
from .model import ShapeModel
from .rigging import Skin, fit_skin, size_of
from .weights import dense, spread

PARTS = 8
SHAPES, DIRECT_SHAPES = 56, 96  # for each part; and for the direct decoder's one
KNOWN_POSES, STANCES = 300, 60
MILLIMETRE = 1 / 1800  # in sizes
PRECISION = 0.12  # millimetres, to which the shapes are rounded
NEGLIGIBLE = 0.05  # millimetres; meshes that skinning follows this closely need no network


def train(
    meshes: Meshes,
    motion: Motion,
    direct: bool = False,
    seed: int = 0,
    progress: Progress = silent,
    skin: Skin | None = None,
    up: np.ndarray | None = None,
) -> ShapeModel:
    """Nothing but these frames is looked at. A `skin` that is given is kept, and `up` is guessed if it is not."""
    if len(meshes) != len(motion) or len(meshes) < 2:
        raise VCapError(
            f"There are {len(meshes)} meshes and {len(motion)} poses. Give one pose for each mesh, and at least two."
        )
    up = _guess_up(motion) if up is None else up
    chosen = training_frames(len(meshes), meshes.vertices.shape[1])
    meshes, motion = (meshes[chosen], motion[chosen]) if len(chosen) < len(meshes) else (meshes, motion)
    _check_fit(meshes, motion)
    for _ in steps([0], "Fitting the skin", progress):
        skin = _carried_by_root(meshes, motion) if direct else skin or fit_skin(meshes, motion)
    assert skin is not None
    residuals = np.empty_like(meshes.vertices)
    for frame, posed_from_rest in enumerate(skin.posed_from_rest(motion)):
        residuals[frame] = _residual(skin, posed_from_rest, meshes.vertices[frame])
    model = ShapeModel(skin, meshes.faces, meshes.look, _varied(motion), motion.spread(STANCES), up, None)
    if np.linalg.norm(residuals[:: len(residuals) // 20 + 1], axis=2).mean() < NEGLIGIBLE * MILLIMETRE * skin.size():
        return model
    return replace(model, corrections=_learn_corrections(meshes, motion, skin, residuals, direct, seed, progress))


def _guess_up(motion: Motion) -> np.ndarray:
    try:
        return understand(motion, "").upright_from_file[1].round()
    except VCapError:
        return UP


def _check_fit(meshes: Meshes, motion: Motion) -> None:
    some = np.linspace(0, len(meshes) - 1, 5).astype(int)
    for vertices, joints in zip(meshes.vertices[some], motion[some].world_from_joints()[..., :3, 3], strict=True):
        gaps = np.linalg.norm(vertices[:: len(vertices) // 500 + 1, None] - joints, axis=2).min(axis=1)
        if not np.median(gaps) < 0.4 * size_of(vertices):
            raise VCapError(
                "The skeleton is not inside the meshes. Export both with the same axes, units and first frame, "
                "or have a skeleton fitted."
            )


def _carried_by_root(meshes: Meshes, motion: Motion) -> Skin:
    """No skinning but the root's own motion: the network regresses the vertices in the root's frame."""
    world = motion.world_from_joints()
    binding = Binding(
        np.zeros((meshes.vertices.shape[1], 1), np.int32), np.ones((meshes.vertices.shape[1], 1), np.float32)
    )
    first_from_frames = world[0] @ np.linalg.inv(world)
    return Skin(np.mean(list(map(binding.skin, meshes.vertices, first_from_frames)), axis=0), binding, world[0])


def _residual(skin: Skin, posed_from_rest: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """The offsets at rest that skin to these vertices. Iterating stays bounded where twisted bones leave no inverse."""
    back, misses = (
        affine(inverse(posed_from_rest[:, :3, :3]), np.zeros(3)),
        vertices - skin.binding.skin(skin.rest, posed_from_rest),
    )
    offsets = skin.binding.turn(misses, back)
    for _ in range(3):
        offsets += skin.binding.turn(misses - skin.binding.turn(offsets, posed_from_rest), back)
    return offsets


def _varied(motion: Motion) -> Motion:
    """At most KNOWN_POSES frames, each the least like those before it."""
    features = pose_features(motion, False)
    chosen: list[int] = []
    gaps = np.full(len(motion), np.inf)
    while len(chosen) < KNOWN_POSES and gaps.max() > 0:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(features - features[chosen[-1]], axis=1))
    return motion[np.sort(chosen)]


def _parts(meshes: Meshes, skin: Skin, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's share [V, P] in each part, and how much each joint bends each part [P, J]."""
    weights, groups = dense(skin.binding, len(parents)), np.arange(len(parents))
    masses = weights.sum(axis=0)
    while len(set(groups)) > PARTS:
        totals = np.bincount(groups, masses, len(groups))
        # Of the bones that could join their parent's group, take the one that makes the lightest.
        above = groups[np.maximum(parents, 0)]
        joint = np.where(groups != above, totals[groups] + totals[above], np.inf).argmin()
        groups[groups == groups[joint]] = above[joint]
    members = np.eye(PARTS)[np.unique(groups, return_inverse=True)[1]]
    welded, origin = meshes[:: len(meshes) // 8 + 1].welded()
    shares = np.empty((welded.vertices.shape[1], PARTS))
    shares[origin] = weights @ members
    shares = (spread(shares, adjacency(welded.faces, len(shares)), 3)[origin] - 0.1).clip(0) ** 2
    shares /= shares.sum(axis=1, keepdims=True)

    carried, within = weights @ descent(parents), shares / np.maximum(shares.sum(axis=0), 1e-9)
    straddling = within.T @ carried
    bends = np.sqrt((straddling * (1 - straddling)).clip(0))
    return shares, 0.15 + bends / np.maximum(bends.max(axis=1, keepdims=True), 1e-9)


def _learn_corrections(
    meshes: Meshes, motion: Motion, skin: Skin, residuals: np.ndarray, direct: bool, seed: int, progress: Progress
) -> Corrections:
    from .learning import learn  # torch takes a second to load

    (frames, count, _), millimetre = residuals.shape, MILLIMETRE * skin.size()
    features = pose_features(motion, direct)
    centre = features.mean(axis=0)
    shares, bends = (np.ones((count, 1)), np.ones((1, 1))) if direct else _parts(meshes, skin, motion.parents)
    attention = np.repeat(bends, len(centre) // bends.shape[1], axis=1)
    attention /= np.sqrt(attention**2 @ features.var(axis=0) + 1e-6)[:, None]

    # Each part's residuals are kept as amounts of its principal shapes, in which squared errors are the vertices'.
    width = min(DIRECT_SHAPES if direct else SHAPES, frames)
    members = [np.flatnonzero(share) for share in shares.T]
    amounts, shapes = np.empty((len(members), frames, width), np.float32), []
    for part, vertices in enumerate(members):
        root = np.sqrt(shares[vertices, part, None]).astype(np.float32)
        rows = (residuals[:, vertices] * root).reshape(frames, -1)
        values, vectors = np.linalg.eigh((rows @ rows.T).astype(float))
        sizes = np.sqrt(values[::-1][:width].clip(1e-7 * values[-1] + 1e-30)).astype(np.float32)
        mixes = vectors[:, ::-1][:, :width].astype(np.float32)
        amounts[part] = mixes * sizes
        shapes.append((mixes.T @ rows / sizes[:, None]).reshape(width, -1, 3) * root)
    scale = np.sqrt((amounts**2).sum(axis=2).mean())
    inputs = (features - centre) * attention[:, None]
    network = learn(inputs, amounts / scale, float(scale / millimetre) ** 2 / count, seed, progress)

    finest = PRECISION * millimetre / np.sqrt((amounts**2).mean(axis=1) + 1e-30)
    sizes = np.maximum([np.abs(shape).max(axis=(1, 2), initial=0) / 127 for shape in shapes], finest)
    rounded = np.hstack([np.rint(shape / size[:, None, None]) for shape, size in zip(shapes, sizes)]).astype(np.int8)
    liveliness = network.encode(inputs)[0].std(axis=1).ravel()
    starts, flat = np.cumsum([0, *map(len, members)]), np.concatenate(members).astype(np.int32)
    sizes = (scale * np.minimum(sizes, 1)).astype(np.float32)
    return Corrections(direct, centre, attention, network, liveliness, starts, flat, rounded, sizes)
