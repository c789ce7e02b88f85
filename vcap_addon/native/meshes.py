"""Meshes, their images, and caches that move them."""

from pathlib import Path

import bpy
import numpy as np

from .nodes import material_tree

UV_MAP = "UVMap"


def new_mesh(name: str, vertices: np.ndarray, faces: np.ndarray, uvs: np.ndarray | None = None) -> bpy.types.Mesh:
    """Smooth-shaded, from vertices [V, 3], polygons [F, corners] and texture coordinates [F, corners, 2]."""
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(vertices))
    mesh.loops.add(faces.size)
    mesh.polygons.add(len(faces))
    mesh.attributes["position"].data.foreach_set("vector", vertices.astype(np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", faces.astype(np.int32).ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, faces.size, faces.shape[1], dtype=np.int32))
    mesh.update(calc_edges=True)
    if uvs is not None:
        mesh.uv_layers.new(name=UV_MAP, do_init=False).uv.foreach_set("vector", uvs.astype(np.float32).ravel())
    mesh.shade_smooth()
    return mesh


def add_attribute(mesh: bpy.types.Mesh, name: str, values: np.ndarray) -> None:
    """A number [V] or a vector [V, 2] for each vertex."""
    kind, field = ("FLOAT", "value") if values.ndim == 1 else ("FLOAT2", "vector")
    mesh.attributes.new(name, kind, "POINT").data.foreach_set(field, values.astype(np.float32).ravel())


def packed_image(name: str, file: np.ndarray) -> bpy.types.Image:
    """An image kept inside the .blend, from the bytes [N] of a PNG or JPEG file."""
    image = bpy.data.images.new(name, 1, 1)
    image.pack(data=file.tobytes(), data_len=file.size)
    image.source = "FILE"
    return image


def textured_material(name: str, image: bpy.types.Image) -> bpy.types.Material:
    """Matt, and lit by the scene."""
    material, tree = material_tree(name)
    color = tree.add("ShaderNodeTexImage", image=image)
    tree.add("ShaderNodeOutputMaterial", tree.add("ShaderNodeBsdfPrincipled", color, {"Roughness": 0.8}))
    tree.arrange()
    return material


def play_cache(item: bpy.types.Object, path: Path, first_frame: float, name: str = "Mesh Cache") -> bpy.types.Modifier:
    """Move the vertices by a PC2 file, a sample to each frame. The path is relative if the .blend is saved."""
    cache = item.modifiers.new(name, "MESH_CACHE")
    cache.cache_format, cache.frame_start, cache.filepath = "PC2", first_frame, blend_relative(path)
    return cache


def blend_relative(path: Path, blend: str | None = None) -> str:
    """`path` as seen from a .blend, by default the open one; absolute if that is unsaved or on another drive."""
    blend = bpy.data.filepath if blend is None else blend
    if not blend or Path(blend).drive != path.drive:
        return str(path)
    return bpy.path.relpath(str(path), start=str(Path(blend).parent))
