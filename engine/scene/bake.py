"""Adding frames to a bake's folder."""

from pathlib import Path

import numpy as np

from .. import bake_folder as names
from ..bake_folder import Record, read_record, write_record
from ..camera import transform
from ..capture import Capture
from ..exporting.pc2 import read_pc2, write_pc2
from ..files import atomic, scratch_folder
from ..locks import locked
from ..messages import BakeFrame, BakeRequest
from ..paper.capture import PaperCapture
from ..parallel import in_order, one_thread_each
from ..progress import Progress, steps
from ..shots import check_destination, write_png
from .puppet import identity
from .shell import bake_frame, hidden_colors

BATCH = 50  # frames that join the bake at a time, so that a cancelled bake keeps most of its work

Samples = dict[int, tuple[list[float], np.ndarray, np.ndarray]]  # by scene frame: terms, positions and projection


def bake(capture: Capture, paper: PaperCapture | None, request: BakeRequest, progress: Progress) -> None:
    check_destination(request.folder, [])
    with one_thread_each(), scratch_folder(request.folder) as waiting:

        def make(frame: BakeFrame) -> tuple[list[float], np.ndarray, np.ndarray]:
            baked = bake_frame(capture, frame.view, request.filter_size, paper)
            write_png(waiting / names.COLOR.format(frame.number), baked.color)
            write_png(waiting / names.LAYER.format(frame.number), baked.layer)
            return frame.terms, transform(request.stage_from_world, baked.positions), baked.projection

        batch: Samples = {}
        for frame, sample in zip(
            steps(request.frames, "Baking", progress), in_order(make, request.frames), strict=True
        ):
            batch[frame.number] = sample
            if len(batch) == BATCH or frame is request.frames[-1]:
                with locked(request.folder / ".lock"):
                    _join(capture, request.folder, waiting, batch)
                batch = {}


def _join(capture: Capture, folder: Path, waiting: Path, batch: Samples) -> None:
    """While the files change, the record is gone, so that a bake cut off here is never taken for a whole one."""
    record, shell = read_record(folder), identity(capture)
    samples = _stored(folder, record) if record.shell == shell else {}
    (folder / names.RECORD).unlink(missing_ok=True)
    if not samples:
        _write_shell(capture, folder)
    samples |= batch
    baked = np.array(sorted(samples))
    # Frames in a gap are not shown, but motion blur looks a frame to each side.
    nearest = baked[np.searchsorted((baked[:-1] + baked[1:]) / 2, np.arange(baked[0], baked[-1] + 1))].tolist()
    write_pc2(folder / names.POSITIONS.format(baked[0]), (samples[frame][1] for frame in nearest))
    write_pc2(folder / names.PROJECTION.format(baked[0]), (samples[frame][2] for frame in nearest))
    for name in (pattern.format(frame) for frame in batch for pattern in (names.COLOR, names.LAYER)):
        (waiting / name).replace(folder / name)
    write_record(folder, Record(shell, {frame: sample[0] for frame, sample in samples.items()}))


def _stored(folder: Path, record: Record) -> Samples:
    first = record.first
    try:
        positions, projections = (read_pc2(folder / name.format(first)) for name in (names.POSITIONS, names.PROJECTION))
    except ValueError:  # cut short in a copy
        return {}
    return {
        frame: (terms, positions[frame - first], projections[frame - first]) for frame, terms in record.terms.items()
    }


def _write_shell(capture: Capture, folder: Path) -> None:
    uvs, colors = hidden_colors(capture)
    write_png(folder / names.HIDDEN, colors)
    surface = capture.performer.surface
    with atomic(folder / names.SHELL) as scratch:
        np.savez(scratch, vertices=surface.vertices[surface.samples], faces=surface.rig.faces, uvs=uvs)
