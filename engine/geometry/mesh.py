"""Operations on triangle meshes."""

from dataclasses import dataclass

import numpy as np

from .kernel import kernel


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors [..., 3] at length 1; zero stays zero."""
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-24)[..., None]


@kernel
def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Area-weighted unit normals [V, 3]; zero for a vertex that no face uses."""
    normals = np.zeros((len(vertices), 3), np.float32)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            cross = (vertices[b, j] - vertices[a, j]) * (vertices[c, k] - vertices[a, k])
            cross -= (vertices[b, k] - vertices[a, k]) * (vertices[c, j] - vertices[a, j])
            normals[a, i] += cross
            normals[b, i] += cross
            normals[c, i] += cross
    for v in range(len(normals)):
        scale = 1 / np.sqrt(normals[v, 0] ** 2 + normals[v, 1] ** 2 + normals[v, 2] ** 2 + 1e-30)
        for i in range(3):
            normals[v, i] *= scale
    return normals


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # [V, 3] float32, metres
    faces: np.ndarray  # [F, 3] int32, anticlockwise seen from outside
    colors: np.ndarray  # [V, 3] uint8, sRGB
