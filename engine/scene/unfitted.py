"""What stands in for the surface under the paper's method: the live points, spread to every pixel of the picture."""

import cv2
import numpy as np

from ..camera import transform
from ..geometry.image import nearest_set
from ..geometry.mesh import unit
from ..messages import View
from ..paper.capture import PaperCapture
from ..paper.rerender import Cloud
from .edits import graded


def paper_color(capture: PaperCapture, view: View) -> np.ndarray:
    """[H, W, 4] uint8, graded and cropped."""
    image = graded(capture.render(view.frame, view.camera), view.gain)
    if view.box_from_world is not None:
        rows, columns, depth, _, _ = _nearest_points(capture.cloud(view.frame), view, image)
        in_box = transform(view.box_from_world, view.camera.unproject(columns, rows, depth))
        outside = (np.abs(in_box) > 1).any(axis=1)
        image[rows[outside], columns[outside]] = 0
    return image


def paper_passes(capture: PaperCapture, view: View, image: np.ndarray, passes: np.ndarray) -> None:
    """Fill in [H, W, 5] wherever the picture shows. Confidence is how squarely a measured point faces the camera."""
    cloud = capture.cloud(view.frame)
    rows, columns, depth, normals, measured = _nearest_points(cloud, view, image)
    facing = -normals @ unit(view.camera.world_from_camera[:3, 2])
    normals = unit(normals * np.sign(facing)[:, None] @ np.linalg.inv(view.scene_from_world[:3, :3]))
    passes[rows, columns] = np.column_stack([depth, normals, facing.clip(0, 1) * measured])


def _nearest_points(cloud: Cloud, view: View, image: np.ndarray) -> tuple[np.ndarray, ...]:
    """The picture's rows and columns, each with its nearest point's depth and normal, and whether that is on it."""
    left, top, width, height = cv2.boundingRect(image[..., 3].copy())
    rows, columns = np.nonzero(image[top : top + height, left : left + width, 3])
    projected = view.camera.project(cloud.points)
    order = np.argsort(-projected[:, 2])
    x, y = (projected[order, :2] + 0.5 - [left, top]).clip(0, [max(width - 1, 0), max(height - 1, 0)]).astype(int).T
    inside = (x > 0) & (x < width - 1) & (y > 0) & (y < height - 1) & (projected[order, 2] > view.camera.near)
    if not inside.any():
        depth = np.full(len(rows), max(np.median(view.camera.project(cloud.keypoints)[:, 2]), view.camera.near))
        return rows + top, columns + left, depth, np.zeros((len(rows), 3)), np.zeros(len(rows))
    owner = np.full((height, width), -1)
    owner[y[inside], x[inside]] = order[inside]  # the last, which is the nearest, stays
    nearest, distance = (each[rows, columns] for each in nearest_set(owner >= 0))
    point = owner.ravel()[nearest]
    return rows + top, columns + left, projected[point, 2], cloud.normals[point], distance < 2
