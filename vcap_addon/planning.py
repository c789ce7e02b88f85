"""Steps through the scene's frames, and reads what each camera sees of each performer."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import bpy
import numpy as np

from ..engine.camera import Camera
from ..engine.errors import VCapError
from ..engine.messages import View
from .animation import keyed_curves
from .cameras import engine_camera
from .controls import gain_of
from .corrections import correction_of
from .jobs import Status
from .performer import part, performers, stage_from_world
from .timing import FRAME
from .upkeep import keep_poses, tidy


@dataclass(frozen=True)
class Sight:
    """One camera on one frame. It refers to none of Blender's data, so the user may edit the scene while it renders."""

    frame: int  # the scene's
    camera: str  # its name
    views: list[View | None]  # of each performer asked for


def read_frames(
    scene: bpy.types.Scene, cast: list[bpy.types.Object], cameras: list[bpy.types.Object], frames: Sequence[int]
) -> Generator[Status, None, list[Sight]]:
    """With no `cameras`, each frame has the scene's camera. The scene is left as it was found."""
    sights, layer = [], bpy.context.view_layer if bpy.context.scene == scene else scene.view_layers[0]
    layer.update()
    keep_poses(scene)
    parts = [item for performer in cast for name in ("rig", "crop") if (item := part(performer, name))]
    switched = [marker.camera for marker in scene.timeline_markers if marker.camera]
    with _evaluating(scene, [*cast, *parts, *(cameras or switched)]):
        for done, frame in enumerate(frames):
            yield Status("Reading the cameras", done, len(frames), holds_scene=True)
            scene.frame_set(frame)
            for item in cameras or [scene_camera(scene)]:
                camera = engine_camera(item.evaluated_get(layer.depsgraph), scene)
                sights.append(Sight(frame, item.name_full, [view_of(each, layer.depsgraph, camera) for each in cast]))
    return sights


def view_of(performer: bpy.types.Object, graph: bpy.types.Depsgraph, camera: Camera) -> View | None:
    """`camera` is in the scene's space. None if the performer is disabled in renders or scaled to nothing."""
    evaluated, crop = performer.evaluated_get(graph), part(performer, "crop")
    box = crop.evaluated_get(graph).matrix_world if crop else None
    if evaluated.hide_render or evaluated.matrix_world.determinant() == 0 or (box and box.determinant() == 0):
        return None
    scene_from_world = np.array(evaluated.matrix_world) @ stage_from_world(performer)
    return View(
        evaluated[FRAME],
        replace(camera, world_from_camera=np.linalg.inv(scene_from_world) @ camera.world_from_camera),
        scene_from_world,
        gain_of(performer),
        np.linalg.inv(np.array(box)) @ scene_from_world if box else None,
        correction_of(performer, graph),
    )


def find_cast(scene: bpy.types.Scene, layers: Iterable[bpy.types.ViewLayer]) -> list[bpy.types.Object]:
    """The performers that Blender's own render of these view layers could show."""
    tidy(scene)
    members = renderable(layers)
    for item in members:
        if not item.hide_render and _instances_performer(item):
            raise VCapError(
                f"'{item.name}' is an instance of a collection with a performer, which VCap cannot render. "
                "Make the instance real, or disable it in renders."
            )
    if not performers(scene):
        raise VCapError("The scene has no performer. Use File > Import > VCap Take first.")
    if cast := [item for item in members if item.vcap.role == "PERFORMER" and may_show(item)]:
        return cast
    raise VCapError("Every performer is disabled in renders. Enable one in the Outliner.")


def may_show(item: bpy.types.Object) -> bool:
    """Whether it is enabled in renders on any frame."""
    animation = item.animation_data
    curves = [*keyed_curves(item), *animation.drivers] if animation else []
    switched = any(curve.data_path == "hide_render" for curve in curves) or bool(animation and animation.nla_tracks)
    return switched or not item.hide_render


def renderable(layers: Iterable[bpy.types.ViewLayer]) -> list[bpy.types.Object]:
    return list(dict.fromkeys(item for layer in layers for item in _members(layer.layer_collection)))


def _members(layer: bpy.types.LayerCollection) -> Iterator[bpy.types.Object]:
    if not layer.collection.hide_render:
        yield from () if layer.exclude else layer.collection.objects
        for child in layer.children:
            yield from _members(child)


def _instances_performer(item: bpy.types.Object) -> bool:
    inside = (
        item.instance_collection.all_objects if item.instance_type == "COLLECTION" and item.instance_collection else ()
    )
    return any(member.vcap.role == "PERFORMER" or _instances_performer(member) for member in inside)


def scene_camera(scene: bpy.types.Scene) -> bpy.types.Object:
    if scene.camera is None or scene.camera.type != "CAMERA":
        raise VCapError("The scene has no active camera. Add one, or choose cameras.")
    return scene.camera


def frame_range(scene: bpy.types.Scene, start: int | None, end: int | None) -> range:
    """From `start` to `end` inclusive, by default the scene's, in its steps."""
    start, end = scene.frame_start if start is None else start, scene.frame_end if end is None else end
    if end < start:
        raise VCapError(f"The range starts at frame {start}, after its end at {end}. Correct one of them.")
    return range(start, end + 1, scene.frame_step)


@contextmanager
def _evaluating(scene: bpy.types.Scene, needed: list[bpy.types.Object]) -> Iterator[None]:
    """Have Blender evaluate objects even if viewports hide them, and afterwards return to the current frame."""
    with ExitStack() as restore:
        restore.callback(setattr, scene, "camera", scene.camera)
        restore.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        # Whatever drives a visible object is evaluated.
        anchor = bpy.data.objects.new("VCap Anchor", None)
        restore.callback(bpy.data.objects.remove, anchor)
        scene.collection.objects.link(anchor)
        for item in needed:
            anchor.constraints.new("COPY_LOCATION").target = item
        yield
