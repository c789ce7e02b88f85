"""`vcap evaluate`: how near each stage of the renderer comes to a case's true views."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from ...models.blender import BANK, CLOUD, CLOUD_COVER, blend_by_rule
from ..camera_file import read_cameras
from ..capture import prepare
from ..errors import VCapError
from ..progress import Progress, silent, steps
from ..rendering.view import Blend, load_blender
from ..training.losses import Perceptual
from .case import flattened, subject_box, true_view
from .metrics import l1, ms_ssim, psnr

SHEET_VIEWS, SHEET_ROW = 8, 360  # columns, and a row's height in pixels


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, dict[str, float]]  # by stage and then measure, averaged over the views
    sheet: np.ndarray  # [H, W, 4] uint8: a row for each stage, and the truth last


def evaluate(case: Path, vgg: Path | None, cache: Path | None = None, progress: Progress = silent) -> Evaluation:
    """`vgg` is VGG16's weights; without them there is no perceptual distance."""
    views = sorted(read_cameras(case / "cameras.json"), key=lambda view: view.frame)
    views = [view for view in views if true_view(case, view)[..., 3].any()]
    if not views:
        raise VCapError(f"No true view in {case} shows the performer. Check the files in its truth folder.")
    capture, stages = prepare(case / "take", case / "bank", cache, progress), _stages()
    perceptual = Perceptual(vgg) if vgg else None
    rows: dict[str, list[dict[str, float]]] = {name: [] for name in stages}
    columns = []
    for index, view in enumerate(steps(views, "Scoring", progress)):
        true = true_view(case, view)
        box = subject_box(true)
        drawn = [capture.render(view.frame, view.in_world(capture.take), blend) for blend in stages.values()]
        pictures = [flattened(image[box]) for image in (*drawn, true)]
        for name, picture in zip(stages, pictures, strict=False):
            rows[name].append(_measure(picture, pictures[-1], perceptual))
        if index % -(-len(views) // SHEET_VIEWS) == 0:
            size = max(pictures[0].shape[1] * SHEET_ROW // len(pictures[0]), 1), SHEET_ROW * len(pictures)
            columns.append(cv2.resize(np.vstack(pictures), size, interpolation=cv2.INTER_AREA))
    scores = {name: {key: float(np.mean([row[key] for row in each])) for key in each[0]} for name, each in rows.items()}
    return Evaluation(scores, cv2.cvtColor(cv2.convertScaleAbs(np.hstack(columns), alpha=255), cv2.COLOR_RGB2RGBA))


def _stages() -> dict[str, Blend]:
    return {
        "points": lambda layers: torch.cat([layers[:, CLOUD], layers[:, CLOUD_COVER, None]], dim=1),
        "warp": lambda layers: torch.cat([layers[:, BANK], blend_by_rule(layers)[:, 3:]], dim=1),
        "rule": blend_by_rule,
        "output": load_blender(),
    }


def _measure(drawn: np.ndarray, true: np.ndarray, perceptual: Perceptual | None) -> dict[str, float]:
    scores = {"psnr": psnr(drawn, true), "ms_ssim": ms_ssim(drawn, true), "l1": l1(drawn, true)}
    if perceptual:
        with torch.inference_mode():
            scores["vgg"] = float(
                perceptual(*(torch.from_numpy(each).permute(2, 0, 1)[None] for each in (drawn, true)))
            )
    return scores
