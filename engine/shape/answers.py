"""The worker's answers to the add-on's requests about shapes."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..camera import transform
from ..errors import VCapError
from ..exporting.formats import destination, write_clips
from ..exporting.pc2 import write_pc2
from ..motion.bvh import read_bvh
from ..motion.editing import hips
from ..motion.humanoid import AXES, axis
from ..motion.joints import suggest_map, with_tips
from ..motion.motion import Motion, affine, descent, still_skeleton
from ..motion.roles import ROLES
from ..motion.rotations import X, about, inverse, nearest, swing, to_up
from ..progress import Progress, steps
from . import messages
from .driving import Playback, drive, on_own_skeleton
from .meshes import Look, Meshes, image_file
from .model import Clip, ShapeModel
from .model_file import BUILT_IN, load_model, save_model
from .simplifying import simplified

Z = np.array([0.0, 0, 1])


def answer(request: object, progress: Progress) -> object:
    match request:
        case messages.ModelRequest(path, triangles):
            return _described(simplified(load_model(path or BUILT_IN), triangles, progress), [])
        case messages.TakesRequest():
            return _described(_from_takes(request, progress), [])
        case messages.MeshesRequest():
            return _described(*_from_meshes(request, progress))
        case messages.GenerateRequest(data, performances, paths):
            model = _opened(data)
            return messages.Generated(
                [_played(model, *pair, progress) for pair in zip(performances, paths, strict=True)]
            )
        case messages.ExportRequest():
            return _exported(request, progress)
        case messages.RigRequest(data, performance):
            return _rigged(_opened(data), performance)
    raise TypeError(f"Not a request: {request}")


def armature_motion(armature: messages.ArmatureMotion) -> Motion:
    """As a BVH would hold it, with no rotation at rest. Several roots get one above them, on the main one."""
    matrix = armature.placement[:3, :3]
    upright = np.cbrt(abs(np.linalg.det(matrix))) * swing(AXES[(AXES @ matrix[2]).argmax()], Z)  # undoes an FBX's axes
    rest, heads = nearest(upright @ armature.rest[:, :3, :3]), armature.rest[:, :3, 3] @ upright.T
    turns, places = nearest(armature.poses[..., :3, :3].astype(float)) @ inverse(rest), armature.poses[..., :3, 3]
    names, parents, tips = (
        tuple(armature.bones),
        armature.parents,
        armature.lengths[:, None] * armature.rest[:, :3, 1] @ upright.T,
    )
    if (parents < 0).sum() > 1:
        first = np.append(descent(parents).sum(axis=0).argmax(), np.arange(len(names)))
        names, parents = ("(root)", *names), np.append(-1, parents + 1)
        heads, tips, turns, places = heads[first], tips[first], turns[:, first], places[:, first]
    skeleton = still_skeleton(names, parents, heads, armature.frame_time)
    leaves = {joint: tips[joint] for joint in range(len(names)) if joint not in parents}
    return replace(skeleton, tips=leaves).posed(turns, places)


def _blender_from(model: ShapeModel) -> np.ndarray:
    """[3, 3], to Z up and metres."""
    return model.metres * about(X, 90) @ to_up(model.up)


def _opened(data: np.ndarray) -> ShapeModel:
    with tempfile.TemporaryDirectory() as folder:
        data.tofile(path := Path(folder) / "The stored model")
        return load_model(path)


def _described(model: ShapeModel, notes: list[str]) -> messages.Model:
    with tempfile.TemporaryDirectory() as folder:
        save_model(path := Path(folder) / "model", model)
        data = np.fromfile(path, np.uint8)
    look = model.look
    return messages.Model(
        data, model.skin.rest @ _blender_from(model).T, model.faces, look.uvs[look.uv_faces], look.image, notes
    )


def _from_takes(request: messages.TakesRequest, progress: Progress) -> ShapeModel:
    from ..scene.answers import fitted_capture
    from .takes import train_performer

    takes = [
        (fitted_capture(take, progress), range(*span)) for take, span in zip(request.takes, request.ranges, strict=True)
    ]
    return train_performer(takes, request.direct, progress=progress)


def _from_meshes(request: messages.MeshesRequest, progress: Progress) -> tuple[ShapeModel, list[str]]:
    from .sequences import Sequences, train_sequences

    look = Look.plain()
    if request.uvs.size:
        uvs, corners = np.unique(request.uvs.reshape(-1, 2), axis=0, return_inverse=True)
        look = Look(uvs, corners.reshape(-1, 3).astype(np.int32), image_file(request.image.tobytes()))
    meshes = Meshes(request.vertices, request.faces, look, request.frame_time)
    sequences = Sequences(
        meshes, armature_motion(request.motion) if request.motion else None, np.ones(len(meshes), bool)
    )
    return train_sequences(sequences, request.direct, progress=progress, up=Z)


def _clip(model: ShapeModel, performance: messages.Performance) -> tuple[Clip, Motion]:
    """And the motion that drives it."""
    if isinstance(performance.motion, Path):
        name, motion = str(performance.motion), read_bvh(performance.motion)
    else:
        name, motion = f"'{performance.motion.name}'", armature_motion(performance.motion)
        in_model = motion.in_axes(np.linalg.inv(_blender_from(model)))
        motion = on_own_skeleton(model.poses, in_model, model.skin.size()) or motion
    joints = {role: joint for role, joint in zip(ROLES, performance.joints or []) if joint}
    options = performance.fps, performance.loop, performance.in_place, performance.variation, performance.seed
    return drive(
        model, motion, name, Playback(*options, joints, axis(performance.up) if performance.up else None)
    ), motion


def _played(
    model: ShapeModel, performance: messages.Performance, path: Path, progress: Progress
) -> messages.Played | str:
    try:
        clip, motion = _clip(model, performance)
    except VCapError as error:
        return str(error)
    matrix, found = affine(_blender_from(model), np.zeros(3)), suggest_map(motion)
    counted = zip(steps(range(len(clip)), f"Generating {performance.name}", progress), model.frames(clip))
    write_pc2(path, (transform(matrix, vertices) for _, vertices in counted))
    start = transform(matrix, hips(clip.motion[:1])[0, :3, 3])
    names = list(with_tips(motion[:1]).names)
    return messages.Played(len(clip), clip.motion.frame_time, start, names, [found.get(role, "") for role in ROLES])


def _exported(request: messages.ExportRequest, progress: Progress) -> messages.Exported:
    model, clips, problems, written = _opened(request.model), {}, [], []
    sources = [each.motion for each in request.performances if isinstance(each.motion, Path)]
    made = [destination(path, sources) for path in request.paths]
    small = simplified(model, request.triangles, progress)
    is_one_file = request.paths[0].suffix.lower() == ".glb"
    for index, performance in enumerate(request.performances):
        try:
            clips[performance.name] = _clip(model, performance)[0]
        except VCapError as error:
            problems.append(str(error))
        if clips and (not is_one_file or index == len(request.performances) - 1):
            write_clips(request.paths[0 if is_one_file else index], small, clips, request.morphs, progress)
            written.append(made[0 if is_one_file else index])
            clips = {}
    return messages.Exported(written, problems)


def _rigged(model: ShapeModel, performance: messages.Performance) -> messages.Rigged:
    motion = _clip(model, performance)[0].motion.in_axes(_blender_from(model))
    heads, count = motion.rest_positions(), len(motion.names)
    children = [np.flatnonzero(motion.parents == joint) for joint in range(count)]
    reaches = np.array(
        [motion.offsets[each[0]] if len(each) else motion.tips.get(j, 0 * Z) for j, each in enumerate(children)]
    )
    reaches[np.linalg.norm(reaches, axis=1) < 0.01] = 0.02 * Z  # Blender deletes bones of no length
    posed_from_rest = motion.world_from_joints() @ affine(np.eye(3), -heads)
    return messages.Rigged(list(motion.names), motion.parents, heads, heads + reaches, posed_from_rest)
