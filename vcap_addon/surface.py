"""The engine's coloured surfaces as Blender meshes."""

import bpy
import numpy as np

from ..engine.camera import transform
from ..engine.messages import Surface

COLORS = "Color"  # the name of the colour attribute


def new_mesh(name: str, surface: Surface, stage_from_world: np.ndarray) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(transform(stage_from_world, surface.vertices).tolist(), [], surface.faces.tolist())
    colors = np.ones((len(surface.colors), 4), np.float32)
    colors[:, :3] = surface.colors / 255
    mesh.color_attributes.new(COLORS, "BYTE_COLOR", "POINT").data.foreach_set("color_srgb", colors.ravel())
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = COLORS
    mesh.validate()
    mesh.shade_smooth()
    return mesh


def new_material(name: str) -> bpy.types.Material:
    """Unlit, since the colours already hold the light that they were filmed in."""
    material = bpy.data.materials.new(name)
    material.use_nodes = True
    nodes, links = material.node_tree.nodes, material.node_tree.links
    nodes.clear()
    colors, emission, output = (
        nodes.new(f"ShaderNode{kind}") for kind in ("VertexColor", "Emission", "OutputMaterial")
    )
    colors.layer_name = COLORS
    colors.location.x, output.location.x = -200, 200
    links.new(colors.outputs[0], emission.inputs[0])
    links.new(emission.outputs[0], output.inputs[0])
    return material


def show_colors(screen: bpy.types.Screen) -> None:
    """Solid shading draws a mesh's own colours only when told to. A choice other than Blender's default is kept."""
    for area in screen.areas:
        if area.type == "VIEW_3D" and area.spaces.active.shading.color_type == "MATERIAL":
            area.spaces.active.shading.color_type = "VERTEX"
