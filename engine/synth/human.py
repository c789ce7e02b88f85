"""A rigged person, reduced to the studio's bones, and posing them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import VCapError
from ..geometry.skinning import Binding
from ..motion.humanoid import limb_axes
from ..motion.retarget import SHRUG
from ..motion.roles import SIDES
from ..motion.rotations import FORWARD, about, basis
from .cutout import cut_out
from .gltf import Character, Primitive, read_glb
from .model import Model, Textures, texture
from .skeleton import BONES, PARENTS, Pose

FINGER = re.compile(r"(Left|Right)Hand(Index|Middle|Ring|Pinky)[123]")
FINGER_CURL = 16.0  # degrees at each knuckle; rigs are modelled with flat hands, and people relax theirs
HEIGHTS = 0.8, 2.5  # metres; outside these, the file is in other units or lying down


@dataclass(frozen=True)
class Human:
    """At rest, in the pose it was modelled in."""

    model: Model
    binding: Binding  # to BONES
    joints: np.ndarray  # [J, 3]

    @property
    def height(self) -> float:
        return float(np.ptp(self.model.vertices[:, 1]))

    def share(self, *bones: str) -> np.ndarray:
        """How much [V] each vertex follows the bones whose names end in one of `bones`."""
        return self.binding.blend(np.array([[name.endswith(bones)] for name in BONES]))[:, 0]

    def posed(self, pose: Pose) -> tuple[Model, np.ndarray]:
        """The model and its joints [J, 3] in the studio, standing on the floor."""
        motions = self.posed_from_rest(pose)
        vertices, normals = (
            self.binding.skin(self.model.vertices, motions),
            self.binding.turn(self.model.normals, motions),
        )
        joints = np.einsum("jab,jb->ja", motions[:, :3, :3], self.joints) + motions[:, :3, 3]
        return replace(self.model, vertices=vertices, normals=normals), joints

    def posed_from_rest(self, pose: Pose) -> np.ndarray:
        """Each bone's motion [J, 4, 4]."""
        rest = dict(zip(BONES, self.joints, strict=True))
        turns = _turns(rest, pose)
        leg = np.linalg.norm(rest["LeftUpLeg"] - rest["LeftFoot"])
        at = {"Hips": pose.place * leg}
        for bone, parent in PARENTS.items():
            at[bone] = at[parent] + turns[parent] @ (rest[bone] - rest[parent])
        motions = np.array([_about_point(turns[bone], rest[bone], at[bone]) for bone in BONES])
        motions[:, 1, 3] += at["Hips"][1] - self.binding.skin(self.model.vertices, motions)[:, 1].min()
        return motions


def load_human(path: Path) -> Human:
    """From a GLB in metres, facing +Z, with Mixamo's bone names."""
    character = read_glb(path)
    names = [name.rpartition(":")[2] for name in character.names]
    if missing := [bone for bone in BONES if bone not in names]:
        raise VCapError(f"{path} has no bone called {missing[0]}. Name its bones as Mixamo does: {', '.join(BONES)}.")
    owners, curled_from_flat = _reduce(character, names)
    columns, faces, materials, count = [], [], [], 0
    for primitive in character.primitives:
        values, triangles = _table(primitive, owners, curled_from_flat), primitive.faces
        material = character.materials[primitive.material]
        if material.cutoff is not None:
            corners = cut_out(values[triangles], material.color[..., 3] >= 255 * material.cutoff)
            values = corners.reshape(-1, values.shape[1])
            triangles = np.arange(len(values), dtype=np.int32).reshape(-1, 3)
        columns.append(values)
        faces.append(triangles + count)
        materials.append(np.full(len(triangles), primitive.material, np.int32))
        count += len(values)
    vertices, uv, normals, weights = map(np.ascontiguousarray, np.split(np.concatenate(columns), [3, 5, 8], axis=1))
    textures = Textures.pack([texture(material.color, material.normal_map) for material in character.materials])
    model = Model(vertices, normals, uv, np.concatenate(faces), np.concatenate(materials), textures)
    human = Human(model, Binding.strongest(weights), character.positions[[names.index(bone) for bone in BONES]])
    if not HEIGHTS[0] < human.height < HEIGHTS[1]:
        raise VCapError(f"The person in {path} is {human.height:.2f} m tall. Export them in metres, with Y up.")
    return human


def _about_point(rotation: np.ndarray, pivot: np.ndarray, destination: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, destination - rotation @ pivot
    return matrix


def _reduce(character: Character, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each node: the bone that takes its weights, one-hot [N, J], and its motion [N, 4, 4] as the fingers curl."""
    owners, curls = np.zeros((len(names), len(BONES))), np.tile(np.eye(4), (len(names), 1, 1))
    for node in range(len(names)):
        ancestor = node
        while ancestor >= 0 and names[ancestor] not in BONES:
            if finger := FINGER.fullmatch(names[ancestor]):
                knuckle = character.positions[ancestor]
                curl = about(FORWARD, -SIDES[finger[1]] * FINGER_CURL)
                curls[node] = _about_point(curl, knuckle, knuckle) @ curls[node]
            ancestor = character.parents[ancestor]
        owners[node, BONES.index(names[ancestor]) if ancestor >= 0 else 0] = 1
    return owners, curls


def _table(primitive: Primitive, owners: np.ndarray, curls: np.ndarray) -> np.ndarray:
    """A row for each vertex: its position, uv, normal and the weights of BONES."""
    binding = primitive.binding
    vertices, normals = binding.skin(primitive.vertices, curls), binding.turn(primitive.normals, curls)
    return np.hstack([vertices, primitive.uv, normals, binding.blend(owners)])


def _turns(rest: dict[str, np.ndarray], pose: Pose) -> dict[str, np.ndarray]:
    """Each bone's rotation from this body's rest pose, whose limbs need not be in a T."""
    turns = dict(pose.rotations)
    chest = turns["Spine2"]
    for side, sign in SIDES.items():
        for is_arm, bones in (True, ("Arm", "ForeArm", "Hand")), (False, ("UpLeg", "Leg", "Foot")):
            upper, lower, end = (side + bone for bone in bones)
            along, hinge = limb_axes(side, is_arm)
            for bone, child in (upper, lower), (lower, end):
                straighten = basis(along, hinge) @ basis(rest[child] - rest[bone], hinge).T
                turns[bone] = turns[bone] @ straighten
            if is_arm:
                turns[end] = turns[end] @ straighten
        arm = rest[f"{side}ForeArm"] - rest[f"{side}Arm"]
        before, after = np.arcsin(
            np.array([arm, chest.T @ turns[f"{side}Arm"] @ arm])[:, 1] / (np.linalg.norm(arm) + 1e-6)
        )
        turns[f"{side}Shoulder"] = chest @ about(FORWARD, sign * SHRUG * np.degrees(after - before))
    return turns
