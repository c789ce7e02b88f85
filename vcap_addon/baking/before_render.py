"""Baking what has changed before Blender renders it.

In the window, handlers run in the render's thread, which must not touch the scene. That thread waits while the main
one bakes. A frame that cannot be baked shows the textured mesh, never an old picture.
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
from ..jobs import Job, JobOperator, Outcome, run
from ..performer import find_again, part, performers
from ..planning import may_show, renderable
from .job import bake, find_due
from .shell import show_frames, shown_frames, sync_scene

POLL = 0.05  # seconds between the main thread's looks for a waiting render
PATIENCE = 20  # seconds without such a look, after which the main thread must be waiting for the render in its turn


@dataclass
class Waiting:
    scene: str
    frames: Sequence[int]
    started: bool = False
    done: threading.Event = field(default_factory=threading.Event)


_checked: dict[str, set[int]] = {}  # by scene, the frames that this render has seen to
_waiting: list[Waiting] = []
_looked = [0.0]


def _started(*_: object) -> None:
    _checked.clear()


def _frame_is_next(scene: bpy.types.Scene, *_: object) -> None:
    """A handler cannot tell a still from an animation, but a second frame can only be an animation's."""
    frame, checked = scene.frame_current, _checked.setdefault(scene.name, set())
    if frame in checked or not any(part(performer, "rig") for performer in performers(scene)):
        return
    frames = range(frame, max(scene.frame_end, frame) + 1, scene.frame_step) if checked else [frame]
    checked.update(frames)
    if scene.render.use_motion_blur:
        frames = sorted({max(each + way, 0) for each in frames for way in (-1, 0, 1)})
    if threading.current_thread() is threading.main_thread():
        _run(_freshen(scene.name, frames))
        return
    _waiting.append(waiting := Waiting(scene.name, frames))
    _looked[0] = time.monotonic()
    while not waiting.done.wait(1) and (scene.render.use_lock_interface or time.monotonic() - _looked[0] < PATIENCE):
        pass
    _waiting.remove(waiting)


def _run(job: Job) -> None:
    try:
        run(job)
    except VCapError as error:
        print(f"VCap: Error: {error}", file=sys.stderr, flush=True)


def _freshen(name: str, frames: Sequence[int]) -> Job:
    scene = bpy.data.scenes[name]
    sync_scene(scene)
    follow_scene(scene)
    shown = [item for item in renderable(scene.view_layers) if part(item, "rig") and may_show(item)]
    if scene.vcap.final != "BAKE" or not shown:
        return Outcome("")
    try:
        return Outcome("", (yield from bake(scene, frames, tracked_only=True)).notes)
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
        return self.start(context, _freshen(_waiting[0].scene, _waiting[0].frames)) if _waiting else {"CANCELLED"}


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
                _run(_freshen(waiting.scene, waiting.frames))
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
