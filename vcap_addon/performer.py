"""Reading a performer from the scene. Its own space is the stage: Z up, metres, the floor at zero."""

import json
from dataclasses import replace
from functools import lru_cache

import bpy
import numpy as np
from mathutils import Euler, Matrix

from ..engine.choices import Choices
from ..engine.errors import VCapError
from ..engine.messages import Sources
from .reading import RANGE, SENSOR, values_of
from .sources import FIELDS, size_of, source_of, stored_path

FORMAT_VERSION = 2  # raised when a stored value changes its meaning; upkeep.py upgrades older ones


def times_of(performer: bpy.types.Object) -> np.ndarray:
    """[T], the second at which each frame was filmed."""
    if performer.vcap.version > FORMAT_VERSION:
        raise VCapError(f"'{performer.name}' was imported by a newer VCap. Update the add-on.")
    return _parsed(performer.vcap.times)


@lru_cache(16)
def _parsed(times: str) -> np.ndarray:
    return np.array(json.loads(times))


def found_stage(performer: bpy.types.Object) -> np.ndarray:
    """stage_from_world [4, 4] as the import found it. The .blend stores it, so that a newer engine moves no shot."""
    return np.array(performer.vcap.stage_from_world, np.float64).reshape(4, 4)


def floor_matrix(performer: bpy.types.Object) -> Matrix:
    """The user's correction to that stage."""
    settings = performer.vcap
    return Matrix.LocRotScale((0, 0, -settings.floor_height), Euler((*settings.floor_tilt, 0)), None)


def stage_from_world(performer: bpy.types.Object) -> np.ndarray:
    return np.array(floor_matrix(performer)) @ found_stage(performer)


def part(performer: bpy.types.Object, name: str) -> bpy.types.Object | None:
    """The bank, sensor, rig, crop or shell. A deleted one lingers while it is pointed at, but is in no collection."""
    item = getattr(performer.vcap, name)
    return item if item and (item.users_collection or item.library) else None


def attach(performer: bpy.types.Object, item: bpy.types.Object, role: str) -> bpy.types.Object:
    """Make `item` the performer's child, in its collections, and its part of this role."""
    item.parent, item.vcap.role, item.vcap.version = performer, role, FORMAT_VERSION
    for collection in performer.users_collection:
        editable(collection).objects.link(item)
    setattr(performer.vcap, role.lower(), item)
    return item


def editable(collection: bpy.types.Collection) -> bpy.types.Collection:
    return bpy.context.scene.collection if collection.library or collection.override_library else collection


def discard(*blocks: bpy.types.ID | None) -> None:
    """Remove those of these data-blocks that nothing uses, in order."""
    for block in blocks:
        if block and not block.users:
            bpy.data.batch_remove([block])


def choices_of(holder: bpy.types.Object) -> Choices:
    settings = holder.vcap
    skipped = [view.frame for view in settings.views if not view.use]
    return Choices(settings.person, settings.near, settings.far, stored_path(holder, "mattes"), skipped)


def take_of(performer: bpy.types.Object) -> Sources:
    """Without the bank."""
    sources = Sources(source_of(performer), None, len(times_of(performer)), choices_of(performer))
    return replace(sources, method=performer.vcap.method.lower(), weights=stored_path(performer, "weights"))


def sources_of(performer: bpy.types.Object) -> Sources:
    sources, bank = take_of(performer), part(performer, "bank")
    return replace(sources, bank=source_of(bank), bank_choices=choices_of(bank)) if bank else sources


def ingredients(performer: bpy.types.Object) -> list[object]:
    """What tracking depends on, without the paths: moving a recording changes nothing. None is a missing one."""
    found: list[object] = []
    for holder in filter(None, [performer, part(performer, "bank")]):
        found.append(repr(replace(choices_of(holder), mattes=None)))
        found.append(repr(values_of(holder.vcap, (*SENSOR, *RANGE))))
        found += [size_of(stored_path(holder, field)) for field in FIELDS]
    return found


def needs_tracking(performer: bpy.types.Object) -> bool:
    """Whether the mesh and the armature are missing, or were made from other recordings or choices."""
    now, then = ingredients(performer), json.loads(performer.vcap.tracked_with or "[]")
    same = len(now) == len(then) and all(new in (old, None) for new, old in zip(now, then, strict=True))
    return not (same and part(performer, "rig"))


def performers(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    return [item for item in scene.objects if item.vcap.role == "PERFORMER"]


def active_performer(context: bpy.types.Context) -> bpy.types.Object | None:
    """The active object or its nearest parent that is a performer, or else the scene's only performer."""
    item = context.view_layer.objects.active
    while item and item.vcap.role != "PERFORMER":
        item = item.parent
    if item:
        return item
    candidates = performers(context.scene)
    return candidates[0] if len(candidates) == 1 else None


def find_again(uid: int) -> bpy.types.Object:
    """A performer by its `session_uid`, which unlike a reference survives undo while a job waits."""
    performer = next((item for item in bpy.data.objects if item.session_uid == uid), None)
    if performer is None or not performer.users_collection:
        raise VCapError("The performer was deleted while the engine worked on it.")
    return performer
