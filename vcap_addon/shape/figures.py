"""The jobs that make figures and bring them up to date. The scene changes only once the engine has succeeded."""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

from ...engine.errors import VCapError
from ...engine.motion.roles import ROLES
from ...engine.shape import messages
from ..client import ask
from ..importing import object_mode
from ..jobs import Job, Outcome, Status
from ..native.armatures import bone_bases, new_armature, pose_action
from ..native.curves import use_action
from ..native.meshes import blend_relative, play_cache
from ..performer import editable
from ..sources import resolve
from .caches import new_cache
from .models import chosen_model, model_data
from .properties import CACHE, VERSION, retime
from .sampling import frame_time, sample_armature, scene_frames


@dataclass(frozen=True)
class Options:
    """What a new figure starts with."""

    loop: bool = False
    in_place: bool = False
    joints: dict[str, str] | None = None


def add_from_files(files: dict[str, Path], options: Options, spacing: float, stagger: float, relative: bool) -> Job:
    """Several stand in a row, each `stagger` frames after the last; or before it if they loop, so that all move."""
    mesh, scene = (yield from chosen_model()), bpy.context.scene
    offsets = [index * stagger * (-1 if options.loop else 1) for index in range(len(files))]
    performances = [
        _new_performance(name, path, options, offset) for (name, path), offset in zip(files.items(), offsets)
    ]
    paths, uid = [new_cache() for _ in files], mesh.session_uid
    generated = yield from ask(messages.GenerateRequest(model_data(mesh), performances, paths), messages.Generated)
    problems = [result for result in generated.results if isinstance(result, str)]
    if len(problems) == len(files):
        raise VCapError(problems[0])
    yield from object_mode()
    scene = bpy.context.scene
    figures: list[bpy.types.Object] = []
    for (name, file), path, offset, played in zip(files.items(), paths, offsets, generated.results, strict=True):
        if isinstance(played, messages.Played):
            figure = _new_figure(name, _again(bpy.data.meshes, uid), options)
            settings, figure.location = figure.vcap_shape, scene.cursor.location
            settings.bvh, settings.offset = blend_relative(file) if relative else str(file), offset
            if len(files) > 1:
                settings.seed = len(figures)
                figure.location += Vector((len(figures) * spacing - played.start[0], -played.start[1], 0))
            _apply(figure, path, played, scene.frame_start)
            figures.append(figure)
            if not options.loop:
                scene.frame_end = max(scene.frame_end, scene.frame_start + math.ceil(offset) + played.frames - 1)
    _select(figures)
    return Outcome(f"Added {len(figures)} figure{'s' * (len(figures) > 1)}", tuple(problems))


def add_from_armature(uid: int, options: Options) -> Job:
    mesh_uid = (yield from chosen_model()).session_uid
    rig, path = _again(bpy.data.objects, uid), new_cache()
    frames = _frames(rig, options.loop)
    motion, origin = yield from sample_armature(rig, frames, None)
    performance = _new_performance(rig.name, motion, options, frames[0] - bpy.context.scene.frame_start)
    played = yield from _generate(_again(bpy.data.meshes, mesh_uid), performance, path)
    yield from object_mode()
    figure = _new_figure(f"{motion.name} Figure", _again(bpy.data.meshes, mesh_uid), options)
    figure.vcap_shape.armature, figure.location = _again(bpy.data.objects, uid), origin
    _apply(figure, path, played, frames[0])
    _select([figure])
    return Outcome(f"Added '{figure.name}'")


def regenerate(uids: list[int]) -> Job:
    for uid in uids:
        performance, first = yield from performance_of(_again(bpy.data.objects, uid))
        played = yield from _generate(_again(bpy.data.objects, uid).data, performance, path := new_cache())
        _apply(_again(bpy.data.objects, uid), path, played, first)
    return Outcome(f"Regenerated {len(uids)} figure{'s' * (len(uids) > 1)}")


def give_armature(uid: int) -> Job:
    """The model's own skeleton, keyed with the figure's motion, becomes what the figure follows."""
    performance, first = yield from performance_of(_again(bpy.data.objects, uid))
    request = messages.RigRequest(model_data(_again(bpy.data.objects, uid).data), performance)
    rigged = yield from ask(request, messages.Rigged)
    yield from object_mode()
    figure = _again(bpy.data.objects, uid)
    rig = new_armature(f"{figure.name} Armature", rigged.bones, rigged.parents, rigged.heads, rigged.tails)
    times = first + figure.vcap_shape.offset + np.arange(len(rigged.posed_from_rest))
    action = pose_action(figure.name, rig, times, bone_bases(rig, rigged.bones, rigged.posed_from_rest))
    use_action(rig.animation_data_create(), action)
    editable(figure.users_collection[0]).objects.link(rig)
    settings, rig.parent = figure.vcap_shape, figure
    settings.armature, settings.up = rig, "AUTO"
    settings.loop, settings.in_place, settings.offset = False, False, 0  # they are in the keys now
    settings.roles.clear()
    _select([rig])
    summary = f"Edit the animation of '{rig.name}', then press Regenerate"
    yield from regenerate([uid])
    return Outcome(summary)


