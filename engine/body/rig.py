"""Evenly spaced surface points on a skeleton: what tracking moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.sampling import collapse, oriented, spread_samples
from ..geometry.skinning import Binding
from .skeleton import Pose, Skeleton


@dataclass(frozen=True)
class Posed:
    """A rig in one pose, in the world."""

    points: np.ndarray  # [N + K, 3]
    normals: np.ndarray  # [N, 3]
    world_from_rest: np.ndarray  # [J, 4, 4]
    joints: np.ndarray  # [J, 3]
    axes: np.ndarray  # [J, 3, 3]

    @property
    def surface(self) -> np.ndarray:
        return self.points[: len(self.normals)]


@dataclass(frozen=True)
class Rig:
    skeleton: Skeleton
    rest_angles: np.ndarray  # [ANGLES], the pose that the points are in, with the hips at the origin
    points: np.ndarray  # [N + K, 3] float32: the surface's, then the keypoints
    normals: np.ndarray  # [N, 3]
    faces: np.ndarray  # [F, 3], good enough to tell what hides what
    binding: Binding  # [N + K] to bones
    spacing: float  # metres between surface points

    @cached_property
    def bone_from_rest(self) -> np.ndarray:
        return np.linalg.inv(self.skeleton.articulate(Pose.at_origin(self.rest_angles))[0])

    @cached_property
    def surface_binding(self) -> Binding:
        return self.binding[np.arange(len(self.normals))]

    @property
    def surface(self) -> np.ndarray:
        return self.points[: len(self.normals)]

    def pose(self, pose: Pose, offsets: np.ndarray | None = None) -> Posed:
        """`offsets` [N, 3] move the surface at rest, before skinning."""
        bones, axes = self.skeleton.articulate(pose)
        world_from_rest = bones @ self.bone_from_rest
        points = self.points
        if offsets is not None:
            points = np.vstack([self.surface + offsets, points[len(offsets) :]])
        normals = self.surface_binding.turn_normals(self.normals, world_from_rest)
        return Posed(self.binding.skin(points, world_from_rest), normals, world_from_rest, bones[:, :3, 3].copy(), axes)

    def creases(self, posed: Posed, points: np.ndarray) -> np.ndarray:
        """[R, K, 3]: from each of these points to where each of its bones alone would put it."""
        motions = posed.world_from_rest[:, :3].astype(np.float32)[self.binding.indices[points]]
        rigid = np.einsum("rkab,rb->rka", motions[..., :3], self.points[points]) + motions[..., 3]
        return rigid - posed.points[points, None]

    def at_rest_in(self, angles: np.ndarray) -> "Rig":
        posed = self.pose(Pose.at_origin(angles))
        return Rig(self.skeleton, angles, posed.points, posed.normals, self.faces, self.binding, self.spacing)

    def positions(self, spacing: float) -> np.ndarray:
        """The surface as `oriented` positions, for neighbourhoods of this size."""
        return oriented(self.surface, self.normals, 0.7 * spacing)

    def samples(self, spacing: float) -> np.ndarray:
        return spread_samples(self.positions(spacing), spacing)

    def thinned(self, spacing: float, samples: np.ndarray | None = None) -> "Rig":
        """The same rig with fewer points: these `samples`, if they are known."""
        samples = self.samples(spacing) if samples is None else samples
        kept = np.concatenate([samples, np.arange(len(self.normals), len(self.points))])
        faces = collapse(self.faces, self.positions(spacing), samples)
        points, normals = self.points[kept], self.normals[samples]
        return Rig(self.skeleton, self.rest_angles, points, normals, faces, self.binding[kept], spacing)
