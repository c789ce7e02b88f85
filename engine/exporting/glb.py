"""A shape model as one skinned, textured GLB for game engines, with a clip for each motion."""

import json
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import VCapError
from ..files import atomic
from ..geometry.mesh import unit, vertex_normals
from ..motion.motion import Motion, affine
from ..motion.rotations import to_up
from ..shape.meshes import split_at_seams
from ..shape.model import CHUNK, Clip, ShapeModel
from ..shape.weights import INFLUENCES

COMPONENTS = {"<u2": 5123, "<u4": 5125, "<f4": 5126}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
VERTEX_DATA, INDEX_DATA = 34962, 34963
MORPH_FRAMES = 150  # of the clips' frames, that the morphs are chosen from


class _Writer:
    def __init__(self) -> None:
        self.tree: dict[str, Any] = {
            "asset": {"version": "2.0", "generator": "VCap"},
            "accessors": [],
            "bufferViews": [],
        }
        self.data = bytearray()

    def view(self, data: bytes, target: int | None = None) -> int:
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data)}
        self.tree["bufferViews"].append(view | ({"target": target} if target else {}))
        self.data += data + bytes(-len(data) % 4)
        return len(self.tree["bufferViews"]) - 1

    def accessor(self, values: np.ndarray, kind: str = "<f4", target: int | None = None) -> int:
        rows = values.reshape(len(values), -1).astype(kind)
        accessor = {"bufferView": self.view(rows.tobytes(), target), "componentType": COMPONENTS[kind]}
        bounds = {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        self.tree["accessors"].append(accessor | {"count": len(rows), "type": TYPES[rows.shape[1]]} | bounds)
        return len(self.tree["accessors"]) - 1

    def write(self, path: Path) -> None:
        text = json.dumps(self.tree | {"buffers": [{"byteLength": len(self.data)}]}, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(self.data), len(text), b"JSON")
        with atomic(path) as scratch:
            scratch.write_bytes(head + text + struct.pack("<I4s", len(self.data), b"BIN") + self.data)


def write_glb(path: Path, model: ShapeModel, clips: dict[str, Clip], morphs: int = 0) -> None:
    """In glTF's metres, with Y up. Up to `morphs` morph targets, keyed in each clip, stand in for the corrections."""
    if model.corrections and model.corrections.direct:
        raise VCapError("A model with the direct decoder has no skin for a GLB. Train one with the default decoder.")
    turn, out = to_up(model.up), _Writer()
    matrix = model.metres * turn

    def converted(motion: Motion) -> Motion:
        return replace(motion, translations=motion.translations * model.metres).moved(affine(turn, np.zeros(3)))

    shapes = _morphs(model, list(clips.values()), morphs)
    bind = model.skin.world_from_joints[None]
    bind_pose = converted(model.poses.posed(bind[..., :3, :3], bind[..., :3, 3]))
    count = len(bind_pose.names)
    nodes: list[dict[str, Any]] = [
        {"name": name, "rotation": rotation.tolist(), "translation": translation.tolist()}
        for name, rotation, translation in zip(bind_pose.names, bind_pose.rotations[0], bind_pose.translations[0])
    ]
    nodes += [{"name": "Performer", "mesh": 0, "skin": 0}, {"name": "Armature"}]
    for joint, parent in enumerate(bind_pose.parents):
        nodes[parent].setdefault("children", []).append(joint)  # a root's parent, -1, is the armature
    inverses = np.linalg.inv(bind_pose.world_from_joints()[0]).swapaxes(1, 2)
    out.tree |= {
        "scene": 0,
        "scenes": [{"nodes": [count, count + 1]}],
        "nodes": nodes,
        "skins": [{"joints": list(range(count)), "inverseBindMatrices": out.accessor(inverses)}],
        "meshes": [_mesh(out, model, matrix, shapes)],
        "animations": [
            _animation(out, name, converted(clip.motion), bind_pose, _amounts(model, clip, shapes))
            for name, clip in clips.items()
        ],
    }
    out.write(path)


def _morphs(model: ShapeModel, clips: list[Clip], count: int) -> np.ndarray:
    """[M, V, 3]: the corrections' principal shapes over these clips, each as large as it is at most."""
    if not count:
        return np.empty((0, *model.skin.rest.shape), np.float32)
    stride = sum(map(len, clips)) // MORPH_FRAMES + 1
    rows = np.concatenate([model.offsets(clip[::stride]) for clip in clips]).reshape(-1, model.skin.rest.size)
    values, vectors = np.linalg.eigh((rows @ rows.T).astype(float))
    mixes = vectors[:, values > 1e-6 * values[-1]][:, ::-1][:, :count]
    return ((mixes * np.abs(mixes).max(axis=0)).T @ rows).reshape(-1, *model.skin.rest.shape).astype(np.float32)


def _amounts(model: ShapeModel, clip: Clip, shapes: np.ndarray) -> np.ndarray:
    """[T, M] of the shapes, which are orthogonal."""
    if not len(shapes):
        return np.empty((len(clip), 0))
    chunks = (model.offsets(clip[start : start + CHUNK]) for start in range(0, len(clip), CHUNK))
    return np.vstack([np.tensordot(chunk, shapes, ([1, 2], [1, 2])) for chunk in chunks]) / (shapes**2).sum(axis=(1, 2))


def _mesh(out: _Writer, model: ShapeModel, matrix: np.ndarray, shapes: np.ndarray) -> dict[str, Any]:
    sources, faces, uvs = split_at_seams(model.faces, model.look)
    rest, binding = (model.skin.rest @ matrix.T).astype(np.float32), model.skin.binding[sources]
    lacking = [(0, 0), (0, INFLUENCES - binding.indices.shape[1])]
    attributes = {
        "POSITION": (rest[sources], "<f4"),
        "NORMAL": (unit(vertex_normals(rest, model.faces)[sources] + 1e-6), "<f4"),
        "JOINTS_0": (np.pad(binding.indices * (binding.weights > 0), lacking), "<u2"),
        "WEIGHTS_0": (np.pad(binding.weights, lacking), "<f4"),
    } | ({"TEXCOORD_0": (uvs * [1, -1] + [0, 1], "<f4")} if uvs.size else {})
    primitive = {
        "attributes": {name: out.accessor(values, kind, VERTEX_DATA) for name, (values, kind) in attributes.items()},
        "indices": out.accessor(faces.ravel(), "<u2" if len(sources) < 2**16 else "<u4", INDEX_DATA),
        "material": 0,
    }
    surface: dict[str, Any] = {"metallicFactor": 0, "roughnessFactor": 0.8}
    if model.look.image.size:
        surface["baseColorTexture"] = {"index": 0}
        kind = "image/png" if model.look.suffix == ".png" else "image/jpeg"
        out.tree["images"] = [{"bufferView": out.view(model.look.image.tobytes()), "mimeType": kind}]
        out.tree["textures"] = [{"source": 0}]
    out.tree["materials"] = [{"name": "Performer", "pbrMetallicRoughness": surface}]
    if not len(shapes):
        return {"name": "Performer", "primitives": [primitive]}
    primitive["targets"] = [
        {"POSITION": out.accessor(shape[sources] @ matrix.T, "<f4", VERTEX_DATA)} for shape in shapes
    ]
    names = [f"Correction {number + 1}" for number in range(len(shapes))]
    return {"name": "Performer", "primitives": [primitive], "extras": {"targetNames": names}}


def _animation(out: _Writer, name: str, motion: Motion, bind_pose: Motion, amounts: np.ndarray) -> dict[str, Any]:
    rotations = motion.rotations.copy()
    flips = np.where((rotations[1:] * rotations[:-1]).sum(axis=2, keepdims=True) < 0, -1, 1)
    rotations[1:] *= np.cumprod(flips, axis=0)  # engines that blend keys plainly must go the short way round
    slides = (motion.parents < 0) | (np.abs(motion.translations - bind_pose.translations).max(axis=(0, 2)) > 1e-5)
    tracks = [(joint, "rotation", rotations[:, joint]) for joint in range(len(motion.names))]
    tracks += [(int(joint), "translation", motion.translations[:, joint]) for joint in np.flatnonzero(slides)]
    tracks += [(len(motion.names), "weights", amounts.ravel())] * bool(amounts.size)
    times = out.accessor(np.arange(len(motion)) * motion.frame_time)
    samplers = [{"input": times, "output": out.accessor(values)} for _, _, values in tracks]
    targets = [{"node": node, "path": path} for node, path, _ in tracks]
    channels = [{"sampler": index, "target": target} for index, target in enumerate(targets)]
    return {"name": name, "samplers": samplers, "channels": channels}
