"""A bank as an object: a ring of cards on the floor, each on the side that its view sees the performer from."""

import bpy
import numpy as np

from ..engine.messages import BankViews
from .native.meshes import new_mesh, packed_image
from .performer import attach, discard
from .shading import flat_material

RADIUS, WIDTH, HEIGHT = 1.15, 0.18, 0.315  # metres
LEAN = np.radians(35)  # of a card from the floor; one that is switched off lies flat and small
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def attach_bank(performer: bpy.types.Object, source: str) -> bpy.types.Object:
    """It replaces a bank that no other performer uses."""
    old, performer.vcap.bank = performer.vcap.bank, None
    if old and not any(item.vcap.bank == old for item in bpy.data.objects):
        leftovers = old.data, old.vcap.coverage
        bpy.data.objects.remove(old)
        discard(*leftovers)
    name = f"{performer.name} Bank"
    bank = attach(performer, bpy.data.objects.new(name, bpy.data.meshes.new(name)), "BANK")
    bank.vcap.source, bank.hide_render, bank.visible_shadow = source, True, False
    return bank


def show_views(bank: bpy.types.Object, views: BankViews) -> None:
    """Views that were switched off stay off."""
    settings, count = bank.vcap, len(views.frames)
    old, off = (bank.data, settings.coverage), {view.frame for view in settings.views if not view.use}
    settings.coverage = packed_image(f"{bank.name} Coverage", views.coverage)
    settings.coverage.preview_ensure()
    uvs = (CORNERS + np.arange(count)[:, None, None] * [1, 0]) / [count, 1]
    bank.data = new_mesh(bank.name, np.zeros((4 * count, 3)), np.arange(4 * count).reshape(-1, 4), uvs)
    bank.data.materials.append(flat_material(bank.name, packed_image(f"{bank.name} Views", views.cards)))
    settings.views.clear()
    for frame, angle in zip(views.frames, views.angles, strict=True):
        view = settings.views.add()
        view.name, view.frame, view.angle, view.use = f"Frame {frame}", frame, angle, frame not in off
    discard(*old)


def arrange_cards(bank: bpy.types.Object) -> None:
    views = bank.vcap.views
    if bank.type != "MESH" or len(bank.data.vertices) != 4 * len(views):
        return
    cards = []
    for index, view in enumerate(views):
        right, outwards = np.array(
            [[np.cos(view.angle), np.sin(view.angle), 0], [np.sin(view.angle), -np.cos(view.angle), 0]]
        )
        lean, size = (LEAN, 1) if view.use else (0, 0.4)
        up = np.array([0, 0, np.sin(lean)]) - np.cos(lean) * outwards
        foot = (RADIUS + index % 2 * HEIGHT) * outwards + [0, 0, 0.002]  # two rows, since views are unevenly spaced
        cards.append(foot + size * (CORNERS - [0.5, 0]) * [WIDTH, HEIGHT] @ [right, up])
    bank.data.vertices.foreach_set("co", np.array(cards, np.float32).ravel())
    bank.data.update()
