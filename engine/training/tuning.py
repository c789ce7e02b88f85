"""Examples from a bank alone. The performer turned, so one frame is nearly a true view of another from elsewhere.

What the pose and the light changed between the two is taken out through the tracked surface.
"""

from dataclasses import replace

import cv2
import numpy as np
import torch

from ...models.blender import EDGE, SENSOR_FACING
from ..capture import Capture
from ..geometry.image import nearest_set
from ..geometry.raster import rasterize
from ..preparation import bank_views
from ..rendering.layers import draw_layers
from ..rendering.view import frame_performer
from .examples import matted_frame
from .shards import quantize

VIEWS = 48
HIDDEN_BY = 0.03  # metres behind what the true frame shows, at which a point's colour is not in it


def bank_examples(capture: Capture, rng: np.random.Generator) -> list[np.ndarray]:
    """Quantized pairs, for a capture whose take is its bank. The truths are frames that were not fused, if any."""
    found = capture.footage.detections.found
    spare = sorted(set(found) - set(bank_views(capture.footage))) or found
    views = (turned_view(capture, int(rng.choice(found)), true) for true in np.resize(rng.permutation(spare), VIEWS))
    return [quantize(np.stack([view, view])) for view in views if view is not None]


def turned_view(capture: Capture, frame: int, true_frame: int) -> np.ndarray | None:
    """The layers of `frame`, from where the sensor stood to the performer in `true_frame`, then the true RGBA."""
    hips, true_hips = (
        capture.performer.surface.rig.skeleton.articulate(capture.state(each).pose)[0][0]
        for each in (frame, true_frame)
    )
    live, true_live, sensor = capture.live(frame), capture.live(true_frame), capture.take.camera(true_frame)
    camera = replace(sensor, world_from_camera=hips @ np.linalg.inv(true_hips) @ sensor.world_from_camera)
    framing = frame_performer(live, camera)
    if framing is None:
        return None
    raster = rasterize(live.shape.vertices, live.faces, framing.camera)
    projected, true_projected = camera.project(live.shape.vertices), sensor.project(true_live.shape.vertices)
    values = np.hstack([true_projected - projected, live.gains / true_live.gains.clip(0.05)])
    carried = raster.interpolate(values, live.faces).reshape(-1, 6)[nearest_set(raster.face >= 0)[0]]

    rows, columns = np.mgrid[: raster.face.shape[0], : raster.face.shape[1]].astype(np.float32)
    places = camera.project(framing.camera.unproject(columns, rows, np.ones_like(rows)))[..., :2] + carried[..., :2]
    x, y = places.transpose(2, 0, 1).copy()
    true = cv2.remap(matted_frame(capture.footage, true_frame), x, y, cv2.INTER_LINEAR) / np.float32(255)
    true[..., :3] *= carried[..., 3:]
    layers = draw_layers(capture.performer, live, framing.camera, framing.pixel)
    front = cv2.remap(rasterize(true_live.shape.vertices, true_live.faces, sensor).depth, x, y, cv2.INTER_NEAREST)
    shown = (front > 0) & (raster.depth + carried[..., 2] < front + HIDDEN_BY)
    # The live frame and the outline are more exact than this truth, so there the network keeps its own answer.
    with torch.inference_mode():
        kept = capture.blender(torch.from_numpy(layers).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
    unseen = (-4 * layers[..., SENSOR_FACING]).clip(0, 1)
    share = shown * unseen * (4 * layers[..., EDGE] - 1).clip(0, 1) * (true[..., 3] > 0.99)
    kept[..., :3] += share[..., None] * (true[..., :3] - kept[..., :3])
    return np.dstack([layers, kept.clip(0, 1)])[: framing.size[1], : framing.size[0]]
