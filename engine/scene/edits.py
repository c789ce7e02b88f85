"""What an artist changes in a frame: the pose, the crop and the colour."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ..body.rig import Rig
from ..body.skeleton import PARENTS, Pose
from ..camera import transform
from ..capture import Capture
from ..errors import VCapError
from ..geometry.raster import rasterize
from ..messages import View
from ..rendering.live import Live

MOVED = 0.01  # metres by which a correction must move a part to overrule the matte


def edited_live(capture: Capture, view: View) -> Live:
    live = capture.live(view.frame) if view.correction is None else _reposed(capture, view.frame, view.correction)
    return live if view.box_from_world is None else _cropped(live, view.box_from_world)


def _reposed(capture: Capture, frame: int, correction: np.ndarray) -> Live:
    """The renderer trims what lies outside the frame's matte, so the matte's edge is widened over what was moved."""
    surface, tracked, seen = capture.performer.surface, capture.state(frame), capture.footage.observe(frame)
    state = replace(tracked, pose=corrected(surface.rig, tracked.pose, correction))
    if seen:
        posed = surface.shape(state).vertices
        moved = np.linalg.norm(posed - surface.shape(tracked).vertices, axis=1) > MOVED
        covered = rasterize(posed, surface.faces[moved[surface.faces[:, 0]]], seen.camera).face >= 0
        covered = cv2.dilate(covered.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
        seen = replace(seen, outside=np.where(covered, np.minimum(seen.outside, 0), seen.outside))
    return capture.live_in(state, seen)


def corrected(rig: Rig, pose: Pose, correction: np.ndarray) -> Pose:
    """The pose after each bone has moved about its joint by `correction` [J, 4, 4]. Only the hips can shift."""
    if len(correction) != len(PARENTS):
        raise VCapError("The performer's armature is from another version of VCap. Press Update in the VCap tab.")
    bones, bone_from_rest = rig.skeleton.articulate(pose)[0][:, :3, :3], rig.bone_from_rest[:, :3, :3]
    moved = bones @ bone_from_rest @ correction[:, :3, :3] @ bone_from_rest.transpose(0, 2, 1)
    local, axes = Rotation.from_matrix(bones[PARENTS[1:]].transpose(0, 2, 1) @ moved[1:]), rig.skeleton.axes[1:]
    turns = local.as_quat(canonical=True)
    twist = 2 * np.arctan2((turns[:, :3] * axes[:, 2]).sum(axis=1), turns[:, 3])
    swing = (local * Rotation.from_rotvec(-twist[:, None] * axes[:, 2])).as_rotvec()
    angles = np.column_stack([np.einsum("jai,ji->ja", axes[:, :2], swing), twist])
    return Pose(pose.position + bones[0] @ bone_from_rest[0] @ correction[0, :3, 3], moved[0], angles.ravel())


def _cropped(live: Live, box_from_world: np.ndarray) -> Live:
    def inside(points: np.ndarray) -> np.ndarray:
        return (np.abs(transform(box_from_world, points)) <= 1).all(axis=1)

    faces = live.faces * inside(live.shape.vertices)[live.faces].all(axis=1, keepdims=True)
    filmed = replace(live.filmed, points=live.filmed.points[inside(live.filmed.points)]) if live.filmed else None
    return replace(live, faces=faces, filmed=filmed, cut=True)


def graded(image: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """RGBA [H, W, 4] uint8 with its linear colour multiplied by `gain` [3]."""
    if np.allclose(gain, 1, atol=1e-4):  # too little to change any level
        return image
    levels = np.arange(256, dtype=np.uint8)
    return cv2.LUT(image, np.column_stack([to_srgb(to_linear(levels)[:, None] * gain), levels])[None])


def to_linear(levels: np.ndarray) -> np.ndarray:
    """sRGB uint8 to float32."""
    encoded = np.arange(256, dtype=np.float32) / 255
    return np.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)[levels]


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return np.rint(255 * np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)).astype(
        np.uint8
    )
