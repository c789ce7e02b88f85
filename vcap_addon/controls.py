"""Carrying a performer's settings into Blender's own data."""

import bpy
import numpy as np

from . import modifiers
from .corrections import ROOT, apply_corrections
from .modifiers import nodes_modifier
from .native.curves import drive
from .native.nodes import input_path, set_input
from .performer import floor_matrix, part, times_of
from .shading import GAIN, LIGHT
from .sound import place_sound
from .timing import FRAME, set_clock, variable

WAVELENGTHS = np.array([610e-9, 550e-9, 465e-9])  # metres, that stand for red, green and blue
RADIATION = 0.014388  # metre kelvins, the second constant in Planck's law
NEUTRAL = 6500  # kelvins
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])


def apply_all(performer: bpy.types.Object) -> None:
    """Join the performer to its present parts."""
    apply_time(performer)
    if rig := part(performer, "rig"):
        cloth = nodes_modifier(performer, modifiers.CLOTH)
        set_input(cloth, "Offsets", performer.vcap.offsets)
        drive(
            performer, input_path(cloth, "Row"), f"(at+0.5)/{len(times_of(performer))}", at=variable(performer, FRAME)
        )
        (
            performer.modifiers.get(modifiers.ARMATURE) or performer.modifiers.new(modifiers.ARMATURE, "ARMATURE")
        ).object = rig
        crop, box = nodes_modifier(performer, modifiers.CROP), part(performer, "crop")
        set_input(crop, "Box", box)
        crop.show_viewport = crop.show_render = box is not None
        nodes_modifier(performer, modifiers.UNSEEN).show_render = False
        apply_corrections(performer)
    apply_look(performer)
    apply_floor(performer)


def apply_time(performer: bpy.types.Object) -> None:
    if performer.vcap.times:
        set_clock(performer)
        place_sound(performer)


def apply_floor(performer: bpy.types.Object) -> None:
    if sensor := part(performer, "sensor"):
        sensor.matrix_parent_inverse = floor_matrix(performer)
    if rig := part(performer, "rig"):
        rig.pose.bones[ROOT].matrix_basis = floor_matrix(performer)


def apply_look(performer: bpy.types.Object) -> None:
    for item in filter(None, [performer, part(performer, "shell")]):
        item[GAIN], item[LIGHT] = gain_of(performer).tolist(), performer.vcap.light
        item.id_properties_ui(GAIN).update(description="The factors on red, green and blue that the VCap tab sets")
        item.id_properties_ui(LIGHT).update(description="The share of the scene's light that the VCap tab sets")
        item.update_tag()
    if tint := performer.modifiers.get(modifiers.UNSEEN):
        tint.show_viewport = performer.vcap.show_unseen


def gain_of(performer: bpy.types.Object) -> np.ndarray:
    """[3], on linear colour. White balance keeps a grey's luminance."""
    settings = performer.vcap
    balance = np.expm1(RADIATION / WAVELENGTHS / settings.temperature) / np.expm1(RADIATION / WAVELENGTHS / NEUTRAL)
    balance[1] /= 2**settings.tint
    return 2**settings.exposure * balance / (balance @ LUMINANCE)
