"""Reading a mesh sequence: a folder of OBJ or PLY files, or an .npz."""

import re
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import numpy as np

from ..errors import VCapError
from ..files import unreadable
from ..progress import Progress, silent, steps
from ..recordings.sources import read_file
from .limits import topology_changes
from .meshes import FRAME_TIME, Look, Meshes, image_file
from .model_file import open_arrays

SUFFIXES = ".obj", ".ply"


@dataclass(frozen=True)
class _Frame:
    vertices: np.ndarray
    faces: np.ndarray
    look: Look = field(default_factory=Look.plain)
    face_lines: list[bytes] | None = None


def holds_meshes(path: Path) -> bool:
    """As against a recording."""
    return path.suffix.lower() in (".npz", *SUFFIXES) or (path.is_dir() and bool(_mesh_files(path)))


def read_meshes(path: Path, progress: Progress = silent) -> Meshes:
    """A folder's files are in the order of the numbers in their names. UVs and the texture are the first file's."""
    if path.suffix.lower() == ".npz" and not path.is_dir():
        return _read_npz(path)
    files = _mesh_files(path) if path.is_dir() else []
    if not files or len({file.suffix.lower() for file in files}) > 1:
        raise VCapError(
            f"{path} is not a mesh sequence. Give a folder with an OBJ or a PLY file for each frame, but not both "
            "kinds, or an .npz of vertices and faces."
        )
    first = _read_frame(files[0], None)
    vertices = np.empty((len(files), *first.vertices.shape), np.float32)
    for index, file in enumerate(steps(files, "Reading meshes", progress)):
        frame = _read_frame(file, first)
        if frame.vertices.shape != first.vertices.shape or not np.array_equal(frame.faces, first.faces):
            raise topology_changes(f"{file.name} has other vertices or faces than {files[0].name}")
        vertices[index] = frame.vertices
    return Meshes(vertices, first.faces, first.look, FRAME_TIME)


def _mesh_files(folder: Path) -> list[Path]:
    def order(file: Path) -> list:
        return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", file.stem.lower()))]

    try:
        return sorted((f for f in folder.iterdir() if f.suffix.lower() in SUFFIXES and f.name[0] != "."), key=order)
    except OSError as error:
        raise unreadable(folder, error) from error


def _read_npz(path: Path) -> Meshes:
    with open_arrays(path, "a mesh sequence", "It needs vertices [T, V, 3] and faces [F, 3].") as stored:
        try:
            vertices, faces = stored["vertices"], stored["faces"]
        except ValueError as error:
            if "Object arrays" not in str(error):
                raise
            raise topology_changes(f"{path.name} holds arrays of unequal lengths") from error
        if faces.ndim == 3 and len(faces):
            if (faces != faces[0]).any():
                raise topology_changes(f"the faces in {path.name} differ between frames")
            faces = faces[0]
        if vertices.ndim != 3 or vertices.shape[2] != 3 or not vertices.size or faces.ndim != 2:
            raise ValueError(f"its vertices are {list(vertices.shape)} and its faces {list(faces.shape)}")
        look = Look.plain()
        if "uvs" in stored:
            uvs = stored["uvs"].astype(np.float32).reshape(-1, 2)
            corners = _triangles(stored.get("uv_faces", faces).reshape(faces.shape).tolist(), len(uvs))
            look = Look(uvs, corners, image_file(stored.get("image", look.image).tobytes()))
        if not 0 < (fps := float(stored.get("fps", 1 / FRAME_TIME))) < 1e5:
            raise ValueError(f"its fps is {fps}")
        return Meshes(_finite(vertices), _triangles(faces.tolist(), vertices.shape[1]), look, 1 / fps)


def _read_frame(path: Path, first: _Frame | None) -> _Frame:
    data = read_file(path)
    try:
        return _read_obj(data, path, first) if path.suffix.lower() == ".obj" else _read_ply(data)
    except (ValueError, LookupError, TypeError) as error:
        raise VCapError(f"{path} is not a whole mesh: {error}. Export it again.") from error


def _finite(vertices: np.ndarray) -> np.ndarray:
    if not (vertices.max() < 1e9 and vertices.min() > -1e9):
        raise ValueError("a vertex is not a finite number")
    return np.ascontiguousarray(vertices, np.float32)


def _triangles(polygons: list[list[int]], count: int) -> np.ndarray:
    fans = np.array([(face[0], face[i], face[i + 1]) for face in polygons for i in range(1, len(face) - 1)])
    if not len(fans) or not (fans.min() >= 0 and fans.max() < count):
        raise ValueError("it has no faces, or one has a corner that does not exist")
    return fans.astype(np.int32)


def _statements(keyword: bytes, data: bytes) -> list[bytes]:
    return re.findall(
        rb"\n[ \t]*" + keyword + rb"[ \t]+([^\n]*)", b"\n" + data.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    )


def _read_obj(data: bytes, path: Path, first: _Frame | None) -> _Frame:
    points, lines = _statements(b"v", data), _statements(b"f", data)
    if not points:
        raise ValueError("it has no vertices")
    vertices = _finite(np.loadtxt(points, np.float32, usecols=(0, 1, 2), ndmin=2))
    if first and lines == first.face_lines:
        return _Frame(vertices, first.faces)
    corners = [[corner.split(b"/") for corner in line.partition(b"#")[0].split()] for line in lines]

    def indices(column: int, count: int) -> np.ndarray:
        numbers = [[int(corner[column]) for corner in face] for face in corners]
        return _triangles([[n - 1 if n >= 0 else count + n for n in face] for face in numbers], count)

    look, coordinates = Look.plain(), _statements(b"vt", data)
    if not first and coordinates and all(len(corner) > 1 and corner[1] for face in corners for corner in face):
        uvs = np.loadtxt(coordinates, np.float32, usecols=(0, 1), ndmin=2)
        look = Look(uvs, indices(1, len(uvs)), image_file(_texture(data, path)))
    return _Frame(vertices, indices(0, len(vertices)), look, lines)


def _texture(data: bytes, path: Path) -> bytes:
    """The colour image, if the materials have just one and it is in the mesh's folder or below it."""

    def beside(names: list[bytes]) -> set[Path]:
        files = {(path.parent / name.decode(errors="replace").strip().replace("\\", "/")).resolve() for name in names}
        return {file for file in files if file.is_relative_to(path.parent.resolve()) and file.is_file()}

    images = beside(
        [name for file in beside(_statements(b"mtllib", data)) for name in _statements(b"map_Kd", read_file(file))]
    )
    return read_file(images.pop()) if len(images) == 1 else b""


def _read_ply(data: bytes) -> _Frame:
    from trimesh.exchange.ply import load_ply

    mesh = load_ply(BytesIO(data), fix_texture=False, skip_materials=True)
    vertices = _finite(np.asarray(mesh["vertices"]))
    faces = _triangles([list(face) for face in mesh.get("faces", [])], len(vertices))
    uvs = getattr(mesh.get("visual"), "uv", None)
    if uvs is None or len(uvs) != len(vertices):
        return _Frame(vertices, faces)
    return _Frame(vertices, faces, Look(np.asarray(uvs, np.float32), faces, np.empty(0, np.uint8)))
