"""Reading evaluated animation from the scene: actions, NLA, constraints, modifiers and simulations alike."""

from collections.abc import Generator
from pathlib import Path

import bpy
import numpy as np

from ...engine.camera import transform
from ...engine.errors import VCapError
from ...engine.shape.limits import topology_changes, training_frames
from ...engine.shape.messages import ArmatureMotion, MeshesRequest
from ..jobs import Status


def frame_time(scene: bpy.types.Scene) -> float:
    return scene.render.fps_base / scene.render.fps


def scene_frames(scene: bpy.types.Scene) -> range:
    return range(scene.frame_start, scene.frame_end + 1)


def _visiting(frames: range, stage: str) -> Generator[Status, None, None]:
    """In order, which simulations need. The scene returns to its frame afterwards."""
    scene = bpy.context.scene
    before = scene.frame_current
    try:
        for done, frame in enumerate(frames):
            scene.frame_set(frame)
            yield Status(stage, done, len(frames), holds_scene=True)
    finally:
        scene.frame_set(before)


def _evaluated(item: bpy.types.Object) -> bpy.types.Object:
    evaluated = item.evaluated_get(bpy.context.evaluated_depsgraph_get())
    if not evaluated.is_evaluated:
        raise VCapError(f"'{item.name}' is switched off in this view layer, so it does not move. Switch it on.")
    return evaluated


def _read(collection: bpy.types.bpy_prop_collection, name: str, width: int, kind: type = np.float32) -> np.ndarray:
    values: np.ndarray = np.empty((len(collection), width), kind)
    collection.foreach_get(name, values.ravel())
    return values


class _Bones:
    """An armature's deforming bones and those that they hang from, frame by frame."""

    def __init__(self, rig: bpy.types.Object) -> None:
        deforming = [bone for bone in rig.data.bones if bone.use_deform] or list(rig.data.bones)
        kept = {each for bone in deforming for each in (bone, *bone.parent_recursive)}
        if not kept:
            raise VCapError(f"'{rig.name}' has no bones. Choose a humanoid armature.")
        self.rig, self.bones = rig, [bone for bone in rig.data.bones if bone in kept]
        self.order = [rig.pose.bones.find(bone.name) for bone in self.bones]
        self.poses: list[np.ndarray] = []
        self.placements: list[np.ndarray] = []

    def read(self) -> None:
        rig = _evaluated(self.rig)
        self.placements.append(np.array(rig.matrix_world))
        self.poses.append(_read(rig.pose.bones, "matrix", 16)[self.order].reshape(-1, 4, 4).swapaxes(1, 2))

    def motion(self, space_from_scene: np.ndarray, step: float) -> ArmatureMotion:
        names, placements = [bone.name for bone in self.bones], space_from_scene @ np.array(self.placements)
        parents = np.array([names.index(bone.parent.name) if bone.parent else -1 for bone in self.bones])
        rest, lengths = (
            np.array([bone.matrix_local for bone in self.bones]),
            np.array([bone.length for bone in self.bones]),
        )
        return ArmatureMotion(
            self.rig.name, names, parents, rest, lengths, placements[0], placements[:, None] @ self.poses, step
        )


def sample_armature(
    rig: bpy.types.Object, frames: range, figure: bpy.types.Object | None
) -> Generator[Status, None, tuple[ArmatureMotion, np.ndarray]]:
    """Its motion about the place [3] where its object begins; or in the figure's own space, if that is its parent."""
    bones, is_carried = _Bones(rig), figure is not None and rig.parent == figure
    for status in _visiting(frames, f"Reading '{rig.name}'"):
        bones.read()
        if is_carried:
            bones.placements[-1] = np.array(_evaluated(rig).matrix_local)
        yield status
    space_from_scene, origin = np.eye(4), bones.placements[0][:3, 3] * (not is_carried)
    space_from_scene[:3, 3] = -origin
    return bones.motion(space_from_scene, frame_time(bpy.context.scene)), origin


def sample_meshes(
    items: list[bpy.types.Object], rig: bpy.types.Object | None, direct: bool
) -> Generator[Status, None, tuple[MeshesRequest, list[bpy.types.Material | None], np.ndarray]]:
    """The objects as one mesh through the scene's frames; their materials, and each triangle's place [F] among them."""
    frames, bones = scene_frames(bpy.context.scene), _Bones(rig) if rig else None
    vertices: list[np.ndarray] = []
    for status in _visiting(frames, "Reading the meshes"):
        evaluated = [_evaluated(item) for item in items]
        corners = [_read(item.data.loops, "vertex_index", 1, np.int32) for item in evaluated]
        points = [transform(np.array(item.matrix_world), _read(item.data.vertices, "co", 3)) for item in evaluated]
        if not vertices:
            first, counts, (faces, uvs, materials, slots) = corners, list(map(len, points)), _surface(evaluated)
            kept = set(training_frames(len(frames), sum(counts)).tolist())
        for item, now, then, part, count in zip(items, corners, first, points, counts, strict=True):
            if len(part) != count or not np.array_equal(now, then):
                raise topology_changes(f"'{item.name}' has other vertices or faces on frame {frames[status.done]}")
        if status.done in kept:
            vertices.append(np.vstack(points))
            if bones:
                bones.read()
        yield status
    step = len(frames) / len(kept) * frame_time(bpy.context.scene)
    motion = bones.motion(np.eye(4), step) if bones else None
    return MeshesRequest(np.array(vertices), faces, uvs, _texture(materials), motion, step, direct), materials, slots


def _surface(items: list[bpy.types.Object]) -> tuple[np.ndarray, np.ndarray, list, np.ndarray]:
    faces, uvs, slots, count = [], [], [], 0
    materials: list[bpy.types.Material | None] = []
    for item in items:
        mesh, triangles = item.data, item.data.loop_triangles
        way = -1 if item.matrix_world.is_negative else 1
        faces.append(count + _read(triangles, "vertices", 3, np.int32)[:, ::way])
        coordinates = _read(mesh.uv_layers.active.uv, "vector", 2) if mesh.uv_layers else np.zeros((len(mesh.loops), 2))
        uvs.append(coordinates[_read(triangles, "loops", 3, np.int32)[:, ::way]].astype(np.float32))
        own = [slot.material and slot.material.original for slot in item.material_slots] or [None]
        slots.append(len(materials) + _read(triangles, "material_index", 1, np.int32)[:, 0].clip(0, len(own) - 1))
        materials, count = materials + own, count + len(mesh.vertices)
    if not sum(map(len, faces)):
        raise VCapError(f"'{items[0].name}' has no faces. Select an animated mesh.")
    return (
        np.vstack(faces),
        np.vstack(uvs) if any(each.any() for each in uvs) else np.empty(0),
        materials,
        np.hstack(slots),
    )


def _texture(materials: list[bpy.types.Material | None]) -> np.ndarray:
    """The file of the image that feeds the base colour, if they all have the same one."""
    trees = [material.node_tree for material in materials if material and material.node_tree]
    links = [link for tree in trees for link in tree.links if link.to_socket.name in ("Base Color", "Color")]
    images = {
        link.from_node.image
        for link in links
        if link.from_node.type == "TEX_IMAGE" and link.to_node.type != "NORMAL_MAP"
    }
    if len(images) != 1 or (image := images.pop()) is None:
        return np.empty(0, np.uint8)
    if image.packed_file:
        return np.frombuffer(image.packed_file.data, np.uint8)
    path = Path(bpy.path.abspath(image.filepath, library=image.library))
    return np.fromfile(path, np.uint8) if path.is_file() else np.empty(0, np.uint8)
