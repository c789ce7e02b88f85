"""The object that plays a performer's bake. On baked frames it takes the performer's place for the camera alone."""

import json
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

import bpy
import numpy as np

from ...engine import bake_folder
from .. import modifiers
from ..controls import apply_look
from ..modifiers import nodes_modifier
from ..native.curves import Variable, drive, set_keys
from ..native.meshes import blend_relative, new_mesh, play_cache
from ..performer import attach, discard, editable, part, performers
from ..sources import resolve
from .material import FILMED, LAST_FRAME, filmed_space, image_nodes, shell_material

CACHES = {"Projection": bake_folder.PROJECTION, "Positions": bake_folder.POSITIONS}
TRANSPARENT_BOUNCES = 32  # a ray that grazes a few limbs crosses more layers than Cycles' usual 8
MADE_FOR, SHOWN = "vcap_made_for", "vcap_shown"  # the shell's custom properties
OTHER_RAYS = "diffuse", "glossy", "transmission", "volume_scatter", "shadow"


def play_bake(performer: bpy.types.Object, folder: Path) -> None:
    """Have the performer's shell play what `folder` holds now."""
    record = bake_folder.read_record(folder)
    shell = part(performer, "shell")
    if not (shell and shell.get(MADE_FOR) == record.shell and all(name in shell.modifiers for name in CACHES)):
        _retire_shell(performer)
        if not record.terms:
            return
        shell = _add_shell(performer, folder, record)
    for name in CACHES:
        shell.modifiers[name].frame_start = record.first
    point_at(shell, folder)
    for node in image_nodes(shell):
        node.image.reload()
    show_frames(performer, [frame for frame in record.terms if bake_folder.has_pictures(folder, frame)])


def _add_shell(performer: bpy.types.Object, folder: Path, record: bake_folder.Record) -> bpy.types.Object:
    name = f"{performer.name} Bake"
    with np.load(folder / bake_folder.SHELL) as arrays:
        mesh = new_mesh(name, arrays["vertices"], arrays["faces"], arrays["uvs"])
    mesh.materials.append(shell_material(name, folder, record.first))
    shell = attach(performer, bpy.data.objects.new(name, mesh), "SHELL")
    shell[MADE_FOR], shell.hide_viewport = record.shell, True
    shell.hide_probe_volume = shell.hide_probe_sphere = shell.hide_probe_plane = True
    for ray in OTHER_RAYS:
        setattr(shell, f"visible_{ray}", False)
    # Coordinates that are stored on the vertices, unlike a projection in the shader, move with them in motion blur.
    play_cache(shell, folder, 0, "Projection").interpolation = "NONE"
    nodes_modifier(shell, modifiers.STORE)
    play_cache(shell, folder, 0, "Positions")
    apply_look(performer)
    return shell


def _retire_shell(performer: bpy.types.Object) -> None:
    """A render may point to it, so it only leaves the scene. Blender drops it when the file is saved."""
    shell, performer.vcap.shell = performer.vcap.shell, None
    if shell and shell.parent in (performer, None):
        shell.name += " (old)"
        for collection in shell.users_collection:
            collection.objects.unlink(shell)
    for scene in performer.users_scene[:1]:
        sync(performer, scene)


def drop_outdated_shell(performer: bpy.types.Object) -> None:
    if (shell := part(performer, "shell")) and shell.get(MADE_FOR) != performer.vcap.identity:
        remove_shell(performer)


def remove_shell(performer: bpy.types.Object) -> None:
    """The files stay."""
    shell, performer.vcap.shell = performer.vcap.shell, None
    if shell and shell.parent in (performer, None):
        leftovers = [shell.data, *shell.data.materials, *(node.image for node in image_nodes(shell))]
        bpy.data.objects.remove(shell)
        discard(*leftovers)
    for scene in performer.users_scene[:1]:
        sync(performer, scene)


def folder_of(shell: bpy.types.Object) -> Path | None:
    cache = shell.modifiers.get("Positions")
    return resolve(cache.filepath, shell.library).parent if cache and cache.filepath else None


def point_at(shell: bpy.types.Object, folder: Path, blend: str | None = None) -> None:
    """The paths are relative to `blend`, by default the open one."""
    for name, file in CACHES.items():
        cache = shell.modifiers[name]
        cache.filepath = blend_relative(folder / file.format(round(cache.frame_start)), blend)
    for node in image_nodes(shell):
        node.image.filepath_raw = blend_relative(folder / PureWindowsPath(node.image.filepath).name, blend)


def shown_frames(performer: bpy.types.Object) -> list[int]:
    shell = part(performer, "shell")
    return json.loads(shell.get(SHOWN, "[]")) if shell else []


def show_frames(performer: bpy.types.Object, frames: Iterable[int]) -> None:
    """On other frames, the camera sees the textured mesh."""
    if shell := part(performer, "shell"):
        shell[SHOWN] = json.dumps(sorted(frames))
    for scene in performer.users_scene[:1]:
        sync(performer, scene)


def sync_scene(scene: bpy.types.Scene) -> None:
    for performer in performers(scene):
        if not performer.library:
            sync(performer, scene)


def sync(performer: bpy.types.Object, scene: bpy.types.Scene) -> None:
    """Follow the scene's way of rendering performers and its view transform, and the performer's collections."""
    if not part(performer, "rig"):
        return
    frames = shown_frames(performer) if scene.vcap.final == "BAKE" else []
    veil = nodes_modifier(performer, modifiers.VEIL)
    veil.show_viewport = False
    _switch(veil, "show_render", "frame", frames, True, otherwise=scene.vcap.final == "COMPOSITE")
    if shell := part(performer, "shell"):
        _switch(
            shell,
            "hide_render",
            f"-{LAST_FRAME} if off else frame",
            frames,
            False,
            True,
            off=(performer, "hide_render"),
        )
        shell.is_holdout, shell.visible_camera = performer.is_holdout, performer.visible_camera
        wanted, present = set(map(editable, performer.users_collection)), set(shell.users_collection)
        for collection in wanted - present:
            collection.objects.link(shell)
        for collection in present - wanted:
            collection.objects.unlink(shell)
        for node in image_nodes(shell):
            if node.label == FILMED and node.image.colorspace_settings.name != filmed_space(scene):
                node.image.colorspace_settings.name = filmed_space(scene)
    if hasattr(scene, "cycles") and (frames or scene.vcap.final == "COMPOSITE"):
        scene.cycles.transparent_max_bounces = max(scene.cycles.transparent_max_bounces, TRANSPARENT_BOUNCES)


def _switch(
    owner: bpy.types.bpy_struct,
    path: str,
    expression: str,
    frames: list[int],
    on: bool,
    otherwise: bool,
    **variables: Variable,
) -> None:
    """Drive a flag to be `on` during these frames."""
    edges = sorted(set(frames) ^ {frame + 1 for frame in frames})
    values = [otherwise, *[on, otherwise] * (len(edges) // 2)]
    set_keys(
        drive(owner, path, expression, **variables), np.array([-LAST_FRAME, *edges]) - 0.5, np.array(values), "CONSTANT"
    )
