"""How near each stage of a renderer comes to true views."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from ...models.blender import BANK, CLOUD, CLOUD_COVER, blend_by_rule
from ..camera import Camera
from ..camera_file import NamedView, read_cameras
from ..capture import prepare
from ..errors import VCapError
from ..paper.capture import prepare_paper
from ..progress import Progress, silent, steps
from ..recordings import open_recording
from ..rendering.view import Blend
from ..training.losses import Perceptual
from .case import flattened, subject_box, true_view
from .metrics import l1, ms_ssim, psnr

SHEET_VIEWS, SHEET_ROW = 8, 360  # columns, and a row's height in pixels
SURFACE_STAGES: dict[str, Blend | None] = {
    "points": lambda layers: torch.cat([layers[:, CLOUD], layers[:, CLOUD_COVER, None]], dim=1),
    "warp": lambda layers: torch.cat([layers[:, BANK], blend_by_rule(layers)[:, 3:]], dim=1),
    "rule": blend_by_rule,
    "output": None,
}

Draw = Callable[[int, Camera], dict[str, np.ndarray]]  # a view's RGBA, by stage


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, dict[str, float]]  # by stage and then measure, averaged over the views
    sheet: np.ndarray  # [H, W, 4] uint8: a row for each stage, and the truth last


def evaluate(
    cases: Sequence[Path],
    vgg: Path | None,
    cache: Path | None = None,
    progress: Progress = silent,
    method: str = "surface",
    weights: Path | None = None,
    every: int = 1,
) -> Evaluation:
    """`vgg` is VGG16's weights; without them there is no perceptual distance. `method` may also be "both"."""

    def drawing(case: Path) -> Draw:
        sources = case / "take", case / "bank", cache, progress
        if method == "paper":
            return prepare_paper(*sources, weights=weights).stages
        capture = prepare(*sources, weights=weights)
        if method == "surface":
            return lambda frame, eye: {name: capture.render(frame, eye, each) for name, each in SURFACE_STAGES.items()}
        paper = prepare_paper(*sources)
        return lambda *view: paper.stages(*view) | {"surface": capture.render(*view)}

    return score(cases, drawing, Perceptual(vgg) if vgg else None, every, progress)


def score(
    cases: Sequence[Path],
    drawing: Callable[[Path], Draw],
    perceptual: Perceptual | None = None,
    every: int = 1,
    progress: Progress = silent,
) -> Evaluation:
    """Of what `drawing` gives for each case, on one in `every` of its views."""
    chosen = [(case, _shown_views(case)[::every]) for case in cases]
    sheet_step, columns = -(-sum(len(views) for _, views in chosen) // SHEET_VIEWS), []
    rows: dict[str, list[dict[str, float]]] = defaultdict(list)
    for case, views in chosen:
        draw, take = drawing(case), open_recording(case / "take")
        for view in steps(views, "Scoring", progress):
            drawn, true = draw(view.frame, view.in_world(take)), true_view(case, view)
            pictures = [flattened(image[subject_box(true)]) for image in (*drawn.values(), true)]
            if len(rows[next(iter(drawn))]) % sheet_step == 0:
                size = max(pictures[0].shape[1] * SHEET_ROW // len(pictures[0]), 1), SHEET_ROW * len(pictures)
                columns.append(cv2.resize(np.vstack(pictures), size, interpolation=cv2.INTER_AREA))
            for name, picture in zip(drawn, pictures, strict=False):
                rows[name].append(_measure(picture, pictures[-1], perceptual))
    scores = {name: {key: float(np.mean([row[key] for row in each])) for key in each[0]} for name, each in rows.items()}
    return Evaluation(scores, cv2.cvtColor(cv2.convertScaleAbs(np.hstack(columns), alpha=255), cv2.COLOR_RGB2RGBA))


def _shown_views(case: Path) -> list[NamedView]:
    views = sorted(read_cameras(case / "cameras.json"), key=lambda view: view.frame)
    if shown := [view for view in views if true_view(case, view)[..., 3].any()]:
        return shown
    raise VCapError(f"No true view in {case} shows the performer. Check the files in its truth folder.")


def _measure(drawn: np.ndarray, true: np.ndarray, perceptual: Perceptual | None) -> dict[str, float]:
    scores = {"psnr": psnr(drawn, true), "ms_ssim": ms_ssim(drawn, true), "l1": l1(drawn, true)}
    if perceptual:
        with torch.inference_mode():
            scores["vgg"] = float(
                perceptual(*(torch.from_numpy(each).permute(2, 0, 1)[None] for each in (drawn, true)))
            )
    return scores
