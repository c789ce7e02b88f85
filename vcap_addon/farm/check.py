"""`-c vcap check`. Blender renders a scene whose files are missing or out of date, and reports success."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal

import bpy

from ...engine import bake_folder
from ...engine.errors import VCapError
from ...engine.exporting.pc2 import count_samples
from ..baking.job import blurred, find_due, notice_changes
from ..baking.material import follows_view, image_nodes
from ..baking.place import present_folder
from ..baking.shell import CACHES, MADE_FOR, folder_of, shown_frames
from ..compositor import shots_image
from ..jobs import Job, Outcome, Status
from ..performer import find_again, part
from ..planning import may_show, renderable
from ..preferences import has_engine
from ..shape.caches import cache_of
from ..shape.figures import fingerprint
from .external import External, blender_files, recording_files

Purpose = Literal["ANY", "SHOTS", "BAKED"]  # any render here; Render Shots; Blender's own, with no engine
BAKE_AGAIN = "Bake again, and save the file: `-c vcap bake` does both."
RUNS_NAMED = 6


def check_scene(frames: Sequence[int], purpose: Purpose) -> Job:
    """Fails with every problem that it finds. It changes no file, and prepares nothing."""
    if not bpy.data.filepath:
        raise VCapError("Name the file to check: blender -b shot.blend -c vcap check")
    if not frames:
        return Outcome("This chunk has no frames")
    scene, cast = bpy.context.scene, rendered_performers(bpy.context.scene)
    baking = cast if scene.vcap.final == "BAKE" and purpose != "SHOTS" else []
    unbaked = [performer for performer in baking if not part(performer, "shell")]
    problems = [] if purpose == "BAKED" else missing(recording_files(cast))
    if cast and not problems and purpose != "BAKED" and (has_engine() or unbaked or purpose == "SHOTS"):
        try:
            yield from notice_changes(cast)
        except VCapError as error:
            problems.append(str(error))
    if purpose == "SHOTS":
        problems += missing(each for each in blender_files() if isinstance(each.block, bpy.types.Library))
    else:
        problems += [*missing(scene_files()), *_figure_problems(scene), *_shot_problems(scene, frames)]
    if purpose == "BAKED":
        problems += [f"'{performer.name}' is not baked. {BAKE_AGAIN}" for performer in unbaked]
    if len(unbaked) < len(baking):
        problems += yield from _bake_problems(scene, frames)
    if problems:
        raise VCapError("\n".join([f"{bpy.data.filepath} is not ready to render.", *dict.fromkeys(problems)]))
    notes = [f"'{each.name}' is not baked, so Blender's own render needs VCap and its engine." for each in unbaked]
    return Outcome(f"Ready to render frames {frames[0]} to {frames[-1]}", tuple(notes))


def rendered_performers(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    members = renderable(layer for layer in scene.view_layers if layer.use)
    return [item for item in members if item.vcap.role == "PERFORMER" and may_show(item)]


def scene_files() -> list[External]:
    """Blender's files, less those of bakes, which are judged frame by frame."""
    shells = [item for item in bpy.data.objects if item.vcap.role == "SHELL"]
    baked = {*shells, *(node.image for shell in shells for node in image_nodes(shell))}
    return [each for each in blender_files() if each.block not in baked]


def missing(externals: Iterable[External]) -> list[str]:
    return [f"'{each.block.name}' needs {each.path}, which is missing." for each in externals if not each.files()]


def _figure_problems(scene: bpy.types.Scene) -> Iterator[str]:
    for figure in renderable(scene.view_layers):
        if figure.vcap_shape.version and may_show(figure) and (cache := cache_of(figure)):
            if not count_samples(cache):
                yield f"The cache of '{figure.name}', {cache}, is cut short. Press Regenerate."
            elif figure.vcap_shape.generated_with != fingerprint(figure, scene):
                yield f"The settings of '{figure.name}' have changed since its cache was made. Press Regenerate."


def _shot_problems(scene: bpy.types.Scene, frames: Sequence[int]) -> Iterator[str]:
    image = shots_image(scene) if scene.vcap.final == "COMPOSITE" else None
    for shots in (each for each in blender_files() if each.block == image):
        if lacking := [frame for frame in frames if not shots.path.with_stem(f"{frame:04d}").is_file()]:
            yield f"The compositor's shots in {shots.path.parent} lack {_named(lacking)}. Render Shots again."


def _bake_problems(scene: bpy.types.Scene, frames: Sequence[int]) -> Generator[Status, None, list[str]]:
    problems = []
    for due in (yield from find_due(scene, blurred(scene, frames))):
        performer = find_again(due.uid)
        if not (shell := part(performer, "shell")):
            continue
        folder, whose = present_folder(performer), f"The bake of '{performer.name}'"
        record, bad = bake_folder.read_record(folder), [frame.number for frame in due.frames]
        short = [frame for frame in bad if frame not in record.terms or not bake_folder.whole_pictures(folder, frame)]
        starts = {getattr(shell.modifiers.get(name), "frame_start", None) for name in CACHES}
        plays = (folder_of(shell), shell.get(MADE_FOR), starts) == (folder, record.shell, {record.first})
        if not record.terms:
            problems.append(f"{whose} is missing or damaged: {folder_of(shell) or folder}. {BAKE_AGAIN}")
        elif bad:
            problems += [f"{whose} lacks {_named(short)}. {BAKE_AGAIN}"] if short else []
            if stale := sorted(set(bad) - set(short)):
                cause = "the camera, the performer or a recording has changed"
                problems.append(f"{whose} is stale on {_named(stale)}: {cause}. {BAKE_AGAIN}")
        elif not (plays and {frame.number for frame in due.wanted} <= set(shown_frames(performer))):
            problems.append(f"{whose} is newer than the saved file, which does not play all of it. {BAKE_AGAIN}")
        elif not follows_view(shell, scene):
            problems.append(f"{whose} is stale: the view transform has changed. {BAKE_AGAIN}")
    return problems


def _named(frames: Sequence[int]) -> str:
    runs = [[frame for _, frame in run] for _, run in groupby(enumerate(frames), lambda pair: pair[1] - pair[0])]
    named = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:RUNS_NAMED]]
    return f"frame{'s' * (len(frames) > 1)} {', '.join(named)}{' and more' * (len(runs) > RUNS_NAMED)}"
