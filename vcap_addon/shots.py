"""The Render Shots job."""

from collections.abc import Generator, Sequence
from pathlib import Path

import bpy

from ..engine.chunks import WHOLE, chunk_of, tally
from ..engine.errors import VCapError
from ..engine.messages import Picture, RenderRequest, Written
from ..engine.source import Source
from .cameras import image_size
from .choice import Mode, choose_cameras, scene_cameras
from .client import ask, warm_up
from .compositor import set_up_compositor
from .folders import folder_names
from .jobs import Job, Outcome, Status
from .performer import sources_of
from .planning import find_cast, frame_range, read_frames
from .resting import resting
from .sources import resolve
from .timing import scene_fps

VIDEOS = "MOV", "MP4"
CUT = "Cut"  # names the one sequence or video that follows the scene's camera through its markers


def render_shots(
    directory: str,
    mode: Mode,
    names: str = "",
    start: int | None = None,
    end: int | None = None,
    file_format: str = "PNG",
    composite: bool = False,
    chunk: str = WHOLE,
) -> Job:
    """Write `directory`/<camera>/<scene frame>.png or .exr, or `directory`/<camera>.mov or .mp4.

    For a `composite`, the scene's camera is rendered to one EXR sequence, and the compositor is set up for it.
    """
    folder, whole = resolve(directory), frame_range(bpy.context.scene, start, end)
    frames = chunk_of(whole, chunk)
    if file_format in VIDEOS and len(frames) < len(whole):
        raise VCapError("A video cannot be written in chunks. Leave --chunk out, or render PNG or EXR.")
    cameras = [] if composite else choose_cameras(bpy.context, mode, names)
    file_format, name = "EXR" if composite else file_format, bpy.context.scene.name
    as_cut = composite or (file_format in VIDEOS and mode == "MARKERS" and not names)
    warm_up()
    request = yield from plan_shots(bpy.context, cameras, frames, folder, file_format, as_cut)
    _protect_sources(request)
    written = yield from ask(request, Written)
    notes = written.notes
    if empty := sum(not any(picture.views) for picture in request.pictures):
        notes.append(f"No performer shows in {empty} of the images, so those are transparent.")
    if composite and name in bpy.data.scenes:
        set_up_compositor(bpy.data.scenes[name], request.pictures[0].path)
    noun = "frame" if file_format in VIDEOS else "image"
    return Outcome(tally(len(request.pictures), written.kept, noun, folder), tuple(notes))


def plan_shots(
    context: bpy.types.Context,
    cameras: list[bpy.types.Object],
    frames: Sequence[int],
    directory: Path,
    file_format: str = "PNG",
    as_cut: bool = False,
) -> Generator[Status, None, RenderRequest]:
    scene, candidates, suffix = context.scene, scene_cameras(context.scene), f".{file_format.lower()}"
    cast, pictures = find_cast(scene, [context.view_layer]), []
    folders = dict(
        zip((item.name_full for item in candidates), folder_names([item.name for item in candidates]), strict=True)
    )
    with resting(cast):
        sights = yield from read_frames(scene, cast, cameras, frames)
    showing = [index for index in range(len(cast)) if any(sight.views[index] for sight in sights)]
    for sight in sights:
        name = CUT if as_cut else folders[sight.camera]
        path = (
            directory / f"{name}{suffix}" if file_format in VIDEOS else directory / name / f"{sight.frame:04d}{suffix}"
        )
        pictures.append(Picture(path, [sight.views[index] for index in showing]))
    sources = [sources_of(cast[index]) for index in showing]
    return RenderRequest(sources, pictures, *image_size(scene), scene_fps(scene) / scene.frame_step)


def _paths_of(source: Path | Source | None) -> list[Path | None]:
    return [source.path, source.depth] if isinstance(source, Source) else [source]


def _protect_sources(request: RenderRequest) -> None:
    paths = [(each.take, each.bank, each.choices.mattes, each.bank_choices.mattes) for each in request.cast]
    given = [each for some in paths for each in some]
    for source in filter(None, (path for each in given for path in _paths_of(each))):
        for place in {
            picture.path if picture.path.suffix[1:].upper() in VIDEOS else picture.path.parent
            for picture in request.pictures
        }:
            if place.resolve().is_relative_to(source.resolve()):
                raise VCapError(f"{place} is inside the recording {source}. Choose another folder for the shots.")
