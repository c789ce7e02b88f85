"""Bake models/body.npz from the `anny` body model: `pip install anny==0.6.2`, then run this file."""

from pathlib import Path

import anny
import numpy as np
import torch
import trimesh
from anny.keypoints import KeypointsRegressor
from scipy import sparse
from scipy.spatial.distance import cdist

from vcap.engine.body import skeleton
from vcap.engine.camera import Camera, look_at
from vcap.engine.detection import keypoints
from vcap.engine.geometry.mesh import unit, vertex_normals
from vcap.engine.geometry.raster import rasterize
from vcap.engine.geometry.sampling import adjacency, collapse, oriented, smooth, spread_samples

SPACING = 0.018  # metres between the template's points
FINGER_SPACING = 0.004  # metres between the points of the hands, which are kept again in detail
BODY_MODES, CLOTHING_MODES = 16, 64
TRUNK = {"Hips": "root", "Spine": "spine04", "Spine1": "spine02", "Spine2": "spine01", "Neck": "neck01", "Head": "head"}
LIMBS = {"Shoulder": "clavicle", "Arm": "upperarm01", "ForeArm": "lowerarm01", "Hand": "wrist"}
LIMBS |= {"UpLeg": "upperleg01", "Leg": "lowerleg01", "Foot": "foot"}
BONES = TRUNK | {side + name: f"{bone}.{side[0]}" for side in ("Left", "Right") for name, bone in LIMBS.items()}
PROPORTIONS = [
    *(f"measure-{name}-incr" for name in ("upperarm-length", "lowerarm-length", "upperleg-height", "lowerleg-height")),
    *(f"measure-{name}-incr" for name in ("neck-height", "napetowaist-dist", "waisttohip-dist", "shoulder-dist")),
    *("hip-scale-horiz-incr", "torso-scale-horiz-incr", "torso-scale-depth-incr", "head-scale-vert-incr"),
]


