"""Adding frames to a bake's folder."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import bake_folder as names
from ..bake_folder import Record, read_record, write_record
from ..camera import transform
from ..capture import Capture
from ..exporting.pc2 import read_pc2, write_pc2
from ..files import atomic, explained, scratch_folder, sweep
from ..locks import locked
from ..messages import BakeFrame, BakeRequest
from ..paper.capture import PaperCapture
from ..parallel import in_order, one_thread_each
from ..png import write_png
from ..progress import Progress, steps
from ..shots import check_destination
from .puppet import identity
from .shell import bake_frame, hidden_colors

# Frames join the bake in batches, so that little is lost if it is cut off. Joining rewrites the point caches.
JOINING = 0.05  # the most of the time that it may take

Samples = dict[int, tuple[list[float], np.ndarray, np.ndarray]]  # by scene frame: terms, positions and projection


def bake(capture: Capture, paper: PaperCapture | None, request: BakeRequest, progress: Progress) -> None:
    check_destination(request.folder, [])
    sweep(request.folder)
    with one_thread_each(), explained(request.folder), scratch_folder(request.folder) as waiting:

        def make(frame: BakeFrame) -> tuple[list[float], np.ndarray, np.ndarray]:
            baked = bake_frame(capture, frame.view, request.filter_size, paper)
            write_png(waiting / names.COLOR.format(frame.number), baked.color)
            write_png(waiting / names.LAYER.format(frame.number), baked.layer)
            return frame.terms, transform(request.stage_from_world, baked.positions), baked.projection

        batch: Samples = {}
        shell, due = identity(capture), 0.0
        for frame, sample in zip(
            steps(request.frames, "Baking", progress), in_order(make, request.frames), strict=True
        ):
            batch[frame.number] = sample
            if time.monotonic() >= due or frame is request.frames[-1]:
                with locked(request.folder / names.LOCK):
                    began = time.monotonic()
                    _join(capture, shell, request.folder, waiting, batch)
                batch, due = {}, began + (time.monotonic() - began) / JOINING


def _join(capture: Capture, shell: str, folder: Path, waiting: Path, batch: Samples) -> None:
    """While frames' files change, the record leaves those frames out, so that it is true wherever this is cut off."""
    record = read_record(folder)
    samples = _stored(folder, record) if record.shell == shell else {}
    if not samples:
        (folder / names.RECORD).unlink(missing_ok=True)
        _write_shell(capture, folder)
    elif batch.keys() & samples.keys():
        write_record(folder, replace(record, terms={key: record.terms[key] for key in samples.keys() - batch.keys()}))
    samples |= batch
    baked = np.array(sorted(samples))
    # Frames in a gap are not shown, but motion blur looks a frame to each side.
    nearest = baked[np.searchsorted((baked[:-1] + baked[1:]) / 2, np.arange(baked[0], baked[-1] + 1))].tolist()
    write_pc2(folder / names.POSITIONS.format(baked[0]), (samples[frame][1] for frame in nearest))
    write_pc2(folder / names.PROJECTION.format(baked[0]), (samples[frame][2] for frame in nearest))
    for name in (pattern.format(frame) for frame in batch for pattern in (names.COLOR, names.LAYER)):
        (waiting / name).replace(folder / name)
    write_record(folder, Record(shell, {frame: sample[0] for frame, sample in samples.items()}, int(baked[0])))


def _stored(folder: Path, record: Record) -> Samples:
    first = record.first
    positions, projections = (read_pc2(folder / name.format(first)) for name in (names.POSITIONS, names.PROJECTION))
    return {
        frame: (terms, positions[frame - first], projections[frame - first]) for frame, terms in record.terms.items()
    }


def _write_shell(capture: Capture, folder: Path) -> None:
    uvs, colors = hidden_colors(capture)
    write_png(folder / names.HIDDEN, colors)
    surface = capture.performer.surface
    with atomic(folder / names.SHELL) as scratch:
        np.savez(scratch, vertices=surface.vertices[surface.samples], faces=surface.rig.faces, uvs=uvs)
