"""The calibration images, and the similarities that move their parts to a target pose (section 3.3)."""

from dataclasses import dataclass, fields

import cv2
import numpy as np
import torch

from ...models.paper import PARTS, Inputs
from ..preparation import Footage
from .pose import completed
from .rerender import PIXEL_RANGE, Rerendering
from .selector import Posture, as_complex, fit_similarity, posture

# How much larger or smaller than life a part may be drawn. A limb that points at the camera would else vanish or
# fill the picture.
MOST_SCALED = 1.3
SPARE = 1.06  # the square in which parts are found, over the performer's longer side


@dataclass(frozen=True)
class Calibration:
    image: np.ndarray  # [h, w, 4] uint8: the performer's box, with the matte as alpha
    posture: Posture  # in that box


def bank_posture(bank: Footage, frame: int) -> Posture:
    """In the whole frame, which is not read."""
    found, sensor = bank.detections[frame], bank.recording.camera(frame)
    pixel = float(np.median(sensor.project(found.keypoints.points)[:, 2]) / sensor.K[0, 0])
    return posture(completed(found.keypoints, sensor.position), sensor, pixel, found.floor.up)


def calibration_of(bank: Footage, frame: int) -> Calibration:
    matte, pose = bank.detections[frame].matte, bank_posture(bank, frame)
    (left, top), (height, width) = matte.corner, matte.mask.shape
    color = bank.recording.frame(frame).color[top : top + height, left : left + width]
    image, scale = np.dstack([color, matte.mask * np.uint8(255)]), min(float(pose.pixel) / PIXEL_RANGE[0], 1)
    reduced = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return Calibration(reduced, pose.moved(matte.corner, scale))


def part_transforms(source: Posture, target: Posture) -> np.ndarray:
    """[10, 2, 3]: for each part, the similarity from the target's pixels to the source's."""
    life, transforms = float(source.pixel / target.pixel), []
    for group in map(list, PARTS.values()):
        theirs, ours = as_complex(source.pixels[group]), as_complex(target.pixels[group])
        fitted = complex(fit_similarity(theirs, ours)[0][0])
        turn = np.exp(-1j * np.angle(fitted)) / np.clip(abs(fitted), life / MOST_SCALED, life * MOST_SCALED)
        shift = theirs.mean() - turn * ours.mean()
        transforms.append([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return np.array(transforms)


def moved(image: np.ndarray, source_from_target: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """By one of `part_transforms`, into an image of `size` (width, height)."""
    return cv2.warpAffine(image, source_from_target, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def network_inputs(view: Rerendering, calibration: Calibration, mask_size: int) -> Inputs:
    """A batch of one."""
    transforms, size = part_transforms(calibration.posture, view.posture), view.image.shape[1::-1]
    textures = np.stack([moved(calibration.image, transform, size) for transform in transforms])

    scale = mask_size / (SPARE * max(calibration.image.shape[:2]))
    small = cv2.resize(calibration.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    spare = mask_size - np.array(small.shape[:2])
    square = np.pad(small, [*zip(spare // 2, spare - spare // 2), (0, 0)])
    # The full-sized matte trims each moved part, so this one takes in every pixel that the performer touches.
    square[..., 3] = cv2.dilate(square[..., 3], np.ones((3, 3), np.uint8))
    corner = -(spare[::-1] // 2) / scale
    in_square = calibration.posture.moved(corner, scale)
    transforms *= scale
    transforms[:, :, 2] += (0.5 - corner) * scale - 0.5

    def one(values: np.ndarray | float) -> torch.Tensor:
        return torch.tensor(np.array(values)[None], dtype=torch.float32)

    return Inputs(
        cloud=planes(view.image[..., :4]),
        normals=planes(view.image[..., 4:]),
        confidence=one(view.confidence),
        keypoints=one(view.posture.pixels),
        calibration=planes(square),
        calibration_keypoints=one(in_square.pixels),
        calibration_pixel=one(in_square.pixel),
        calibration_from_target=one(transforms),
        textures=planes(textures),
    )


def planes(image: np.ndarray) -> torch.Tensor:
    """uint8 [..., H, W, C] to a batch of one, [1, ..., C, H, W], from 0 to 1."""
    return torch.from_numpy(np.ascontiguousarray(np.moveaxis(image, -1, -3)))[None].float().div_(255)


def batched(views: list[Inputs], device: torch.device) -> Inputs:
    return Inputs(*(torch.cat([getattr(view, each.name) for view in views]).to(device) for each in fields(Inputs)))
