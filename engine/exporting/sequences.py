"""A mesh sequence as files: one .npz, a PC2 with its mesh, or a folder of OBJ or PLY."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from ..files import atomic
from ..shape.meshes import Look, split_at_seams
from .pc2 import write_pc2


@dataclass(frozen=True)
class Sequence:
    frames: Iterable[np.ndarray]  # each [V, 3]; read once
    count: int
    faces: np.ndarray  # [F, 3]
    look: Look
    frame_time: float  # seconds


def write_npz(path: Path, sequence: Sequence) -> None:
    """`vertices` [T, V, 3], `faces` and `fps`, and `uvs`, `uv_faces` and `image` if there are any."""
    frames, look = iter(sequence.frames), sequence.look
    first = next(frames)
    others = {"faces": sequence.faces, "fps": np.array(1 / sequence.frame_time)}
    others |= {name: array for name, array in vars(look).items() if array.size}
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        with archive.open("vertices.npy", "w", force_zip64=True) as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (sequence.count, *first.shape)}
            np.lib.format.write_array_header_1_0(file, header)
            for vertices in chain([first], frames):
                file.write(np.asarray(vertices, "<f4").tobytes())
        for name, array in others.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array)


def write_cache(path: Path, sequence: Sequence) -> None:
    """The PC2, and the mesh that it moves, as an OBJ whose name is the cache's with .obj added."""
    frames = iter(sequence.frames)
    first = next(frames)
    write_pc2(path, chain([first], frames))
    with atomic(path.with_name(f"{path.name}.obj")) as scratch:
        _write_obj(scratch, first, _obj_ending(path.parent, path.name, sequence))


def write_objs(folder: Path, sequence: Sequence) -> None:
    """A new folder of numbered files, with one material and one image for them all."""
    with atomic(folder) as scratch:
        scratch.mkdir()
        ending = _obj_ending(scratch, "material", sequence)
        for index, vertices in enumerate(sequence.frames):
            _write_obj(scratch / _numbered(folder, index, sequence, ".obj"), vertices, ending)


def write_plys(folder: Path, sequence: Sequence) -> None:
    """Binary. PLY has one texture coordinate for each vertex, so vertices on seams are repeated."""
    sources, faces, uvs = split_at_seams(sequence.faces, sequence.look)
    lines = ["ply", "format binary_little_endian 1.0"]
    lines += [f"comment TextureFile texture{sequence.look.suffix}"] * bool(sequence.look.image.size)
    lines += [f"element vertex {len(sources)}", *(f"property float {name}" for name in "xyzst"[: 3 + uvs.shape[1]])]
    lines += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header\n"]
    rows = np.empty(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
    rows["count"], rows["corners"] = 3, faces
    with atomic(folder) as scratch:
        scratch.mkdir()
        if sequence.look.image.size:
            sequence.look.image.tofile(scratch / f"texture{sequence.look.suffix}")
        for index, vertices in enumerate(sequence.frames):
            table = np.hstack([vertices[sources], uvs]).astype("<f4")
            file = scratch / _numbered(folder, index, sequence, ".ply")
            file.write_bytes("\n".join(lines).encode() + table.tobytes() + rows.tobytes())


def _numbered(folder: Path, index: int, sequence: Sequence, suffix: str) -> str:
    return f"{folder.name}_{index:0{max(4, len(str(sequence.count - 1)))}}{suffix}"


def _lines(pattern: str, rows: np.ndarray) -> str:
    return (pattern + "\n") * len(rows) % tuple(rows.ravel().tolist())


def _obj_ending(folder: Path, stem: str, sequence: Sequence) -> bytes:
    """What follows the vertices in every frame's file. The material that it names is written to the folder."""
    look, text = sequence.look, "s 1\n"
    if look.image.size:
        stem = "_".join(stem.split())  # many readers split these names at spaces
        material = f"newmtl performer\nKd 1 1 1\nKs 0 0 0\nmap_Kd {stem}{look.suffix}\n"
        for suffix, data in (".mtl", material.encode()), (look.suffix, look.image.tobytes()):
            with atomic(folder / f"{stem}{suffix}") as scratch:
                scratch.write_bytes(data)
        text += f"mtllib {stem}.mtl\nusemtl performer\n"
    if not look.uvs.size:
        return (text + _lines("f %d %d %d", sequence.faces + 1)).encode()
    corners = np.stack([sequence.faces, look.uv_faces], axis=2) + 1
    return (_lines("vt %.6f %.6f", look.uvs) + text + _lines("f %d/%d %d/%d %d/%d", corners)).encode()


def _write_obj(path: Path, vertices: np.ndarray, ending: bytes) -> None:
    path.write_bytes(_lines("v %.6f %.6f %.6f", vertices).encode() + ending)
