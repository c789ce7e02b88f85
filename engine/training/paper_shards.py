"""Training data for the paper's method: each case's calibration images, and its re-rendered views with their truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from torch import Tensor

from ...models.paper import PARTS, Inputs
from ..camera import Camera
from ..camera_file import read_cameras
from ..evaluation.case import true_view
from ..paper.calibration import Calibration, batched, calibration_of, network_inputs, planes
from ..paper.rerender import Rerendering, cloud_of, cropped, frame_cloud, rerender, window
from ..paper.selector import Posture, select, stacked
from ..parallel import shared_results
from ..preparation import Footage
from .config import Config
from .examples import sensor_view

SENSOR_VIEWS = 0.25, 0.75  # shares of the take at which the sensor's own picture is a true view
SMALLEST_CROP = 0.85  # of the network's input size; the crop is then resized to that
ANYWHERE = 0.25  # the share of crops that are placed with no regard to the performer
POSTURE = "pixels", "pixel", "facing"


def write_paper_shard(path: Path, case: Path, take: Footage, bank: Footage) -> None:
    """Writes nothing if no true view shows a frame in which the performer was found."""

    def true_views() -> Iterator[tuple[int, Camera, np.ndarray]]:
        for view in sorted(read_cameras(case / "cameras.json"), key=lambda view: view.frame):
            yield view.frame, view.in_world(take.recording), true_view(case, view)
        for frame, image in (sensor_view(case, take, share) for share in SENSOR_VIEWS):
            yield frame, take.recording.camera(frame), image

    clouds = shared_results(lambda frame: cloud_of(seen) if (seen := take.observe(frame)) else None)
    tensors, views = dict[str, np.ndarray](), list[Rerendering]()
    for frame, camera, true in true_views():
        if (cloud := clouds(frame)) and (framing := frame_cloud(cloud, camera)):
            true = _resized(true[framing.box], framing.size)
            if true[..., 3].any():
                view = rerender(cloud, framing.camera, framing.pixel)
                tensors |= {f"view/{len(views)}": view.image, f"truth/{len(views)}": true}
                views.append(view)
    calibrations = [calibration_of(bank, frame) for frame in bank.detections.found]
    tensors |= {f"bank/{index}": each.image for index, each in enumerate(calibrations)}
    if views:
        for kind, members in ("view", views), ("bank", calibrations):
            postures = stacked([member.posture for member in members])
            tensors |= {f"{kind}/{name}": getattr(postures, name) for name in POSTURE}
        save_file(tensors | {"view/confidence": np.array([view.confidence for view in views], np.float32)}, path)


def _resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Straight RGBA, so that what lies under clear pixels does not show."""
    values = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGBA2mRGBA), size, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(values, cv2.COLOR_mRGBA2RGBA)


@dataclass(frozen=True)
class _Example:
    view: Rerendering
    true: np.ndarray  # [H, W, 4] uint8
    bank: list[np.ndarray]
    bank_postures: Posture


def _place(view: Rerendering, rng: np.random.Generator) -> np.ndarray:
    """A pixel for a crop to hold. If the truth had a say, the networks would learn that empty crops hide someone."""
    if rng.random() < ANYWHERE:
        return rng.uniform(0, view.image.shape[1::-1])
    groups = [*PARTS.values(), PARTS["head"], PARTS["body"], PARTS["body"]]
    corners = view.posture.pixels[list(groups[rng.integers(len(groups))])]
    return rng.dirichlet(np.ones(len(corners))) @ corners


class PaperCrops:
    """Random crops, mostly of the performer. The shards are mapped, not loaded."""

    def __init__(self, shards: list[Path], config: Config, device: torch.device) -> None:
        self._examples, self._config, self._device = [], config, device
        for file in (safe_open(shard, "pt") for shard in shards):
            arrays = {name: file.get_tensor(name).numpy() for name in file.keys()}  # noqa: SIM118 (not a dict)
            views, postures = (Posture(*(arrays[f"{kind}/{name}"] for name in POSTURE)) for kind in ("view", "bank"))
            bank = [arrays[f"bank/{index}"] for index in range(len(postures.pixel))]
            for index, confidence in enumerate(arrays["view/confidence"]):
                view, true = Rerendering(arrays[f"view/{index}"], confidence, views[index]), arrays[f"truth/{index}"]
                self._examples.append(_Example(view, true, bank, postures))

    def batch(self, count: int, size: int, rng: np.random.Generator) -> tuple[Inputs, Tensor]:
        """What the networks take, and the true RGBA [count, 4, size, size]."""
        inputs, truths = zip(*(self._crop(size, rng) for _ in range(count)), strict=True)
        return batched(list(inputs), self._device), torch.cat(truths).to(self._device)

    def _crop(self, size: int, rng: np.random.Generator) -> tuple[Inputs, Tensor]:
        example, config = self._examples[rng.integers(len(self._examples))], self._config
        pool = rng.permutation(len(example.bank))[: config.calibration_frames]
        chosen = pool[select(example.bank_postures[pool], example.view.posture)]
        scale = 1 / rng.uniform(SMALLEST_CROP, 1)
        corner = _place(example.view, rng) - rng.uniform(0.1, 0.9, 2) * size / scale
        spare = np.array(example.true.shape[1::-1]) - size / scale
        corner = corner.clip(np.minimum(spare, 0), np.maximum(spare, 0))
        view = cropped(example.view, corner, scale, (size, size))
        true = window(cv2.cvtColor(example.true, cv2.COLOR_RGBA2mRGBA), corner, scale, (size, size))
        true = cv2.cvtColor(true, cv2.COLOR_mRGBA2RGBA)
        calibration = Calibration(example.bank[chosen], example.bank_postures[chosen])
        inputs, true_planes = network_inputs(view, calibration, config.design.mask_size), planes(true)
        if config.shuffle_colors and rng.random() < 0.5:
            order = rng.permutation(3).tolist()
            for image in (inputs.cloud, inputs.calibration, inputs.textures, true_planes):
                image[..., :3, :, :] = image[..., order, :, :]
        return inputs, true_planes
