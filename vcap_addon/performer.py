"""Performers and banks as scene objects. A performer's own space is the stage: Z up, metres, the floor at zero."""

import json
from dataclasses import dataclass

import bpy
import numpy as np

from ..engine.errors import VCapError
from ..engine.messages import Sources, Surface, Surveyed
from .properties import FORMAT_VERSION
from .sources import source_of
from .surface import new_material, new_mesh


@dataclass(frozen=True)
class Placement:
    """Where and when a take is, as the .blend stores it, so that a newer engine's survey moves no shot."""

    stage_from_world: np.ndarray  # [4, 4]
    times: np.ndarray  # [T], seconds
    start_frame: int


def placement_of(performer: bpy.types.Object) -> Placement:
    settings = performer.vcap
    if settings.version > FORMAT_VERSION:
        raise VCapError(f"'{performer.name}' was imported by a newer VCap. Update the add-on.")
    stage_from_world = np.array(settings.stage_from_world, np.float64).reshape(4, 4)
    return Placement(stage_from_world, np.array(json.loads(settings.times)), settings.start_frame)


def bank_of(performer: bpy.types.Object) -> bpy.types.Object | None:
    """A bank that the user deleted lingers while a performer points at it, but is in no collection."""
    bank = performer.vcap.bank
    return bank if bank and (bank.users_collection or bank.library) else None


def sources_of(performer: bpy.types.Object) -> Sources:
    bank = bank_of(performer)
    return Sources(source_of(performer), source_of(bank) if bank else None, len(placement_of(performer).times))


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


def add_performer(context: bpy.types.Context, name: str, source: str, surveyed: Surveyed) -> bpy.types.Object:
    """At the origin, selected and active."""
    performer = bpy.data.objects.new(name, new_mesh(name, surveyed.preview, surveyed.stage_from_world))
    performer.data.materials.append(new_material(name))
    units = context.scene.unit_settings
    performer.scale = [1 if units.system == "NONE" else 1 / units.scale_length] * 3

    settings = performer.vcap
    settings.role, settings.version, settings.source = "PERFORMER", FORMAT_VERSION, source
    settings.stage_from_world = surveyed.stage_from_world.ravel().tolist()
    settings.times = json.dumps(surveyed.times.tolist())
    settings.start_frame = context.scene.frame_start

    collection = context.view_layer.active_layer_collection.collection
    editable = not (collection.library or collection.override_library)
    (collection if editable else context.scene.collection).objects.link(performer)
    for item in list(context.view_layer.objects.selected):
        item.select_set(False)
    performer.select_set(True)
    context.view_layer.objects.active = performer
    return performer


def attach_bank(performer: bpy.types.Object, source: str, coverage: np.ndarray) -> None:
    """Add a ring on the floor that stands for the bank. It replaces a bank that no other performer uses."""
    old, performer.vcap.bank = performer.vcap.bank, None
    if old and not any(item.vcap.bank == old for item in bpy.data.objects):
        picture = old.vcap.coverage
        bpy.data.objects.remove(old)
        if picture and not picture.users:
            bpy.data.images.remove(picture)
    bank = bpy.data.objects.new(f"{performer.name} Bank", None)
    bank.empty_display_type, bank.empty_display_size, bank.rotation_euler.x = "CIRCLE", 0.5, np.pi / 2
    bank.vcap.role, bank.vcap.version, bank.vcap.source = "BANK", FORMAT_VERSION, source
    bank.parent, bank.vcap.coverage = performer, _packed_image(f"{performer.name} Coverage", coverage)
    performer.users_collection[0].objects.link(bank)
    performer.vcap.bank = bank


def _packed_image(name: str, pixels: np.ndarray) -> bpy.types.Image:
    image = bpy.data.images.new(name, pixels.shape[1], pixels.shape[0])
    image.pixels.foreach_set((pixels[::-1] / np.float32(255)).ravel())
    image.pack()
    image.preview_ensure()
    return image


def replace_surface(performer: bpy.types.Object, surface: Surface) -> None:
    old = performer.data
    performer.data = new_mesh(performer.name, surface, placement_of(performer).stage_from_world)
    for material in old.materials:
        performer.data.materials.append(material)
    if not old.users:
        bpy.data.meshes.remove(old)
        performer.data.name = performer.name
