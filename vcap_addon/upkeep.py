"""Keeping performers whole while the user duplicates, deletes, appends and poses them, and upgrading old ones."""

import threading
import uuid

import bpy
import numpy as np

from .animation import keyed_curves, remove_curves
from .baking.shell import remove_shell, sync_scene
from .bank import attach_bank
from .controls import apply_all
from .corrections import keep_pose
from .handlers import handlers_factory
from .performer import FORMAT_VERSION, attach, part, performers, times_of
from .sensor import follow_take
from .sound import place_sound
from .sources import size_of
from .timing import scene_fps, upgrade_clock

OWN_PARTS = "SENSOR", "RIG", "CROP"  # that a duplicate gets a copy of
_paces: dict[int, tuple[float, int]] = {}  # by scene: the frame rate and last frame that its sounds were placed for


def tidy(scene: bpy.types.Scene) -> None:
    """Quick when nothing is amiss."""
    cast, names = sorted(performers(scene), key=lambda item: item.session_uid), set()
    for performer in cast:
        if performer.vcap.version > FORMAT_VERSION:
            continue
        if performer.vcap.version < FORMAT_VERSION:
            _upgrade(performer)
        upgrade_clock(performer)
        twin = performer.vcap.bake_name in names
        if twin:
            performer.vcap.bake_name, performer.vcap.sound = uuid.uuid4().hex, None
        names.add(performer.vcap.bake_name)
        if twin or _foreign(performer, performer.vcap.shell):
            remove_shell(performer)
        if any([_own(performer, role) for role in OWN_PARTS]) or twin:  # noqa: C419 (each must run)
            apply_all(performer)
    for item in [item for item in scene.objects if item.vcap.role in ("RIG", "CROP", "SHELL") and not item.library]:
        if (
            not any(getattr(performer.vcap, item.vcap.role.lower()) == item for performer in cast)
            and item.parent not in cast
        ):
            bpy.data.objects.remove(item)
    if _paces.get(scene.session_uid) != (pace := (scene_fps(scene), scene.frame_end)):
        if scene.session_uid in _paces:
            for performer in cast:
                place_sound(performer)
        _paces[scene.session_uid] = pace


def _foreign(performer: bpy.types.Object, item: bpy.types.Object | None) -> bool:
    return bool(item and item.parent and item.parent != performer and item.parent.vcap.role == "PERFORMER")


def _own(performer: bpy.types.Object, role: str) -> bool:
    """Copy a part that is another performer's, and forget a deleted one. True if anything changed."""
    item = getattr(performer.vcap, role.lower())
    if item is None:
        return False
    if not part(performer, role.lower()):
        setattr(performer.vcap, role.lower(), None)
        return True
    if not _foreign(performer, item):
        return False
    copy, inverse = item.copy(), item.matrix_parent_inverse.copy()
    copy.data = item.data.copy() if role == "SENSOR" else item.data
    attach(performer, copy, role).matrix_parent_inverse = inverse
    for block in filter(None, [copy, copy.data]):
        for curve in block.animation_data.drivers if block.animation_data else ():
            for target in (target for variable in curve.driver.variables for target in variable.targets):
                target.id = performer if target.id == item.parent else target.id
    return True


def _upgrade(performer: bpy.types.Object) -> None:
    """From format 1, which had no clock, keyed a handheld sensor in scene frames, and drew a bank as an empty."""
    settings, times = performer.vcap, times_of(performer)
    settings.version, settings.bake_name, settings.out_frame = FORMAT_VERSION, uuid.uuid4().hex, len(times) - 1
    settings.sensor = sensor = next((child for child in performer.children if child.vcap.role == "SENSOR"), None)
    if sensor and sensor.vcap.keyed_fps:
        _drive_keys(performer, sensor, sensor.vcap.keyed_start + times * sensor.vcap.keyed_fps)
    if (old := part(performer, "bank")) and old.type == "EMPTY" and not old.library:
        source, coverage, name = old.vcap.source, old.vcap.coverage, old.name
        sharing = [item for item in bpy.data.objects if item.vcap.bank == old]
        bpy.data.objects.remove(old)
        bank = attach_bank(performer, source)
        bank.name, bank.vcap.coverage = name, coverage
        for item in sharing:
            item.vcap.bank = bank
    apply_all(performer)


def _drive_keys(performer: bpy.types.Object, sensor: bpy.types.Object, frames: np.ndarray) -> None:
    """Curves with a key for each of the take's `frames` are the import's. Any others are the user's, and stay."""
    for block in (sensor, sensor.data):
        curves = [
            curve
            for curve in keyed_curves(block)
            if len(curve.keyframe_points) == len(frames) and "." not in curve.data_path
        ]
        for curve in curves:
            follow_take(
                performer, block, curve.data_path, curve.array_index, np.array(list(map(curve.evaluate, frames)))
            )
        remove_curves(block, curves)


def keep_poses(scene: bpy.types.Scene) -> None:
    layer = bpy.context.view_layer if bpy.context.scene == scene else scene.view_layers[0]
    for performer in performers(scene) if layer.depsgraph else ():
        keep_pose(performer, layer.depsgraph)


def _is_idle() -> bool:
    """A render runs in a thread of its own, and must not have the scene change under it."""
    return threading.current_thread() is threading.main_thread() and not bpy.app.is_job_running("RENDER")


def _changed(scene: bpy.types.Scene, graph: bpy.types.Depsgraph) -> None:
    if _is_idle() and (graph.id_type_updated("SCENE") or graph.id_type_updated("COLLECTION")):
        tidy(scene)


def _leaving_frame(scene: bpy.types.Scene, *_: object) -> None:
    if _is_idle():
        keep_poses(scene)


def _saving(*_: object) -> None:
    for scene in bpy.data.scenes if _is_idle() else ():
        keep_poses(scene)
        sync_scene(scene)


def _loaded(*_: object) -> None:
    size_of.cache_clear()
    for scene in bpy.data.scenes:
        tidy(scene)


register, unregister = handlers_factory(
    depsgraph_update_post=_changed,
    frame_change_pre=_leaving_frame,
    save_pre=_saving,
    load_post=_loaded,
)
