"""The jobs that bring recordings into the scene. The scene changes only once the engine has succeeded."""

from collections.abc import Iterator

import bpy

from ..engine import messages
from ..engine.errors import VCapError
from .client import running_worker
from .jobs import Job, Outcome, Status
from .performer import active_performer, add_performer, attach_bank, placement_of, replace_surface
from .sensor import add_sensor
from .sources import resolve, source_of, to_store
from .surface import show_colors


def import_take(filepath: str) -> Job:
    request = messages.SurveyRequest(resolve(filepath))
    with running_worker() as worker:
        surveyed = yield from worker.ask(request, messages.Surveyed)
    yield from _object_mode()
    scene, take = bpy.context.scene, surveyed.take
    performer = add_performer(
        bpy.context, take.name if take.is_dir() else take.stem, to_store(take, filepath), surveyed
    )
    sensor = add_sensor(performer, surveyed, scene)
    scene.camera = scene.camera or sensor
    for window in bpy.context.window_manager.windows:
        show_colors(window.screen)
    bpy.context.view_layer.update()
    return Outcome(f"Imported '{performer.name}': {len(surveyed.times)} frames, {surveyed.times[-1]:.1f} s")


def import_bank(filepath: str) -> Job:
    performer = active_performer(bpy.context)
    if performer is None:
        raise VCapError("A bank belongs to a performer. Import a take, or select its performer, first.")
    bank = resolve(filepath)
    sources = messages.Sources(source_of(performer), bank, len(placement_of(performer).times))
    identity = performer.session_uid  # unlike a reference, this survives undo and renaming
    with running_worker() as worker:
        prepared = yield from worker.ask(messages.PrepareRequest(sources), messages.Prepared)
    yield from _object_mode()
    performer = next((item for item in bpy.data.objects if item.session_uid == identity), None)
    if performer is None or not performer.users_collection:
        raise VCapError("The performer was deleted while its bank was prepared. Import the take again.")
    attach_bank(performer, to_store(bank, filepath), prepared.coverage)
    replace_surface(performer, prepared.surface)
    performer.vcap.notes = "\n".join(prepared.notes)
    bpy.context.view_layer.update()
    return Outcome(f"Attached the bank to '{performer.name}'", tuple(prepared.notes))


def _object_mode() -> Iterator[Status]:
    """Imports start in Object Mode, but the user may have left it while the engine worked."""
    while bpy.context.mode != "OBJECT":
        yield Status("Return to Object Mode to finish the import")
