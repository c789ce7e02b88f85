"""Asking the engine, between jobs, for what the overlays lack. The latest wish wins."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import bpy
import numpy as np

from ...engine import messages
from ...engine.errors import VCapError
from .. import jobs
from ..cameras import engine_camera
from ..client import ask
from ..jobs import Meter, Status
from ..performer import performers, sources_of, times_of
from ..planning import scene_camera, view_of
from ..timing import FRAME

IDLE, BUSY = 0.15, 0.02  # seconds between turns
LONGEST_SIDE = 1280  # pixels of a preview
KEPT, AHEAD = 400, 100  # answers kept, and frames of points fetched ahead of the current one
RETRY = 10.0  # seconds after a failure


@dataclass
class Fetch:
    key: str
    reply: Generator[Status, None, object]


answers: dict[str, object] = {}  # by `key_of` their requests, oldest first
meter, problem = Meter(), ""
_fetch: Fetch | None = None
_failed = -RETRY


def key_of(request: object) -> str:
    with np.printoptions(precision=5, threshold=10**6):
        return repr(request)


def wanted_picture(context: bpy.types.Context) -> messages.PreviewRequest | None:
    scene, graph = context.scene, context.evaluated_depsgraph_get()
    camera = engine_camera(scene_camera(scene).evaluated_get(graph), scene)
    camera = camera.window(0, 0, camera.width, camera.height, min(LONGEST_SIDE / max(camera.width, camera.height), 1))
    shown = {item: view for item in performers(scene) if item.visible_get() and (view := view_of(item, graph, camera))}
    return messages.PreviewRequest([sources_of(item) for item in shown], list(shown.values())) if shown else None


def wanted_points(context: bpy.types.Context) -> dict[bpy.types.Object, messages.PointsRequest]:
    shown = [item for item in performers(context.scene) if item.vcap.show_points and item.visible_get()]
    return {item: messages.PointsRequest(sources_of(item), item[FRAME]) for item in shown}


def _wishes(context: bpy.types.Context) -> Iterator[object]:
    points = wanted_points(context)
    yield from points.values()
    playing = any(window.screen.is_animation_playing for window in context.window_manager.windows)
    if context.scene.vcap.show_neural and not playing and (picture := wanted_picture(context)):
        yield picture
    for step in range(1, AHEAD // max(len(points), 1)):
        yield from (replace(each, frame=(each.frame + step) % len(times_of(item))) for item, each in points.items())


def turn() -> float:
    global _fetch, problem, _failed
    try:
        if (
            _fetch is None
            and not jobs.running
            and time.monotonic() - _failed > RETRY
            and not bpy.app.is_job_running("RENDER")
        ):
            request = next((each for each in _wishes(bpy.context) if key_of(each) not in answers), None)
            kind = messages.Points if isinstance(request, messages.PointsRequest) else messages.Preview
            _fetch, problem = Fetch(key_of(request), ask(request, kind)) if request else None, ""
        if _fetch and not (bpy.context.scene.vcap.show_neural or wanted_points(bpy.context)):
            stop()
        if _fetch:
            before = meter.status
            meter.update(next(_fetch.reply), time.monotonic())
            if meter.status == before:
                return BUSY
    except StopIteration as end:
        assert _fetch
        _keep(_fetch.key, end.value)
        _fetch = None
    except VCapError as error:
        _fetch, problem, _failed = None, str(error), time.monotonic()
    else:
        if _fetch is None:
            return IDLE
    jobs.redraw()
    return BUSY


def _keep(key: str, answer: object) -> None:
    pictures = [old for old, kept in answers.items() if isinstance(kept, messages.Preview)]
    for old in pictures if isinstance(answer, messages.Preview) else list(answers)[:-KEPT]:
        del answers[old]
    answers[key] = answer


def stop(*_: object) -> None:
    global _fetch
    if _fetch:
        _fetch.reply.close()
    _fetch = None
    answers.clear()
