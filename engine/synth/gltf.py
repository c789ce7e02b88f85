"""Reading a skinned character from binary glTF, in the pose that the file opens in."""

import json
import struct
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from ..errors import VCapError
from ..geometry.mesh import unit, vertex_normals
from ..geometry.skinning import Binding
from ..recordings.sources import read_file

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
TRIANGLES = 4


@dataclass(frozen=True)
class Material:
    color: np.ndarray  # [H, W, 4] uint8, sRGB and alpha
    normal_map: np.ndarray | None  # [h, w, 4] uint8, in tangent space
    cutoff: float | None  # alpha below this, from 0 to 1, is a hole; None is opaque


@dataclass(frozen=True)
class Primitive:
    vertices: np.ndarray  # [V, 3] float32, in the scene
    normals: np.ndarray  # [V, 3] float32
    uv: np.ndarray  # [V, 2] float32, from the texture's top left
    faces: np.ndarray  # [F, 3] int32
    binding: Binding  # to the file's nodes
    material: int


@dataclass(frozen=True)
class Character:
    names: list[str]  # of the nodes
    parents: np.ndarray  # [N] int, -1 for a root
    positions: np.ndarray  # [N, 3], in the scene
    primitives: list[Primitive]
    materials: list[Material]


def read_glb(path: Path) -> Character:
    """The file's skinned meshes; others are left out."""
    data = read_file(path)
    try:
        return _File(data).character()
    except (LookupError, ValueError, TypeError, OSError, RecursionError, struct.error) as error:
        raise VCapError(
            f"{path} is not a rigged, textured GLB ({type(error).__name__}: {error}). "
            "Export it as glTF Binary, with its armature and textures and without compression."
        ) from error


class _File:
    def __init__(self, data: bytes) -> None:
        magic, _, length, text_length = struct.unpack_from("<4sIII", data)
        if magic != b"glTF" or length > len(data):
            raise ValueError("it is cut short, or of another format")
        self.tree: dict[str, Any] = json.loads(data[20 : 20 + text_length])
        self.binary = memoryview(data)[28 + text_length :]
        if required := self.tree.get("extensionsRequired"):
            raise ValueError(f"it needs {', '.join(required)}")
        self.nodes = self.tree["nodes"]
        self.parents = np.full(len(self.nodes), -1)
        for index, node in enumerate(self.nodes):
            self.parents[node.get("children", [])] = index

    def character(self) -> Character:
        local = [_parent_from_node(node) for node in self.nodes]

        def placed(index: int) -> np.ndarray:
            return np.eye(4) if index < 0 else placed(self.parents[index]) @ local[index]

        scene_from_node = np.array([placed(index) for index in range(len(local))])
        primitives = [
            self.primitive(primitive, self.tree["skins"][node["skin"]], scene_from_node)
            for node in self.nodes
            if "mesh" in node and "skin" in node
            for primitive in self.tree["meshes"][node["mesh"]]["primitives"]
            if primitive.get("mode", TRIANGLES) == TRIANGLES
        ]
        if not primitives:
            raise ValueError("it has no skinned mesh")
        materials = [self.material(material) for material in self.tree["materials"]]
        names = [node.get("name", "") for node in self.nodes]
        return Character(names, self.parents, scene_from_node[:, :3, 3], primitives, materials)

    def primitive(self, primitive: dict[str, Any], skin: dict[str, Any], scene_from_node: np.ndarray) -> Primitive:
        attributes = {name: self.array(index) for name, index in primitive["attributes"].items()}
        weights = attributes["WEIGHTS_0"].astype(np.float32)
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        bones, nodes = attributes["JOINTS_0"].astype(np.int32), np.array(skin["joints"], np.int32)
        to_nodes = Binding(nodes[bones], weights)
        # glTF ignores a skinned mesh's own transform; the bones', with any scale on them, places it.
        bone_from_mesh = self.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
        scene_from_mesh, to_bones = scene_from_node[nodes] @ bone_from_mesh, Binding(bones, weights)
        points = attributes["POSITION"]
        faces = self.array(primitive["indices"]).reshape(-1, 3).astype(np.int32)
        if faces.min() < 0 or faces.max() >= len(points) or any(len(a) != len(points) for a in attributes.values()):
            raise ValueError("a mesh's arrays differ in length")
        normals = attributes["NORMAL"] if "NORMAL" in attributes else vertex_normals(points, faces)
        vertices, normals = to_bones.skin(points, scene_from_mesh), unit(to_bones.turn(normals, scene_from_mesh))
        uv = attributes.get("TEXCOORD_0", np.zeros((len(points), 2))).astype(np.float32)
        material = range(len(self.tree["materials"]))[primitive["material"]]
        return Primitive(vertices, normals, uv, faces, to_nodes, material)

    def material(self, material: dict[str, Any]) -> Material:
        surface = material.get("pbrMetallicRoughness", {})
        color = self.image(surface.get("baseColorTexture"))
        color = np.full((2, 2, 4), 255, np.uint8) if color is None else color
        if "baseColorFactor" in surface:
            color = np.rint(color * np.power(surface["baseColorFactor"], [1 / 2.2] * 3 + [1])).astype(np.uint8)
        cutoff = None if material.get("alphaMode", "OPAQUE") == "OPAQUE" else material.get("alphaCutoff", 0.5)
        return Material(color, self.image(material.get("normalTexture")), cutoff)

    def image(self, reference: dict[str, int] | None) -> np.ndarray | None:
        if reference is None:
            return None
        image = self.tree["images"][self.tree["textures"][reference["index"]]["source"]]
        return np.array(Image.open(BytesIO(self.view(image["bufferView"]))).convert("RGBA"))

    def view(self, index: int) -> memoryview:
        view = self.tree["bufferViews"][index]
        return self.binary[view.get("byteOffset", 0) :][: view["byteLength"]]

    def array(self, index: int) -> np.ndarray:
        accessor = self.tree["accessors"][index]
        kind, width = np.dtype(COMPONENTS[accessor["componentType"]]), WIDTHS[accessor["type"]]
        stride = self.tree["bufferViews"][accessor["bufferView"]].get("byteStride", width * kind.itemsize)
        buffer, offset = self.view(accessor["bufferView"]), accessor.get("byteOffset", 0)
        values: np.ndarray = np.ndarray((accessor["count"], width), kind, buffer, offset, (stride, kind.itemsize))
        return values / np.iinfo(kind).max if accessor.get("normalized") else values.copy()


def _parent_from_node(node: dict[str, Any]) -> np.ndarray:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
