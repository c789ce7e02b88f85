"""A simulated performer's true motion and surface, laid on the surface that was fused from them."""

import numpy as np
from scipy.spatial import cKDTree

from vcap.engine.fusion.surface import Shape
from vcap.engine.geometry.mesh import unit
from vcap.engine.geometry.sampling import oriented
from vcap.engine.geometry.skinning import Binding
from vcap.engine.synth.case import Staging
from vcap.engine.synth.skeleton import BONES, Pose

SAMPLES = 250_000  # on the true mesh: about 3 mm apart
NORMAL_REACH = 0.008  # metres; keeps a point from matching the far side of a thin part


class Truth:
    """`bank` is the fused surface as it was laid on some of the bank's frames: that says what each vertex is."""

    def __init__(self, staged: Staging, bank: dict[int, Shape]) -> None:
        self._staged, model = staged, staged.person.model
        rng, corners = np.random.default_rng(0), model.vertices[model.faces]
        crosses = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        areas = np.linalg.norm(crosses, axis=1).astype(float)
        faces = np.sort(rng.choice(len(areas), SAMPLES, p=areas / areas.sum()))
        on_faces = Binding(model.faces[faces], rng.dirichlet(np.ones(3), SAMPLES).astype(np.float32))
        weights = on_faces.blend(staged.person.binding.blend(np.eye(len(BONES))))
        self._points, self._normals = on_faces.blend(model.vertices), unit(crosses[faces])
        self._bones = Binding.strongest(weights)

        sums = 0
        for frame, shape in bank.items():
            nearest = self._nearest(staged.bank[frame], shape)[0]
            motions = self._bones[nearest].blend(self._motions(staged.bank[frame]).reshape(-1, 16)).reshape(-1, 4, 4)
            ours = np.dstack(
                [np.pad(shape.vertices, ((0, 0), (0, 1)), constant_values=1), np.pad(shape.normals, ((0, 0), (0, 1)))]
            )
            at_rest = np.linalg.solve(motions, ours)
            share = (-(unit(shape.vertices) * shape.normals).sum(axis=1, keepdims=True)).clip(0.05) ** 3
            sums = sums + share * np.hstack([at_rest[:, :, 0], at_rest[:, :3, 1], weights[nearest]])
        means = sums / sums[:, 3:4]
        self._ours, self._our_bones = Shape(means[:, :3], unit(means[:, 4:7])), Binding.strongest(means[:, 7:])

    def carried(self, pose: Pose) -> Shape:
        """The fused surface, moved as the performer truly moved."""
        motions = self._motions(pose)
        normals = unit(self._our_bones.turn(self._ours.normals, motions))
        return Shape(self._our_bones.skin(self._ours.vertices, motions), normals)

    def snapped(self, pose: Pose, shape: Shape) -> Shape:
        """The shape, with each vertex moved straight onto the true surface."""
        _, points, normals = self._nearest(pose, shape)
        gaps = points - shape.vertices
        along = (gaps * normals).sum(axis=1, keepdims=True) * normals
        return Shape(
            shape.vertices + np.where(np.linalg.norm(gaps - along, axis=1, keepdims=True) < 0.004, along, gaps),
            shape.normals,
        )

    def _motions(self, pose: Pose) -> np.ndarray:
        return self._staged.sensor.camera_from_world @ self._staged.person.posed_from_rest(pose)

    def _nearest(self, pose: Pose, shape: Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        motions = self._motions(pose)
        points, normals = self._bones.skin(self._points, motions), unit(self._bones.turn(self._normals, motions))
        tree = cKDTree(oriented(points, normals, NORMAL_REACH), balanced_tree=False)
        nearest = tree.query(oriented(shape.vertices, shape.normals, NORMAL_REACH), eps=0.3)[1]
        return nearest, points[nearest], normals[nearest]
