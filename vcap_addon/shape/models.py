"""The jobs that make, load and save shape models."""

import base64
import binascii
from collections.abc import Generator
from pathlib import Path

import bpy
import numpy as np

from ...engine.errors import VCapError
from ...engine.files import atomic
from ...engine.shape import messages
from ..client import ask
from ..jobs import Job, Outcome, Status
from ..native.meshes import new_mesh, packed_image, textured_material
from ..performer import sources_of, times_of
from .properties import VERSION, is_model
from .sampling import sample_meshes


def model_data(mesh: bpy.types.Mesh) -> np.ndarray:
    settings = mesh.vcap_shape
    if settings.version > VERSION:
        raise VCapError(f"The model '{mesh.name}' is from a newer VCap. Update the add-on.")
    if len(mesh.vertices) != settings.vertices:
        raise VCapError(f"Vertices were added to or deleted from the model '{mesh.name}'. Undo that, or load it again.")
    try:
        return np.frombuffer(base64.b64decode(settings.file), np.uint8)
    except binascii.Error as error:
        raise VCapError(f"The model '{mesh.name}' is damaged. Load or train it again.") from error


def add_model(name: str, model: messages.Model) -> bpy.types.Mesh:
    mesh = new_mesh(name, model.vertices, model.faces, model.uvs if model.uvs.size else None)
    if model.image.size:
        mesh.materials.append(textured_material(name, packed_image(name, model.image)))
    settings, mesh.use_fake_user = mesh.vcap_shape, True
    settings.version, settings.vertices = VERSION, len(model.vertices)
    settings.file = base64.b64encode(model.data.tobytes()).decode()
    return mesh


def chosen_model() -> Generator[Status, None, bpy.types.Mesh]:
    """The scene's, or else the built-in body, which is loaded when it is first needed."""
    built_in = (mesh for mesh in bpy.data.meshes if is_model(mesh) and mesh.vcap_shape.is_built_in)
    if mesh := bpy.context.scene.vcap_shape.model or next(built_in, None):
        return mesh
    mesh = add_model("Built-in Body", (yield from ask(messages.ModelRequest(None), messages.Model)))
    mesh.vcap_shape.is_built_in, mesh.use_fake_user = True, False
    return mesh


def load_model(path: Path) -> Job:
    return _chosen(add_model(path.stem, (yield from ask(messages.ModelRequest(path), messages.Model))), [])


def save_model(mesh: bpy.types.Mesh, path: Path) -> None:
    with atomic(path) as scratch:
        model_data(mesh).tofile(scratch)


def train_from_performers(first: bpy.types.Object, direct: bool) -> Job:
    """From a performer's take between its in and out points, and other selected takes of the same bank."""
    others = [
        item for item in bpy.context.view_layer.objects.selected if item.vcap.role == "PERFORMER" and item != first
    ]
    takes, name = [sources_of(performer) for performer in (first, *others)], f"{first.name} Shape"
    if others and any(
        not take.bank or (take.bank, take.bank_choices) != (takes[0].bank, takes[0].bank_choices) for take in takes
    ):
        raise VCapError("Several takes make one model only if they share a bank. Give them the same, or select one.")
    ranges = [[each.vcap.in_frame, min(each.vcap.out_frame + 1, len(times_of(each)))] for each in (first, *others)]
    model = yield from ask(messages.TakesRequest(takes, ranges, direct), messages.Model)
    return _chosen(add_model(name, model), model.notes)


def train_from_objects(fit_skeleton: bool, direct: bool) -> Job:
    """From the selected meshes, through the scene's frames. Their skeleton is a selected armature, or their own."""
    objects = bpy.context.view_layer.objects
    items = [item for item in dict.fromkeys([objects.active, *objects.selected]) if item and item.type == "MESH"]
    if not items:
        raise VCapError("Select an animated mesh first.")
    rigs = [item for item in objects.selected if item.type == "ARMATURE"] + [item.find_armature() for item in items]
    name, rig = f"{items[0].name} Shape", None if fit_skeleton else next(filter(None, rigs), None)
    request, materials, slots = yield from sample_meshes(items, rig, direct)
    uids = [material and material.session_uid for material in materials]
    model = yield from ask(request, messages.Model)
    mesh = add_model(name, messages.Model(model.data, model.vertices, model.faces, model.uvs, np.empty(0), []))
    for uid in uids:
        mesh.materials.append(next((material for material in bpy.data.materials if material.session_uid == uid), None))
    mesh.polygons.foreach_set("material_index", slots)
    return _chosen(mesh, model.notes)


def _chosen(mesh: bpy.types.Mesh, notes: list[str]) -> Outcome:
    bpy.context.scene.vcap_shape.model = mesh
    return Outcome(". ".join([f"New figures get the model '{mesh.name}'", *notes]))
