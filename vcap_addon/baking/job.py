"""The Bake job: find the frames whose pictures are missing or out of date, and have the engine make those."""

import shutil
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
import numpy as np

from ...engine import bake_folder
from ...engine.errors import VCapError
from ...engine.files import sweep
from ...engine.messages import BakeFrame, BakeRequest, Recordings, RecordingsRequest, View, Written
from ..client import ask
from ..importing import track
from ..jobs import Job, Outcome, Status
from ..method import method_terms
from ..performer import find_again, needs_tracking, part, sources_of, stage_from_world
from ..planning import find_cast, read_frames
from ..sources import size_of
from .place import carry, own_folder, present_folder
from .shell import drop_outdated_shell, play_bake

OVERSCAN = 0.06  # of the image's longer side, on each edge: blur looks past the frame
PERFORMER_AREA = 0.6  # square metres that a person covers
PIXEL_BYTES, FRAME_BYTES = 2.2, 130_000  # on disk, for each pixel of the performer, and for a frame of the shell


@dataclass(frozen=True)
class Due:
    """What one performer's bake lacks."""

    uid: int  # the performer's `session_uid`
    frames: list[BakeFrame]
    wanted: list[BakeFrame]  # with those that it holds


def filter_size(scene: bpy.types.Scene) -> float:
    return scene.cycles.filter_width if scene.render.engine == "CYCLES" else scene.render.filter_size


def blurred(scene: bpy.types.Scene, frames: Sequence[int]) -> Sequence[int]:
    """With those to each side, if motion blur looks at them."""
    if not scene.render.use_motion_blur:
        return frames
    return sorted({*frames, *(frame + way for frame in frames for way in (-1, 1) if frame + way >= 0)})


def bake_frame(performer: bpy.types.Object, scene: bpy.types.Scene, number: int, view: View) -> BakeFrame:
    camera, border = view.camera, round(OVERSCAN * max(view.camera.width, view.camera.height))
    numbers = [
        view.frame,
        camera.width,
        camera.height,
        camera.orthographic,
        camera.near,
        camera.far,
        filter_size(scene),
    ]
    arrays = (
        camera.K,
        camera.world_from_camera,
        stage_from_world(performer),
        view.gain,
        view.box_from_world,
        view.correction,
    )
    terms = np.concatenate(
        [numbers, *(array.ravel() for array in arrays if array is not None), method_terms(performer)]
    )
    wider = camera.window(-border, -border, camera.width + 2 * border, camera.height + 2 * border)
    return BakeFrame(number, terms.round(6).tolist(), replace(view, camera=wider))


def out_of_date(performer: bpy.types.Object, frames: list[BakeFrame]) -> list[BakeFrame]:
    """Terms are compared loosely, since another machine or another Blender rounds them differently.

    Weights that are missing, as on a farm that only renders, count as unchanged.
    """
    folder = present_folder(performer)
    record = bake_folder.read_record(folder)
    if record.shell != performer.vcap.identity or needs_tracking(performer):
        return frames

    def holds(frame: BakeFrame) -> bool:
        terms = record.terms.get(frame.number, [])
        same = len(terms) == len(frame.terms)
        same = same and bool((np.isclose(terms, frame.terms, rtol=1e-5, atol=1e-4) | np.isnan(frame.terms)).all())
        return same and bake_folder.whole_pictures(folder, frame.number)

    return [frame for frame in frames if not holds(frame)]


def lags_behind(performer: bpy.types.Object) -> bool:
    """Whether the mesh and the armature were tracked otherwise than the settings ask, or than the bake was."""
    baked = bake_folder.read_record(present_folder(performer))
    return needs_tracking(performer) or bool(baked.terms and baked.shell != performer.vcap.identity)


def notice_changes(cast: list[bpy.types.Object]) -> Generator[Status, None, None]:
    """Have the engine compare each recording's contents with what was tracked. The add-on knows only their sizes."""
    uids = [performer.session_uid for performer in cast]
    found = yield from ask(RecordingsRequest([sources_of(performer) for performer in cast]), Recordings)
    for performer, key in zip(map(find_again, uids), found.keys, strict=True):
        if not performer.vcap.identity.startswith(key):
            performer.vcap.tracked_with = ""


