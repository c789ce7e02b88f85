"""Baking what has changed before Blender renders it.

In the window, handlers run in the render's thread, which must not touch the scene. That thread waits while the main
one bakes. A frame that cannot be baked shows the textured mesh, never an old picture.

Blender builds a graph of the camera's parents once for an animation, and crashes if part of them is then freed. So
performers are rebuilt only as the render starts, and between frames nothing but their bakes changes.
"""

import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import bpy

from ...engine.errors import VCapError
from .. import jobs
from ..compositor import follow_scene
from ..handlers import handlers_factory, stop_timer
from ..importing import track
from ..jobs import Job, JobOperator, Outcome, run
from ..performer import find_again, part, performers
from ..planning import may_show, renderable
from ..upkeep import keep_poses, tidy
from .job import bake, blurred, find_due, lags_behind
from .shell import drop_outdated_shell, show_frames, shown_frames, sync_scene

POLL = 0.05  # seconds between the main thread's looks for a waiting render
PATIENCE = 20  # seconds without such a look, after which the main thread must be waiting for the render in its turn


@dataclass
class Waiting:
    job: Job
    started: bool = False
    done: threading.Event = field(default_factory=threading.Event)


_checked: dict[str, set[int]] = {}  # by scene, the frames that this render has seen to
_waiting: list[Waiting] = []
_looked = [0.0]


def _started(scene: bpy.types.Scene, *_: object) -> None:
    _checked.clear()
    if _has_tracked(scene):
        _on_main_thread(scene, _rebuild(scene.name))


def _has_tracked(scene: bpy.types.Scene) -> bool:
    return any(part(performer, "rig") for performer in performers(scene))


def _frame_is_next(scene: bpy.types.Scene, *_: object) -> None:
    """A handler cannot tell a still from an animation, but a second frame can only be an animation's."""
    frame, checked = scene.frame_current, _checked.setdefault(scene.name, set())
    if frame in checked or not _has_tracked(scene):
        return
    frames = range(frame, max(scene.frame_end, frame) + 1, scene.frame_step) if checked else [frame]
    checked.update(frames)
    _on_main_thread(scene, _freshen(scene.name, blurred(scene, frames)))


def _on_main_thread(scene: bpy.types.Scene, job: Job) -> None:
    if threading.current_thread() is threading.main_thread():
        _run(job)
        return
    _waiting.append(waiting := Waiting(job))
    _looked[0] = time.monotonic()
    while not waiting.done.wait(1) and (scene.render.use_lock_interface or time.monotonic() - _looked[0] < PATIENCE):
        pass
    _waiting.remove(waiting)


def _run(job: Job) -> None:
    try:
        run(job)
    except VCapError as error:
        print(f"VCap: Error: {error}", file=sys.stderr, flush=True)


def _baked_for_render(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    shown = [item for item in renderable(scene.view_layers) if part(item, "rig") and may_show(item)]
    return shown if scene.vcap.final == "BAKE" else []


def _rebuild(name: str) -> Job:
    scene, notes = bpy.data.scenes[name], list[str]()
    tidy(scene)
    keep_poses(scene)
    follow_scene(scene)
    for uid in [item.session_uid for item in _baked_for_render(scene) if not item.library and lags_behind(item)]:
        with suppress(VCapError):  # baking meets it again, and reports it
            notes += (yield from track(find_again(uid))).notes
            drop_outdated_shell(find_again(uid))
    sync_scene(bpy.data.scenes[name])
    return Outcome("", tuple(notes))


def _freshen(name: str, frames: Sequence[int]) -> Job:
    scene = bpy.data.scenes[name]
    if not _baked_for_render(scene):
        return Outcome("")
    try:
        return Outcome("", (yield from bake(scene, frames, rendering=True)).notes)
    except VCapError as error:
        _hide_stale(bpy.data.scenes[name], frames)
        raise VCapError(f"{error} Until then, frames that are not baked show the textured mesh.") from error


def _hide_stale(scene: bpy.types.Scene, frames: Sequence[int]) -> None:
    stale = {performer.session_uid: set(frames) for performer in performers(scene)}
    with suppress(VCapError):
        stale = {
            due.uid: {frame.number for frame in due.frames} for due in run(find_due(scene, frames, tracked_only=True))
        }
    for uid, numbers in stale.items():
        show_frames(find_again(uid), set(shown_frames(find_again(uid))) - numbers)


class BakeForRender(JobOperator):
    """Bake what has changed, while a render waits"""

    bl_idname = "vcap.bake_for_render"
    bl_label = "Bake for Render"
    bl_options = {"INTERNAL"}
    shares_escape = True  # so that Esc stops the render too

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, _waiting[0].job) if _waiting else {"CANCELLED"}


def _look() -> float:
    _looked[0] = time.monotonic()
    if _waiting and not jobs.running:
        waiting, manager = _waiting[0], bpy.context.window_manager
        with bpy.context.temp_override(window=manager.windows[-1]):
            if waiting.started:
                # Blender crashes if the window builds its graph for the changed scene while the render builds its own.
                for window in manager.windows:
                    window.view_layer.update()
                waiting.done.set()
            elif manager.is_interface_locked:  # operators then get no events
                _run(waiting.job)
            else:
                bpy.ops.vcap.bake_for_render("INVOKE_DEFAULT")
        waiting.started = True
    return POLL


_register_handlers, _unregister_handlers = handlers_factory(render_init=_started, render_pre=_frame_is_next)


def register() -> None:
    bpy.utils.register_class(BakeForRender)
    _register_handlers()
    bpy.app.timers.register(_look, persistent=True)


def unregister() -> None:
    for waiting in _waiting:
        waiting.done.set()
    stop_timer(_look)
    _unregister_handlers()
    bpy.utils.unregister_class(BakeForRender)
