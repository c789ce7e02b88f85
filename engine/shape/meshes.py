"""Sequences of meshes whose vertices move and whose faces stay."""

from dataclasses import dataclass, replace
from io import BytesIO

import numpy as np
from PIL import Image

from ..errors import VCapError

FRAME_TIME = 1 / 30  # seconds, where the meshes do not say


@dataclass(frozen=True)
class Look:
    """What colours a mesh. An array that it lacks is empty."""

    uvs: np.ndarray  # [U, 2] float32, from the image's bottom left
    uv_faces: np.ndarray  # [F, 3] int32, into these
    image: np.ndarray  # [bytes] uint8, a PNG or JPEG file

    @staticmethod
    def plain() -> "Look":
        return Look(np.empty((0, 2), np.float32), np.empty((0, 3), np.int32), np.empty(0, np.uint8))

    @property
    def suffix(self) -> str:
        return ".png" if self.image[:4].tobytes() == b"\x89PNG" else ".jpg"


@dataclass(frozen=True)
class Meshes:
    vertices: np.ndarray  # [T, V, 3] float32
    faces: np.ndarray  # [F, 3] int32
    look: Look
    frame_time: float  # seconds

    def __len__(self) -> int:
        return len(self.vertices)

    def __getitem__(self, frames: slice | np.ndarray) -> "Meshes":
        return replace(self, vertices=self.vertices[frames])

    def welded(self) -> tuple["Meshes", np.ndarray]:
        """With vertices that always coincide, as at seams, made one; and where each old vertex [V] went."""
        paths = np.hstack(list(self.vertices[np.linspace(0, len(self) - 1, 8).round().astype(int)]))
        _, first, groups = np.unique(paths, axis=0, return_index=True, return_inverse=True)
        if len(first) == len(paths):
            return self, np.arange(len(paths))
        groups = groups.ravel()
        return replace(self, vertices=self.vertices[:, first], faces=groups[self.faces].astype(np.int32)), groups


def split_at_seams(faces: np.ndarray, look: Look) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices with one texture coordinate each: which vertex each is [U], the faces, and [U, 2], or [U, 0] if none."""
    if not look.uvs.size:
        return np.arange(faces.max() + 1), faces, np.empty((faces.max() + 1, 0), np.float32)
    pairs, corners = np.unique(faces.astype(np.int64) * len(look.uvs) + look.uv_faces, return_inverse=True)
    return pairs // len(look.uvs), corners.reshape(-1, 3), look.uvs[pairs % len(look.uvs)]


def image_file(data: bytes) -> np.ndarray:
    """A file as a Look keeps it; empty unless it is a PNG or a JPEG, which all the exported formats take."""
    return np.frombuffer(data if data.startswith((b"\x89PNG", b"\xff\xd8\xff")) else b"", np.uint8)


def encode_image(pixels: np.ndarray) -> np.ndarray:
    """[H, W, 3] uint8 as a Look keeps it."""
    file = BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=93, subsampling=0)
    return np.frombuffer(file.getvalue(), np.uint8)


def decode_image(image: np.ndarray) -> np.ndarray:
    try:
        return np.array(Image.open(BytesIO(image.tobytes())).convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise VCapError(f"The model's texture cannot be read: {error}. Train it from a whole image.") from error