def find_due(
    scene: bpy.types.Scene, frames: Sequence[int], tracked_only: bool = False
) -> Generator[Status, None, list[Due]]:
    """One for each performer. The engine is not needed."""
    if scene.render.frame_map_old != scene.render.frame_map_new:
        raise VCapError("A bake cannot follow the scene's Time Stretching. Reset that, and set the performer's Speed.")
    if frames[0] < 0:
        raise VCapError("Blender renders no frame below 0. Start the bake at 0 or later.")
    size_of.cache_clear()
    cast = find_cast(scene, [layer for layer in scene.view_layers if layer.use])
    cast = [performer for performer in cast if part(performer, "rig") or not tracked_only]
    sights, due = (yield from read_frames(scene, cast, [], frames)), []
    for index, performer in enumerate(cast):
        wanted = [bake_frame(performer, scene, sight.frame, view) for sight in sights if (view := sight.views[index])]
        due.append(Due(performer.session_uid, out_of_date(performer, wanted), wanted))
    return due


def size_on_disk(due: list[Due]) -> float:
    """Bytes, roughly."""
    total = 0.0
    for each in due:
        middle = np.linalg.inv(stage_from_world(find_again(each.uid)))[:3] @ [0, 0, 1, 1]
        for camera in (frame.view.camera for frame in each.frames):
            distance = 1 if camera.orthographic else max(camera.project(middle)[2], 0.1)
            pixel = np.linalg.norm(camera.world_from_camera[:3, 0]) * distance / camera.K[0, 0]
            total += FRAME_BYTES + PIXEL_BYTES * min(PERFORMER_AREA / pixel**2, 0.6 * camera.width * camera.height)
    return total


def statement(due: list[Due]) -> str:
    count = len({frame.number for each in due for frame in each.frames})
    return f"{count} frame{'s' * (count != 1)} to bake, about {max(size_on_disk(due) / 1e6, 1):,.0f} MB on disk"


def bake(scene: bpy.types.Scene, frames: Sequence[int], rendering: bool = False) -> Job:
    """While Blender is `rendering`, performers are not rebuilt, and those never tracked are left out."""
    name, notes, baked = scene.name, list[str](), set[int]()
    due = yield from find_due(scene, frames, rendering)
    if any(each.frames for each in due):
        _check_room(due)
        yield Status(statement(due))
        retracked = False
        for each in (each for each in due if each.frames and not rendering):
            before = find_again(each.uid).vcap.identity
            notes += (yield from track(find_again(each.uid))).notes
            drop_outdated_shell(find_again(each.uid))
            retracked |= find_again(each.uid).vcap.identity != before
        if retracked:
            due = yield from find_due(bpy.data.scenes[name], frames)
    for each in due:
        yield from _bake_performer(each, filter_size(bpy.data.scenes[name]))
        baked |= {frame.number for frame in each.frames}
    summary = f"Baked {len(baked)} frame{'s' * (len(baked) != 1)}" if baked else "The bake is up to date"
    return Outcome(summary, tuple(dict.fromkeys(notes)))


def _check_room(due: list[Due]) -> None:
    for performer in (find_again(each.uid) for each in due if each.frames):
        if performer.library or performer.override_library:
            raise VCapError(f"'{performer.name}' is linked from another file, so it cannot be baked. Make it local.")
    folder = own_folder(find_again(due[0].uid)).parents[1]
    if folder.is_dir() and size_on_disk(due) > shutil.disk_usage(folder).free:
        raise VCapError(
            f"{statement(due)}, which is more than {folder} has free. Free some space, or bake fewer frames."
        )


def _bake_performer(due: Due, width: float) -> Generator[Status, None, None]:
    performer = find_again(due.uid)
    folder: Path = present_folder(performer)
    sweep(folder)
    if due.frames:
        carry(folder, folder := own_folder(performer))
        request = BakeRequest(sources_of(performer), folder, due.frames, stage_from_world(performer), width)
        try:
            yield from ask(request, Written)
            # A recording that changed on disk starts the bake afresh, without the frames that it held.
            held = bake_folder.read_record(folder).terms
            if lost := [frame for frame in due.wanted if frame.number not in held]:
                yield from ask(replace(request, frames=lost), Written)
        except VCapError:
            play_bake(find_again(due.uid), folder)  # whole batches may have joined it
            raise
    if not find_again(due.uid).library:
        play_bake(find_again(due.uid), folder)
