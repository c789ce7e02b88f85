"""A take's own motion and meshes as files."""

from pathlib import Path

from ..capture import Capture
from ..motion.bvh import write_bvh
from ..motion.rotations import UP
from ..parallel import in_order
from ..progress import Progress, silent
from ..shape.model import ShapeModel
from ..shape.simplifying import reduction, simplified
from ..shape.takes import TRIANGLES, take_look, take_motion, take_skin, take_vertices, train_performer
from .formats import write_sequence
from .glb import write_glb
from .sequences import Sequence


def export_take(
    path: Path,
    capture: Capture,
    frames: range,
    triangles: int | None = None,
    morphs: int = 8,
    progress: Progress = silent,
) -> None:
    """In the format that `path` ends in. A sequence has every tracked vertex, unless `triangles` limits them."""
    motion = take_motion(capture, frames)
    if path.suffix.lower() == ".bvh":
        write_bvh(path, motion)
        return
    model = ShapeModel(
        take_skin(capture), capture.performer.surface.faces, take_look(capture), motion, motion, UP, None
    )
    if path.suffix.lower() == ".glb":
        if morphs and len(frames) > 1:
            model = train_performer([(capture, frames)], triangles=triangles or TRIANGLES, progress=progress)
        model = simplified(model, triangles or TRIANGLES, progress)
        write_glb(path, model, {capture.take.path.stem: model.clip(motion)}, morphs)
        return
    model, picks = reduction(model, triangles, progress)
    meshes = in_order(lambda frame: take_vertices(capture, frame)[picks], frames)
    write_sequence(path, Sequence(meshes, len(frames), model.faces, model.look, motion.frame_time), progress)