def performance_of(figure: bpy.types.Object) -> Generator[Status, None, tuple[messages.Performance, int]]:
    """What the figure's settings ask for, and the scene frame on which that begins before its offset."""
    settings, scene = figure.vcap_shape, bpy.context.scene
    if settings.version > VERSION:
        raise VCapError(f"'{figure.name}' was made by a newer VCap. Update the add-on.")
    motion: Path | messages.ArmatureMotion
    if settings.armature:
        first = (frames := _frames(settings.armature, settings.loop))[0]
        motion = (yield from sample_armature(settings.armature, frames, figure))[0]
    elif settings.bvh:
        motion, first = resolve(settings.bvh, figure.library), scene.frame_start
    else:
        raise VCapError(f"'{figure.name}' has no motion. Give it an armature or a BVH file.")
    joints = {role.name: role.joint for role in settings.roles if role.joint != role.found}
    options = Options(settings.loop, settings.in_place, joints)
    performance = _new_performance(figure.name, motion, options, first + settings.offset - scene.frame_start)
    up = None if settings.up == "AUTO" else settings.up.lower()
    return replace(performance, variation=settings.variation, seed=settings.seed, up=up), first


def fingerprint(figure: bpy.types.Object, scene: bpy.types.Scene) -> str:
    """The settings that a cache depends on, to tell the user when it is out of date."""
    settings = figure.vcap_shape
    played = (
        settings.loop and (scene.frame_end, round(settings.offset)),
        settings.in_place,
        settings.up,
        frame_time(scene),
    )
    varied, mapped = settings.variation and (settings.variation, settings.seed), [role.joint for role in settings.roles]
    source = bool(settings.armature) or bpy.path.basename(settings.bvh)
    return repr([played, varied, mapped, source, figure.data.vcap_shape.vertices])


def _frames(rig: bpy.types.Object, loop: bool) -> range:
    """The scene's; but what is looped is the armature's action, if it has one."""
    action = loop and rig.animation_data and rig.animation_data.action
    return (
        range(round(action.frame_range[0]), round(action.frame_range[1]) + 1)
        if action
        else scene_frames(bpy.context.scene)
    )


def _new_performance(
    name: str, motion: Path | messages.ArmatureMotion, options: Options, late: float
) -> messages.Performance:
    scene, joints = bpy.context.scene, [(options.joints or {}).get(role, "") for role in ROLES]
    loop = max(len(scene_frames(scene)) - late + 1, 1) * frame_time(scene) if options.loop else None
    return messages.Performance(name, motion, 1 / frame_time(scene), loop, options.in_place, joints=joints)


def _generate(
    mesh: bpy.types.Mesh, performance: messages.Performance, path: Path
) -> Generator[Status, None, messages.Played]:
    generated = yield from ask(messages.GenerateRequest(model_data(mesh), [performance], [path]), messages.Generated)
    if isinstance(played := generated.results[0], str):
        raise VCapError(played)
    return played


def _again(blocks: bpy.types.bpy_prop_collection, uid: int) -> bpy.types.ID:
    """By its `session_uid`, which unlike a reference survives undo while a job waits."""
    block = next((each for each in blocks if each.session_uid == uid), None)
    if block is None:
        raise VCapError("The figure, its model or its armature was deleted while the engine worked on it.")
    return block


def _new_figure(name: str, mesh: bpy.types.Mesh, options: Options) -> bpy.types.Object:
    figure = bpy.data.objects.new(name, mesh)
    editable(bpy.context.collection).objects.link(figure)
    settings = figure.vcap_shape
    settings.version, settings.loop, settings.in_place = VERSION, options.loop, options.in_place
    set_map(figure, options.joints or {})
    return figure


def set_map(figure: bpy.types.Object, joints: dict[str, str]) -> None:
    """Roles that it leaves out go back to what was found."""
    roles = figure.vcap_shape.roles
    for name in ROLES:
        role = roles.get(name) or roles.add()
        role.name, role.joint = name, joints.get(name, role.found)


def _apply(figure: bpy.types.Object, path: Path, played: messages.Played, first: int) -> None:
    settings = figure.vcap_shape
    if CACHE not in figure.modifiers:
        play_cache(figure, path, first, CACHE)
        figure.modifiers.move(len(figure.modifiers) - 1, 0)
    figure.modifiers[CACHE].filepath, settings.first_frame = blend_relative(path), first
    retime(figure)
    set_map(figure, corrected := {role.name: role.joint for role in settings.roles if role.joint != role.found})
    for role, found in zip(settings.roles, played.joints, strict=True):
        role.joint, role.found = corrected.get(role.name) or found, found
    settings.joints.clear()
    for name in played.names:
        settings.joints.add().name = name
    settings.generated_with = fingerprint(figure, bpy.context.scene)


def _select(items: list[bpy.types.Object]) -> None:
    bpy.context.view_layer.update()
    for item in bpy.context.view_layer.objects:
        item.select_set(item in items)
    bpy.context.view_layer.objects.active = items[-1]
