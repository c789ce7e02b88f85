"""Training on one or several mesh sequences, and measuring the result on them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import VCapError
from ..motion.bvh import read_bvh
from ..motion.motion import Motion, joined
from ..options import parse_frames
from ..progress import Progress, silent
from .driving import on_own_skeleton
from .limits import topology_changes
from .mesh_files import read_meshes
from .meshes import Meshes
from .model import ShapeModel
from .rigging import size_of
from .simplifying import simplified
from .skeleton import fit_skeleton
from .training import train


@dataclass(frozen=True)
class Sequences:
    """One after another."""

    meshes: Meshes
    motion: Motion | None  # None has a skeleton fitted
    trained: np.ndarray  # [T] bool; the other frames are only measured


def read_sequences(
    sources: list[Path], motions: list[Path], frames: str, hold_out: int | None, progress: Progress
) -> Sequences:
    """`frames` and `hold_out` choose from each source."""
    if motions and len(motions) != len(sources):
        raise VCapError(f"There are {len(sources)} sequences and {len(motions)} motions. Give a --motion for each.")
    read = [read_bvh(path) for path in motions]
    parts, trained = [read_meshes(source, progress) for source in sources], []
    for index, (source, part) in enumerate(zip(sources, parts, strict=True)):
        if part.vertices.shape[1] != parts[0].vertices.shape[1] or not np.array_equal(part.faces, parts[0].faces):
            raise topology_changes(f"{source} has other vertices or faces than {sources[0]}")
        numbers = np.arange(len(part))
        trained.append(np.isin(numbers, parse_frames(frames, len(part))) & ((numbers + 1) % (hold_out or 2**30) != 0))
        if read:
            if len(read[index]) != len(part):
                raise VCapError(
                    f"{source} has {len(part)} meshes, but {motions[index]} has {len(read[index])} frames. "
                    "Give one pose for each mesh."
                )
            if (own := on_own_skeleton(read[0], read[index], size_of(part.vertices[0]))) is None:
                raise VCapError(f"{motions[index]} and {motions[0]} have different skeletons. Give one, or none.")
            read[index] = own
    meshes = replace(parts[0], vertices=np.concatenate([part.vertices for part in parts])) if parts[1:] else parts[0]
    return Sequences(meshes, joined(read) if read else None, np.concatenate(trained))


def train_sequences(
    sequences: Sequences,
    direct: bool = False,
    seed: int = 0,
    triangles: int | None = None,
    progress: Progress = silent,
    up: np.ndarray | None = None,
) -> tuple[ShapeModel, list[str]]:
    """The model, and lines that say how near it comes."""
    trained = sequences.trained
    if trained.sum() < 2:
        raise VCapError("A model is trained on at least two frames. Give it more.")
    meshes = sequences.meshes if trained.all() else sequences.meshes[trained]
    motion = fit_skeleton(meshes, progress) if sequences.motion is None else sequences.motion[trained]
    model = train(meshes, motion, direct, seed, progress, up=up)
    notes = [f"Mean error on the {len(meshes)} training frames: {mean_error(model, meshes, motion):.2f} mm"]
    if sequences.motion is not None and not trained.all():
        error = mean_error(model, sequences.meshes[~trained], sequences.motion[~trained])
        notes.append(f"Mean error on the {(~trained).sum()} other frames: {error:.2f} mm")
    return simplified(model, triangles, progress), notes


def mean_error(model: ShapeModel, meshes: Meshes, motion: Motion) -> float:
    """The mean distance per vertex, in millimetres."""
    pairs = zip(model.frames(model.clip(motion)), meshes.vertices, strict=True)
    return 1000 * model.metres * float(np.mean([np.linalg.norm(ours - true, axis=1).mean() for ours, true in pairs]))
