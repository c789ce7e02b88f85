"""A take made ready for the paper's renderer, which needs only mattes and keypoints."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ...models.paper import PARTS, Generator, Inputs
from ..camera import Camera
from ..capture import find_performer, footage_notes
from ..choices import AUTOMATIC, Choices
from ..errors import VCapError
from ..parallel import in_order, shared_results
from ..preparation import Footage
from ..progress import Progress, silent
from ..recordings import Source
from ..rendering.device import infer
from ..rendering.view import paste
from ..weights import load_generator, weights_digest
from .calibration import bank_posture, calibration_of, network_inputs
from .rerender import Cloud, cloud_of, frame_cloud, rerender
from .selector import select, stacked

STAGES = "cloud", "calibration", "warp", "output"
HAZE = 0.03  # of alpha, cut from each end: a sigmoid never reaches 0 or 1, and would veil the whole box
BODY = list(PARTS).index("body")
UNSEEN = 0.7  # the cosine to the nearest calibration image's torso below which a side is missing
SIDES = {"front": (0, 0, -1), "left side": (-1, 0, 0), "back": (0, 0, 1), "right side": (1, 0, 0)}  # that torso's way


class _Pictures(torch.nn.Module):
    """From the fields of one view's `Inputs` to its warp and its output, [2, 4, H, W]."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        output, warp = self.generator(Inputs(*inputs))
        output[:, 3] = (output[:, 3] - HAZE) / (1 - 2 * HAZE)
        return torch.cat([warp.image if warp else 0 * output, output])


class PaperCapture:
    """Frames count from 0. Positions and cameras are in the take's world."""

    def __init__(
        self, footage: Footage, bank: Footage | None, weights: Path | None = None, skipped: Sequence[int] = ()
    ) -> None:
        """With no bank, the take is its own. The bank's `skipped` frames are never selected."""
        self.take, self.footage, self.bank = footage.recording, footage, bank
        self.stage_from_world = footage.placement.stage_from_world
        self._network, source = _Pictures(load_generator(weights)), bank or footage
        self.key = f"{footage.key} {source.key} {sorted(skipped)} {weights_digest('paper', weights)}"
        frames = [frame for frame in source.detections.found if frame not in skipped]
        if not frames:
            raise VCapError(f"Every view of the bank {source.recording.path} is switched off. Switch some on.")
        self._postures = stacked(list(in_order(lambda frame: bank_posture(source, frame), frames)))
        self._calibration = shared_results(lambda index: calibration_of(source, frames[index]))
        self._cloud = shared_results(self._measure)
        self.notes = footage_notes(footage, bank) + self._unseen_note()

    def cloud(self, frame: int) -> Cloud:
        """A frame in which the performer was not found takes the nearest in which they were."""
        if not 0 <= frame < len(self.take):
            raise VCapError(f"The take has no frame {frame}. Choose one from 0 to {len(self.take) - 1}.")
        found = self.footage.detections.found
        return self._cloud(found[np.abs(np.subtract(found, frame)).argmin()])

    def points(self, frame: int) -> np.ndarray:
        """[N, 3], that mark out where the performer is."""
        cloud = self.cloud(frame)
        return np.vstack([cloud.points, cloud.keypoints], dtype=np.float32)

    def render(self, frame: int, camera: Camera) -> np.ndarray:
        """[H, W, 4] uint8: sRGB with straight alpha. Consecutive views of one frame share that frame's work."""
        return self.stages(frame, camera, ["output"])["output"]

    def stages(self, frame: int, camera: Camera, wanted: Sequence[str] = STAGES) -> dict[str, np.ndarray]:
        """What each stage makes of a view, like `render`. The calibration image is moved whole, as its body is."""
        if np.linalg.det(camera.world_from_camera) < 0:  # keypoints seen in a mirror would face the other way
            mirrored = self.stages(frame, _mirrored(camera), wanted)
            return {name: image[:, ::-1].copy() for name, image in mirrored.items()}
        cloud, design = self.cloud(frame), self._network.generator.design
        images = {name: np.zeros((camera.height, camera.width, 4), np.uint8) for name in wanted}
        if framing := frame_cloud(cloud, camera):
            view = rerender(cloud, framing.camera, framing.pixel)
            inputs = network_inputs(view, self._calibration(select(self._postures, view.posture)), design.mask_size)
            warp, output = infer(self._network, *vars(inputs).values())
            drawn = dict(zip(STAGES, (inputs.cloud[0], inputs.textures[0, BODY], warp, output), strict=True))
            for name, image in images.items():
                paste(drawn[name], framing, image)
        return images

    def _measure(self, frame: int) -> Cloud:
        seen = self.footage.observe(frame)
        assert seen
        return cloud_of(seen)

    def _unseen_note(self) -> list[str]:
        unseen = [name for name, way in SIDES.items() if (self._postures.facing[:, 1] @ way).max() < UNSEEN]
        source, again = ("bank", "Film the bank again") if self.bank else ("take, which is its own bank,", "Add a bank")
        note = f"The {source} never shows the performer's {' or '.join(unseen)}. {again}: one full turn on the spot."
        return [note] if unseen else []


def _mirrored(camera: Camera) -> Camera:
    """The camera whose picture is this one's, from right to left."""
    flip, image_flip = np.diag([-1.0, 1, 1, 1]), np.array([[-1, 0, camera.width - 1], [0, 1, 0], [0, 0, 1]])
    return replace(camera, K=image_flip @ camera.K @ flip[:3, :3], world_from_camera=camera.world_from_camera @ flip)


def prepare_paper(
    take: Path | Source,
    bank: Path | Source | None = None,
    cache: Path | None = None,
    progress: Progress = silent,
    choices: Choices = AUTOMATIC,
    bank_choices: Choices = AUTOMATIC,
    weights: Path | None = None,
) -> PaperCapture:
    """Find the performer, or read that from the cache. The default method shares those entries."""
    load_generator(weights)  # a wrong file is refused before the slow work
    footage, source = find_performer(take, bank, cache, progress, choices, bank_choices)
    return PaperCapture(footage, source, weights, bank_choices.skipped)
