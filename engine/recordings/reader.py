"""What the readers of all formats share."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..camera import Camera
from ..errors import VCapError
from ..source import DEFAULT_FPS, Source
from .limits import check_frames
from .listing import IMAGE_SUFFIXES
from .recording import Frame, Recording

LENS_REMEDY = "Give the lens with --lens or --fov, or in the import dialog."
LARGEST = 1e12  # no time, position or lens is this large, and products of such numbers stay finite


class Reader(Recording):
    """A format calls `_set_times`, then `_set_lens`, then `_set_poses` if the sensor may move."""

    def __init__(self, source: Source, path: Path) -> None:
        self.path, self.source = path, replace(source, path=path)
        self.notes: list[str] = []
        self._files = [path]

    @abstractmethod
    def _images(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A frame's colour and depth, as `Frame` holds them."""

    def camera(self, index: int) -> Camera:
        return Camera(*self._size, self._K[index].copy(), self._world_from_camera[index].copy())

    def frame(self, index: int) -> Frame:
        return Frame(*self._images(index), self.camera(index))

    def frame_folders(self) -> set[Path]:
        return {
            path.resolve() for path in {path.parent for path in self._files if path.suffix.lower() in IMAGE_SUFFIXES}
        }

    def files(self) -> list[Path]:
        return self._files

    def _set_times(self, times: np.ndarray, fps: float | None = None) -> None:
        """Seconds on any clock. With no `fps`, it is measured from them."""
        if not len(times):
            raise VCapError(
                " ".join([f"{self.path} holds no frame with both colour and depth.", *self.notes, "Record it again."])
            )
        check_frames(self.path, len(times))
        self._check_numbers("times", times)
        steps = np.diff(times)
        if (stalls := np.flatnonzero(steps < 1e-6)).size:
            raise VCapError(
                f"{self.path}: the time of frame {stalls[0] + 1} is not after that of frame {stalls[0]}. "
                "Export the recording again."
            )
        if fps is None and len(steps):
            usual = np.sort(steps)[(len(steps) - 1) // 2]
            fps = float(f"{1 / steps[steps < 1.5 * usual].mean():.4g}")  # times are often rounded to milliseconds
        self.times, self.fps = times - times[0], fps or DEFAULT_FPS
        self._world_from_camera = np.broadcast_to(np.eye(4), (len(times), 4, 4))

    def _set_lens(self, size: tuple[int, int], K: np.ndarray) -> None:
        """K is [3, 3], or [T, 3, 3] for a lens that refocuses."""
        self._check_numbers("intrinsics", K)
        if not (K[..., [0, 1], [0, 1]] >= 1).all():
            raise VCapError(f"{self.path} has no usable focal length in its calibration. Export the recording again.")
        self._size, self._K = size, np.broadcast_to(K, (len(self), 3, 3))

    def _set_poses(self, poses: np.ndarray, up: np.ndarray | None = None) -> None:
        """Poses [T, 4, 4] take OpenCV camera axes to any fixed world, in which `up` is given."""
        self._check_numbers("poses", poses)
        world_from_theirs = np.linalg.inv(poses[0])
        self._world_from_camera = world_from_theirs @ poses
        if up is not None:
            self.up = world_from_theirs[:3, :3] @ up / np.linalg.norm(up)

    def _given_lens(self, size: tuple[int, int], missing: str) -> np.ndarray:
        """K from the user's lens, for a recording that states none; `missing` says so if they gave none either."""
        source, (width, height) = self.source, size
        focal = source.focal
        if focal is None and source.field_of_view:
            focal = (width / 2 / np.tan(np.radians(source.field_of_view) / 2),) * 2
        if focal is None:
            raise VCapError(f"{missing} {LENS_REMEDY}")
        cx, cy = source.centre or ((width - 1) / 2, (height - 1) / 2)
        if not (0 < cx < width and 0 < cy < height):
            raise VCapError(
                f"The lens's centre ({cx:g}, {cy:g}) is outside the {width}x{height} images of {self.path}. "
                "Give the colour camera's lens, in pixels at that size."
            )
        return pinhole(np.array([*focal, cx, cy]))

    def _note_unpaired(self, colors: int, depths: int, pairs: int) -> None:
        """Given how many images of each kind there are, and how many frames they make."""
        parts = [counted(count - pairs, f"{kind} image") for kind, count in (("colour", colors), ("depth", depths))]
        if parts := [part for part in parts if not part.startswith("0 ")]:
            self.notes.append(f"Left out {' and '.join(parts)} of {self.path.name} for want of a partner.")

    def _note_cut(self, whole: int, lost: int | None, exact: bool = True) -> None:
        """`lost` is None when the file does not say how long it was."""
        how_many = "at least 1" if lost is None else f"{'' if exact else 'about '}{lost}"
        self.notes.append(f"{self.path.name} is cut short: {counted(whole, 'whole frame')} read, {how_many} lost.")

    def _check_numbers(self, what: str, values: np.ndarray) -> None:
        if not (np.abs(values) < LARGEST).all():
            raise VCapError(f"{self.path} has impossible {what}. Export the recording again.")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def pinhole(lenses: np.ndarray) -> np.ndarray:
    """(fx, fy, cx, cy) [..., 4] to K [..., 3, 3]."""
    K = np.tile(np.eye(3), (*lenses.shape[:-1], 1, 1))
    K[..., [0, 1, 0, 1], [0, 1, 2, 2]] = lenses
    return K