def random_bodies(model: anny.Anny, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and bone heads of varied people, with the hips at the origin."""
    torch.manual_seed(0)
    phenotypes = {name: torch.rand(count) for name in model.phenotype_labels}
    phenotypes["age"] = 0.35 + 0.6 * phenotypes["age"]
    phenotypes["height"] = 0.15 + 0.55 * phenotypes["height"]
    changes = {name: (0.45 * torch.randn(count)).clamp(-1, 1) for name in PROPORTIONS}
    output = model(phenotype_kwargs=phenotypes, local_changes_kwargs=changes)
    vertices, heads = output["rest_vertices"].numpy(), output["rest_bone_heads"].numpy()
    return vertices - heads[:, :1], heads - heads[:, :1]


def merged_weights(model: anny.Anny) -> np.ndarray:
    """Skin weights [V, J], each of anny's bones given to its nearest ancestor in our skeleton."""
    ours = {BONES[name]: index for index, name in enumerate(skeleton.NAMES)}
    owner: list[int] = []
    for label, parent in zip(model.bone_labels, model.bone_parents, strict=True):
        owner.append(ours[label] if label in ours else owner[parent])
    owners = np.eye(len(ours))[np.array(owner)[model.vertex_bone_indices.numpy()]]
    return np.einsum("vk,vkj->vj", model.vertex_bone_weights.numpy(), owners)


def outer_faces(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Which faces can be seen from outside: not those of the mouth and the eye sockets."""
    seen = np.zeros(len(faces) + 1, bool)
    lens = np.array([[1000, 0, 999.5], [0, 1000, 999.5], [0, 0, 1]])
    for direction in unit(np.random.default_rng(0).normal(size=(80, 3))):
        pose = look_at(3 * direction, np.zeros(3), np.array([0, 0, 1]))
        seen[rasterize(vertices, faces, Camera(2000, 2000, lens, pose, orthographic=True)).face] = True
    return seen[:-1]


def joint_axes(joints: np.ndarray) -> np.ndarray:
    """Bend, side bend and twist axes [J, 3, 3], as the skeleton defines them."""
    axes = []
    for index, name in enumerate(skeleton.NAMES):
        children = np.flatnonzero(index == skeleton.PARENTS)
        if name in TRUNK:
            along = np.array([0.0, 0, 1])
        else:
            along = unit(np.diff(joints[[index, children[0]] if len(children) else [index - 1, index]], axis=0)[0])
        bend = unit(np.cross(along, [0, -1, 0]))
        if name.endswith(("ForeArm", "Hand")):
            shoulder, elbow, wrist = joints[index - (1 if children.size else 2) :][:3]
            bend = unit(np.cross(elbow - shoulder, wrist - elbow))
        mirror = -1 if name.startswith("Right") else 1
        axes.append([bend, mirror * np.cross(bend, along), mirror * along])
    return np.array(axes)


def clothing_modes(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Smooth offsets along the normal [modes, N], in metres per standard deviation."""
    squared = cdist(points, points, "sqeuclidean") + 0.01 * cdist(weights, weights, "sqeuclidean")
    covariance = 0.008**2 * np.exp(-squared / (2 * 0.3**2)) + 0.011**2 * np.exp(-squared / (2 * 0.09**2))
    values, vectors = sparse.linalg.eigsh(covariance, CLOTHING_MODES, v0=np.ones(len(points)))
    return (vectors * np.sqrt(values)).T[::-1]


def main() -> None:
    model = anny.Anny(local_changes="default").to(dtype=torch.float32)
    bodies, heads = random_bodies(model, 400)
    joints = heads[:, [model.bone_labels.index(BONES[name]) for name in skeleton.NAMES]]
    regressor = KeypointsRegressor.coco(model, keypoints.NAMES[:-2]).regression_weights.numpy()
    knuckles = heads[:, [model.bone_labels.index(f"finger3-1.{side}") for side in "LR"]]
    marks = np.concatenate([regressor @ bodies, knuckles], axis=1)

    weights, faces = merged_weights(model), model.faces.numpy().astype(np.int32)
    mark_weights = np.vstack([regressor @ weights, np.eye(len(BONES))[[skeleton.NAMES.index("LeftHand"), -4]]])
    normals = unit(smooth(vertex_normals(bodies.mean(axis=0), faces), adjacency(faces, len(weights)), 2))
    faces = faces[outer_faces(bodies.mean(axis=0), faces)]
    table = np.hstack([bodies.mean(axis=0), normals, weights, bodies.transpose(1, 0, 2).reshape(len(weights), -1)])
    table, faces = trimesh.remesh.subdivide(table, faces)
    used, faces = np.unique(faces, return_inverse=True)
    table, faces = table[used], faces.reshape(-1, 3)
    hands = table[table[:, 6 + np.flatnonzero(np.char.endswith(skeleton.NAMES, "Hand"))].sum(axis=1) > 0.02]
    hands = hands[spread_samples(oriented(hands[:, :3], unit(hands[:, 3:6]), FINGER_SPACING), FINGER_SPACING)]
    positions = oriented(table[:, :3], unit(table[:, 3:6]), SPACING * 0.7)
    samples = spread_samples(positions, SPACING)
    points, normals, weights, bodies = np.split(table[samples], [3, 6, 6 + len(BONES)], axis=1)

    # One table of everything that shape moves: surface points, then keypoints, then joints.
    everything = np.concatenate([bodies.reshape(len(points), -1, 3).transpose(1, 0, 2), marks, joints], axis=1)
    mean = everything.mean(axis=0)
    _, sizes, modes = np.linalg.svd((everything - mean).reshape(len(everything), -1), full_matrices=False)
    modes = (modes * sizes[:, None] / np.sqrt(len(everything)))[:BODY_MODES].reshape(BODY_MODES, -1, 3)
    np.savez_compressed(
        Path(__file__).parents[1] / "models/body.npz",
        mean=mean.astype(np.float32),
        body_modes=modes.astype(np.float16),
        clothing_modes=clothing_modes(points, weights).astype(np.float16),
        normals=unit(normals).astype(np.float32),
        weights=np.vstack([weights, mark_weights]).astype(np.float16),
        faces=collapse(faces, positions, samples),
        hands=np.hstack([hands[:, :3], unit(hands[:, 3:6])]).astype(np.float16),
        axes=joint_axes(joints.mean(axis=0)),
    )


if __name__ == "__main__":
    main()
