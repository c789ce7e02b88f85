"""A quick first look at a recording: is anybody there, and where is the floor?"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from .choices import AUTOMATIC, Choices
from .detection.detect import Finder, NobodyFoundError
from .detection.floor import Floor, find_floor
from .detection.following import Sighted
from .detection.matte import Matte, cut_matte
from .geometry.mesh import Mesh, unit
from .progress import Progress, silent, steps
from .recordings import Source, open_recording
from .recordings.recording import Frame, Recording

STAGE = "Finding the floor"
GLANCES = 6  # frames looked at, spread over the recording
SEARCH_SECONDS = 0.5  # between the frames tried when those few show nobody
PREVIEW_SIZE = 240  # vertices along the preview's longer side
PREVIEW_GAP = 0.06  # metres of depth across which the preview is not joined


@dataclass(frozen=True)
class Survey:
    recording: Recording
    floor: Floor
    stage_from_world: np.ndarray  # [4, 4]. The stage has z up, the performer first at its origin, the sensor at -y
    preview: Mesh  # the performer as first seen, in the world
    first: Frame  # in which they were seen


def survey(source: Path | Source, progress: Progress = silent, choices: Choices = AUTOMATIC) -> Survey:
    return survey_with(Finder(open_recording(source), choices), progress)


def survey_with(finder: Finder, progress: Progress) -> Survey:
    recording = finder.recording
    glances = np.unique(np.linspace(0, len(recording) - 1, GLANCES).round().astype(int)).tolist()
    seen = _look(finder, glances, progress)
    seen = seen or _look(finder, range(0, len(recording), int(SEARCH_SECONDS * recording.fps) or 1), progress)
    if seen:
        floor = find_floor([each.frame for each in seen], [each.keypoints for each in seen], recording.up)
        for first in seen:
            if matte := cut_matte(first.frame, first.sighting, first.keypoints, floor):
                return Survey(recording, floor, _stage(first, floor), _preview(first.frame, matte), first.frame)
    raise NobodyFoundError(recording, finder.choices)


def _look(finder: Finder, indices: Sequence[int], progress: Progress) -> list[Sighted]:
    sightings = zip(steps(indices, STAGE, progress), finder.follow(indices), strict=True)
    found = list(islice((seen for _, (seen, _) in sightings if seen), GLANCES))
    progress(STAGE, len(indices), len(indices))
    return found


def _stage(first: Sighted, floor: Floor) -> np.ndarray:
    hips = first.keypoints.middle("hip").astype(float)
    right = unit(np.cross(hips - first.frame.camera.position, floor.up))
    world_from_stage = np.eye(4)
    origin = hips - floor.height(hips) * floor.up
    world_from_stage[:3] = np.column_stack([right, np.cross(floor.up, right), floor.up, origin])
    return np.linalg.inv(world_from_stage)


def _preview(frame: Frame, matte: Matte) -> Mesh:
    step = max(matte.mask.shape) // PREVIEW_SIZE + 1
    rows, columns = np.indices(matte.mask.shape)[:, ::step, ::step] + matte.corner[::-1, None, None]
    depth = (frame.depth[rows, columns] * matte.mask[::step, ::step]).ravel()
    index = np.arange(depth.size).reshape(rows.shape)
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    faces = faces[(depth[faces] > 0).all(axis=1) & (np.ptp(depth[faces], axis=1) < PREVIEW_GAP)]
    used, faces = np.unique(faces, return_inverse=True)
    rows, columns = rows.ravel()[used], columns.ravel()[used]
    vertices = frame.camera.unproject(columns, rows, depth[used])
    return Mesh(vertices, faces.reshape(-1, 3).astype(np.int32), frame.color[rows, columns])
