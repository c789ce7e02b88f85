"""A skeleton and its poses."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.mesh import unit
from .rotations import inverse, rotate, to_quaternions


@dataclass(frozen=True)
class Motion:
    """In its source's own axes and units. Parents come before their children."""

    names: tuple[str, ...]
    parents: np.ndarray  # [J] int, -1 for a root
    offsets: np.ndarray  # [J, 3], each joint from its parent at rest
    tips: dict[int, np.ndarray]  # joint to its End Site's offset [3]
    rotations: np.ndarray  # [T, J, 4] quaternions (x, y, z, w), parent from joint
    translations: np.ndarray  # [T, J, 3] in the parent's frame: the offset, or the position channels that replace it
    frame_time: float  # seconds

    def __len__(self) -> int:
        return len(self.rotations)

    def __getitem__(self, frames: slice | np.ndarray) -> "Motion":
        return replace(self, rotations=self.rotations[frames], translations=self.translations[frames])

    def of_joints(self, kept: np.ndarray) -> "Motion":
        """Only these joints, in this order. Each one's parent must be among them."""
        places = {int(joint): place for place, joint in enumerate(kept)} | {-1: -1}
        names, parents = tuple(self.names[joint] for joint in kept), np.array([places[p] for p in self.parents[kept]])
        tips = {places[joint]: tip for joint, tip in self.tips.items() if joint in places}
        poses = self.rotations[:, kept], self.translations[:, kept]
        return Motion(names, parents, self.offsets[kept], tips, *poses, self.frame_time)

    def at_rest(self) -> "Motion":
        """One frame, with every rotation at zero."""
        return replace(
            self, rotations=np.tile([0.0, 0, 0, 1], (1, len(self.names), 1)), translations=self.offsets[None]
        )

    def rest_positions(self) -> np.ndarray:
        """[J, 3], with every rotation at zero."""
        return self.at_rest().world_from_joints()[0, :, :3, 3]

    def spread(self, count: int) -> "Motion":
        """At most this many of the frames, evenly chosen."""
        return self[np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int)]

    def at(self, frames: np.ndarray) -> "Motion":
        """The poses at `frames` [N], which may fall between frames and are clamped to the motion."""
        frames = np.clip(frames, 0, len(self) - 1)
        before = np.floor(frames).astype(int)
        return self[before].mixed(self[np.ceil(frames).astype(int)], frames - before)

    def mixed(self, other: "Motion", shares: np.ndarray) -> "Motion":
        """Each pose moved by its share [T] of the way to the other's."""
        share, first, second = shares[:, None, None], self.rotations, other.rotations
        second = np.where((first * second).sum(axis=2, keepdims=True) < 0, -second, second)
        translations = (1 - share) * self.translations + share * other.translations
        return replace(self, rotations=unit(first + share * (second - first)), translations=translations)

    def parent_from_joints(self) -> np.ndarray:
        """The rotations as matrices [T, J, 3, 3]."""
        return Rotation.from_quat(self.rotations.reshape(-1, 4).copy()).as_matrix().reshape(len(self), -1, 3, 3)

    def world_from_joints(self, frames: np.ndarray | None = None) -> np.ndarray:
        """[N, J, 4, 4], at every frame or `at` these."""
        motion = self if frames is None else self.at(frames)
        matrices = affine(motion.parent_from_joints(), motion.translations)
        for joint in np.flatnonzero(self.parents >= 0):
            matrices[:, joint] = matrices[:, self.parents[joint]] @ matrices[:, joint]
        return matrices

    def posed(self, turns: np.ndarray, places: np.ndarray) -> "Motion":
        """This skeleton with its joints turned so in the world [T, J, 3, 3].

        `places` are the first root's positions [T, 3], or every joint's [T, J, 3] where bones may change in length.
        """
        above = inverse(np.where((self.parents >= 0)[:, None, None], turns[:, self.parents], np.eye(3)))
        if places.ndim == 2:
            translations = np.tile(self.offsets, (len(turns), 1, 1))
            translations[:, 0] = places
        else:
            translations = rotate(above, places - np.where((self.parents >= 0)[:, None], places[:, self.parents], 0))
        return replace(self, rotations=to_quaternions(above @ turns), translations=translations)

    def moved(self, new_from_old: np.ndarray) -> "Motion":
        """Turned and shifted as a whole, by one rigid [4, 4] or by one for each frame."""
        roots = np.flatnonzero(self.parents < 0)
        placed = new_from_old[..., None, :, :] @ affine(
            self.of_joints(roots).parent_from_joints(), self.translations[:, roots]
        )
        rotations, translations = self.rotations.copy(), self.translations.copy()
        rotations[:, roots], translations[:, roots] = to_quaternions(placed[..., :3, :3]), placed[..., :3, 3]
        return replace(self, rotations=rotations, translations=translations)

    def in_axes(self, new_from_old: np.ndarray) -> "Motion":
        """The skeleton, its rest pose and its motion in other axes and units, by a scaled rotation [3, 3]."""
        matrix, turn = new_from_old.T, new_from_old.T / np.linalg.norm(new_from_old[0])
        rotations = np.concatenate([self.rotations[..., :3] @ turn, self.rotations[..., 3:]], axis=2)
        tips, translations = {joint: tip @ matrix for joint, tip in self.tips.items()}, self.translations @ matrix
        return replace(self, offsets=self.offsets @ matrix, tips=tips, rotations=rotations, translations=translations)

    def lineage(self, joint: int) -> list[int]:
        """The joint, its parent, and so on up to its root."""
        chain = [joint]
        while self.parents[chain[-1]] >= 0:
            chain.append(int(self.parents[chain[-1]]))
        return chain


def affine(rotations: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """[..., 3, 3] and [..., 3] to [..., 4, 4]."""
    matrices = np.tile(np.eye(4), (*np.broadcast_shapes(rotations.shape[:-2], shifts.shape[:-1]), 1, 1))
    matrices[..., :3, :3], matrices[..., :3, 3] = rotations, shifts
    return matrices


def still_skeleton(names: tuple[str, ...], parents: np.ndarray, joints: np.ndarray, frame_time: float) -> Motion:
    """One frame at rest, with the joints [J, 3] where they are, but for the first root at the origin."""
    offsets = joints - joints[np.maximum(parents, 0)]
    return Motion(names, parents, offsets, {}, np.empty(0), np.empty(0), frame_time).at_rest()


def joined(motions: list[Motion]) -> Motion:
    """Motions of one skeleton, one after another."""
    rotations = np.concatenate([motion.rotations for motion in motions])
    return replace(motions[0], rotations=rotations, translations=np.concatenate([m.translations for m in motions]))


def descent(parents: np.ndarray) -> np.ndarray:
    """[J, J] bool: whether the row's joint is the column's, or hangs from it."""
    hangs = np.eye(len(parents), dtype=bool)
    for joint in np.flatnonzero(parents >= 0):
        hangs[joint] |= hangs[parents[joint]]
    return hangs
