"""Steps through the scene's frames, and turns what each camera sees into requests to the engine."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
import numpy as np

from ..engine.errors import VCapError
from ..engine.messages import ClearRequest, RenderRequest, View
from .cameras import engine_camera, image_size
from .choice import scene_cameras
from .folders import folder_names
from .jobs import Status
from .performer import performers, placement_of, sources_of
from .sensor import retime_sensors
from .timing import nearest_frame, scene_fps


@dataclass(frozen=True)
class Plan:
    """It refers to none of Blender's data, so the user may edit the scene while it renders."""

    renders: list[RenderRequest]  # one for each performer that shows
    clear: ClearRequest

    @property
    def paths(self) -> list[Path]:
        return [view.path for render in self.renders for view in render.views] + self.clear.paths


def plan_shots(
    context: bpy.types.Context, cameras: list[bpy.types.Object], frames: range, directory: Path
) -> Generator[Status, None, Plan]:
    """With no `cameras`, each frame has the scene's camera. The scene is left as it was found."""
    scene, candidates = context.scene, scene_cameras(context.scene)
    folders = dict(zip(candidates, folder_names([camera.name for camera in candidates]), strict=True))
    placements = {performer: placement_of(performer) for performer in _cast(context)}
    views: dict[bpy.types.Object, list[View]] = {}
    empty: list[Path] = []
    for performer in performers(scene):
        retime_sensors(performer, scene)

    with _evaluating(scene, [*placements, *(cameras or candidates)]):
        for done, frame in enumerate(frames):
            yield Status("Reading the cameras", done, len(frames), holds_scene=True)
            scene.frame_set(frame)
            graph = bpy.context.evaluated_depsgraph_get()
            performer = _showing([performer.evaluated_get(graph) for performer in placements], frame)
            for item in cameras or [_scene_camera(scene)]:
                path = directory / folders[item] / f"{frame:04d}.png"
                camera = engine_camera(item.evaluated_get(graph), scene)
                if performer is None:
                    empty.append(path)
                    continue
                placement = placements[performer.original]
                seconds = (scene.frame_current_final - placement.start_frame) / scene_fps(scene)
                world_from_scene = np.linalg.inv(np.array(performer.matrix_world) @ placement.stage_from_world)
                camera = replace(camera, world_from_camera=world_from_scene @ camera.world_from_camera)
                view = View(path, nearest_frame(placement.times, seconds), camera)
                views.setdefault(performer.original, []).append(view)

    renders = [RenderRequest(sources_of(performer), shown) for performer, shown in views.items()]
    return Plan(renders, ClearRequest(empty, *image_size(scene)))


def _cast(context: bpy.types.Context) -> list[bpy.types.Object]:
    """The performers that Blender's own render of this view layer could show."""
    if not performers(context.scene):
        raise VCapError("The scene has no performer. Use File > Import > VCap Take first.")
    members = list(dict.fromkeys(_renderable(context.view_layer.layer_collection)))
    for item in members:
        if not item.hide_render and _instances_performer(item):
            raise VCapError(
                f"'{item.name}' is an instance of a collection with a performer, which VCap cannot render. "
                "Make the instance real, or disable it in renders."
            )
    cast = [item for item in members if item.vcap.role == "PERFORMER"]
    if not any(not item.hide_render or item.animation_data for item in cast):
        raise VCapError("Every performer is disabled in renders. Enable one in the Outliner.")
    return cast


def _renderable(layer: bpy.types.LayerCollection) -> Iterator[bpy.types.Object]:
    if not layer.collection.hide_render:
        yield from () if layer.exclude else layer.collection.objects
        for child in layer.children:
            yield from _renderable(child)


def _instances_performer(item: bpy.types.Object) -> bool:
    inside = (
        item.instance_collection.all_objects if item.instance_type == "COLLECTION" and item.instance_collection else ()
    )
    return any(member.vcap.role == "PERFORMER" or _instances_performer(member) for member in inside)


def _showing(evaluated: list[bpy.types.Object], frame: int) -> bpy.types.Object | None:
    """The one performer, if any, that is neither disabled in renders nor scaled to nothing."""
    showing = [item for item in evaluated if not item.hide_render and item.matrix_world.determinant() != 0]
    if len(showing) > 1:
        names = ", ".join(f"'{item.name}'" for item in showing)
        raise VCapError(
            f"Several performers show on frame {frame}: {names}. VCap renders one at a time, "
            "so disable the others in renders (the camera icon in the Outliner)."
        )
    return showing[0] if showing else None


def _scene_camera(scene: bpy.types.Scene) -> bpy.types.Object:
    if scene.camera is None or scene.camera.type != "CAMERA":
        raise VCapError("No camera is animated, and the scene has no active camera. Add one, or choose cameras.")
    return scene.camera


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
