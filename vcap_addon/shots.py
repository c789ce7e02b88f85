"""The Render Shots job."""

import bpy

from ..engine.errors import VCapError
from ..engine.messages import Written
from .choice import Mode, choose_cameras
from .client import running_worker
from .jobs import Job, Outcome
from .planning import Plan, plan_shots
from .sources import resolve


def render_shots(directory: str, mode: Mode, names: str = "", start: int | None = None, end: int | None = None) -> Job:
    """Write `directory`/<camera>/<scene frame>.png from `start` to `end` inclusive, by default the scene's range."""
    scene, folder = bpy.context.scene, resolve(directory)
    start, end = scene.frame_start if start is None else start, scene.frame_end if end is None else end
    if end < start:
        raise VCapError(f"The range starts at frame {start}, after its end at {end}. Correct one of them.")
    cameras = choose_cameras(bpy.context, mode, names)
    plan = yield from plan_shots(bpy.context, cameras, range(start, end + 1, scene.frame_step), folder)
    _protect_sources(plan)
    notes: list[str] = []
    with running_worker() as worker:
        for request in [*plan.renders, *([plan.clear] if plan.clear.paths else [])]:
            notes += (yield from worker.ask(request, Written)).notes
    if plan.clear.paths:
        notes.append(f"No performer shows in {len(plan.clear.paths)} of the images, so those are transparent.")
    return Outcome(f"Wrote {len(plan.paths)} image{'s' * (len(plan.paths) != 1)} to {folder}", tuple(notes))


def _protect_sources(plan: Plan) -> None:
    sources = [path for render in plan.renders for path in (render.sources.take, render.sources.bank) if path]
    for folder in {path.parent for path in plan.paths}:
        for source in sources:
            if folder.resolve().is_relative_to(source.resolve()):
                raise VCapError(f"{folder} is inside the recording {source}. Choose another folder for the shots.")
