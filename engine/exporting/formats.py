"""Choosing a writer by the name of the file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ..errors import VCapError
from ..motion.bvh import write_bvh
from ..progress import Progress
from ..shape.model import Clip, ShapeModel
from .glb import write_glb
from .sequences import Sequence, write_cache, write_npz, write_objs, write_plys

FILES, FOLDERS = {".npz": write_npz, ".pc2": write_cache}, {".obj": write_objs, ".ply": write_plys, "": write_objs}
THROUGH_BLENDER = ".abc", ".usd", ".usda", ".usdc"


def destination(path: Path, sources: Iterable[Path]) -> Path:
    """What writing to `path` makes: itself, or for OBJ and PLY a folder of its name. Refuses what cannot be written."""
    suffix = path.suffix.lower()
    if suffix in THROUGH_BLENDER:
        raise VCapError(f"Blender writes {suffix} files. Use `blender -b -c vcap shape`, or Export in its VCap panel.")
    if suffix not in (*FILES, *FOLDERS, ".bvh", ".glb"):
        raise VCapError(f"{path.name} names no format. End it with .npz, .obj, .ply, .pc2, .glb or .bvh.")
    made = path.with_name(path.stem) if suffix in FOLDERS and suffix else path
    if suffix in FOLDERS and made.exists() and (not made.is_dir() or any(made.iterdir())):
        raise VCapError(f"The frames go in a new folder, and {made} is in use. Choose another name.")
    check_spares(made, sources)
    return made


def check_spares(path: Path, sources: Iterable[Path]) -> None:
    if path.is_file() and any(source.exists() and path.samefile(source) for source in sources):
        raise VCapError(f"{path} is also an input, which is never overwritten. Choose another name for the result.")


def write_sequence(path: Path, sequence: Sequence, progress: Progress) -> None:
    def reported() -> Iterator[np.ndarray]:
        for done, vertices in enumerate(sequence.frames):
            progress("Writing meshes", done, sequence.count)
            yield vertices
        progress("Writing meshes", sequence.count, sequence.count)

    counted = Sequence(reported(), sequence.count, sequence.faces, sequence.look, sequence.frame_time)
    (FILES | FOLDERS)[path.suffix.lower()](destination(path, []), counted)


def write_clips(path: Path, model: ShapeModel, clips: dict[str, Clip], morphs: int, progress: Progress) -> None:
    """Only a GLB holds more than one."""
    clip = next(iter(clips.values()))
    if path.suffix.lower() == ".glb":
        write_glb(path, model, clips, morphs)
    elif path.suffix.lower() == ".bvh":
        write_bvh(path, clip.motion)
    else:
        sequence = Sequence(model.frames(clip), len(clip), model.faces, model.look, clip.motion.frame_time)
        write_sequence(path, sequence, progress)
