"""Where a view's error comes from: the truth takes the place of one stage at a time, on simulated takes.

python benchmarks/error_split.py WORK HUMAN.glb MOTION.bvh [HUMAN.glb MOTION.bvh ...]

The fixed rule blends, since the trained blender expects the errors that are taken away here.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from truth import Truth

from vcap.engine.camera import Camera
from vcap.engine.camera_file import read_cameras
from vcap.engine.capture import Capture, prepare
from vcap.engine.choices import Choices
from vcap.engine.evaluation.case import flattened, subject_box, true_view
from vcap.engine.evaluation.metrics import psnr
from vcap.engine.fusion.surface import Shape, Surface
from vcap.engine.geometry.image import nearest_set, pick
from vcap.engine.geometry.raster import rasterize
from vcap.engine.rendering.view import render_view
from vcap.engine.synth import Settings, synthesize
from vcap.engine.synth.case import stage
from vcap.models.blender import blend_by_rule

SETTINGS = Settings(frames=16, fps=20, bank_frames=48, views=12, size=(960, 1024), field_of_view=54, fill=0.7)
TIES = 8  # bank frames that tie the fused surface to the true one

Draw = Callable[[int, Camera, np.ndarray], np.ndarray]  # from a frame, a camera and its true view


def split(human: Path, motion: Path, case: Path, settings: Settings) -> dict[str, float]:
    """Mean PSNR, by what the truth stands in for."""
    if not case.exists():
        synthesize(human, motion, case, settings)
    take, bank, staged, work = case / "take", case / "bank", stage(human, motion, settings), case / "cache"
    capture, turn = prepare(take, bank, work), prepare(bank, bank, work)
    masks = {name: Choices(mattes=case / "truth" / f"{name}_mask") for name in ("take", "bank")}
    masked = prepare(take, bank, work, choices=masks["take"], bank_choices=masks["bank"])
    frames = range(0, settings.bank_frames, settings.bank_frames // TIES)
    truth = Truth(staged, {frame: turn.performer.surface.shape(turn.state(frame)) for frame in frames})

    @cache
    def exact(frame: int) -> Shape:
        return truth.snapped(staged.take[frame], truth.carried(staged.take[frame]))

    def recoloured(frame: int, camera: Camera, true: np.ndarray) -> np.ndarray:
        shapes, faces = (capture.live(frame).shape, exact(frame)), capture.performer.surface.faces
        return _recoloured(capture.render(frame, camera, blend_by_rule), *shapes, faces, camera, true)

    draws: dict[str, Draw] = {
        "nothing": lambda frame, camera, _: capture.render(frame, camera, blend_by_rule),
        "matte": lambda frame, camera, _: masked.render(frame, camera, blend_by_rule),
        "pose": _shaped(capture, lambda frame: truth.carried(staged.take[frame])),
        "surface": _shaped(capture, lambda frame: truth.snapped(staged.take[frame], capture.live(frame).shape)),
        "colour": recoloured,
        "pose and surface": _shaped(capture, exact),
    }
    scores = []
    for view in sorted(read_cameras(case / "cameras.json"), key=lambda view: view.frame):
        true = true_view(case, view)
        drawn, box = [draw(view.frame, view.in_world(capture.take), true) for draw in draws.values()], subject_box(true)
        scores.append([psnr(flattened(image[box]), flattened(true[box])) for image in drawn])
    return dict(zip(draws, np.mean(scores, axis=0).tolist(), strict=True))


def _shaped(capture: Capture, shape: Callable[[int], Shape]) -> Draw:
    def draw(frame: int, camera: Camera, _: np.ndarray) -> np.ndarray:
        with patch.object(Surface, "shape", return_value=shape(frame)):
            live = capture.live_in(capture.state(frame), capture.footage.observe(frame))
        return render_view(capture.performer, live, camera, blend_by_rule)

    return draw


def _recoloured(
    image: np.ndarray, ours: Shape, exact: Shape, faces: np.ndarray, camera: Camera, true: np.ndarray
) -> np.ndarray:
    """Each pixel takes the colour that the true view has for the point of the performer that it shows."""
    raster, front = rasterize(ours.vertices, faces, camera), rasterize(exact.vertices, faces, camera).depth
    places = camera.project(raster.interpolate(exact.vertices, faces))
    flat = places.reshape(-1, 3)
    shown = (raster.face >= 0) & (np.abs(pick(front, flat) - flat[:, 2]) < 0.015).reshape(front.shape)
    padded = true.reshape(-1, 4)[nearest_set(true[..., 3] > 127)[0]]
    image[shown, :3] = cv2.remap(padded, places[..., :2].copy(), None, cv2.INTER_CUBIC)[shown, :3]
    return image


def main(work: Path, *files: Path) -> None:
    rows = []
    for seed, (human, motion) in enumerate(zip(files[::2], files[1::2], strict=True)):
        rows.append(split(human, motion, work / f"{human.stem}-{motion.stem}-{seed}", replace(SETTINGS, seed=seed)))
        print(human.stem, motion.stem, *(f"{name} {score:.2f}" for name, score in rows[-1].items()), sep="  ")
    for name in list(rows[0])[1:]:
        gain = np.mean([row[name] - row["nothing"] for row in rows])
        print(f"{name}: {gain:+.2f} dB, {1 - 10 ** (-gain / 10):.0%} of the squared error")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
