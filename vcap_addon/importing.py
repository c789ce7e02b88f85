"""The jobs that bring recordings into the scene. The scene changes only once the engine has succeeded."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import bpy

from ..engine import messages
from ..engine.choices import AUTOMATIC, Choices
from ..engine.errors import VCapError
from .bank import attach_bank, show_views
from .client import ask
from .jobs import Job, Outcome, Status
from .performer import active_performer, find_again, ingredients, part, sources_of, take_of
from .puppet import add_performer, apply_puppet
from .reading import assign
from .sources import chosen, resolve, size_of, to_store


def import_take(filepath: str, person: int = 0, reading: dict[str, Any] | None = None, method: str = "SURFACE") -> Job:
    request = messages.SurveyRequest(chosen(filepath, reading or {}), Choices(person))
    surveyed = yield from ask(request, messages.Surveyed)
    yield from object_mode()
    scene, take = bpy.context.scene, surveyed.take
    performer = add_performer(
        bpy.context, take.name if take.is_dir() else take.stem, to_store(take, filepath), surveyed
    )
    assign(performer.vcap, {"method": method, **(reading or {})})
    performer.vcap.person, scene.camera = person, scene.camera or performer.vcap.sensor
    bpy.context.view_layer.update()
    crowd = (
        f"{surveyed.people} people are in view, and VCap follows the clearest. Choose another under Clean-up > Person."
    )
    summary = f"Imported '{performer.name}': {len(surveyed.times)} frames, {surveyed.times[-1]:.1f} s"
    return Outcome(summary, (*surveyed.notes, *([crowd] if surveyed.people > 1 and not person else [])))


def import_bank(filepath: str, person: int = 0, reading: dict[str, Any] | None = None) -> Job:
    performer = active_performer(bpy.context)
    if performer is None:
        raise VCapError("A bank belongs to a performer. Import a take, or select its performer, first.")
    bank, uid = chosen(filepath, reading or {}), performer.session_uid
    sources = replace(take_of(performer), bank=bank, bank_choices=replace(AUTOMATIC, person=person, skipped=[]))
    reply: messages.Prepared | messages.Written
    if sources.method == "paper":
        reply = yield from ask(messages.FindRequest(sources), messages.Written)
    else:
        reply = yield from ask(messages.PrepareRequest(sources), messages.Prepared)
    yield from object_mode()
    performer = find_again(uid)
    assign(attach_bank(performer, to_store(resolve(filepath), filepath)).vcap, {"person": person, **(reading or {})})
    if isinstance(reply, messages.Prepared):
        _apply(performer, sources, reply)
    else:
        performer.vcap.notes = "\n".join(reply.notes)
    return Outcome(f"Attached the bank to '{performer.name}'", tuple(reply.notes))


def track(performer: bpy.types.Object) -> Job:
    """Bring the mesh and the armature up to date with the performer's recordings and choices."""
    sources, uid, bank = sources_of(performer), performer.session_uid, part(performer, "bank")
    whole = part(performer, "rig") and (bank is None or bank.vcap.views)
    request = messages.PrepareRequest(sources, performer.vcap.identity if whole else "")
    prepared = yield from ask(request, messages.Prepared)
    if prepared.puppet:
        yield from object_mode()
    performer = find_again(uid)
    _apply(performer, sources, prepared)
    return Outcome(f"Tracked '{performer.name}'", tuple(prepared.notes))


def _apply(performer: bpy.types.Object, sources: messages.Sources, prepared: messages.Prepared) -> None:
    unchanged, bank = sources_of(performer) == sources, part(performer, "bank")  # the user may have gone on editing
    if prepared.puppet:
        apply_puppet(performer, prepared.puppet)
    if prepared.bank and bank and bank.type == "MESH":
        show_views(bank, prepared.bank)
    size_of.cache_clear()
    performer.vcap.identity, performer.vcap.notes = prepared.identity, "\n".join(prepared.notes)
    performer.vcap.tracked_with = json.dumps(ingredients(performer) if unchanged else [])
    bpy.context.view_layer.update()


def object_mode() -> Iterator[Status]:
    """The user may have left it while the engine worked. Pose Mode holds nothing unfinished, so it is ended."""
    while bpy.context.mode not in ("OBJECT", "POSE"):
        yield Status("Return to Object Mode to finish", waits_for_user=True)
    if bpy.context.mode == "POSE":
        bpy.ops.object.mode_set(mode="OBJECT")
