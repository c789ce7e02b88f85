"""Materials. They read a performer's controls from its custom properties, so duplicates can share them."""

import bpy

from .native.nodes import Tree, material_tree

GAIN, LIGHT = "vcap_gain", "vcap_light"  # the object's custom properties
VEILED = "vcap_veiled"  # the attribute that hides a mesh from the camera alone
COLORS = "Color"  # the attribute of a mesh with no texture
UNSEEN_COLOR = 1.0, 0.0, 0.6, 1.0


def performer_material(name: str, texture: bpy.types.Image | None = None) -> bpy.types.Material:
    material, tree = material_tree(name)
    own = (
        tree.add("ShaderNodeTexImage", image=texture)
        if texture
        else tree.add("ShaderNodeVertexColor", layer_name=COLORS)
    )
    color = tree.vectors("MULTIPLY", own, tree.add("ShaderNodeAttribute", attribute_type="OBJECT", attribute_name=GAIN))
    veiled = tree.add("ShaderNodeAttribute", attribute_name=VEILED).outputs[2]
    finish(material, tree, color, color, tree.math("MULTIPLY", veiled, tree.add("ShaderNodeLightPath")))
    tree.tree.nodes.active = own
    return material


def finish(material: bpy.types.Material, tree: Tree, filmed: object, plain: object, clear: object) -> None:
    """Emit `filmed`, which holds its own light, or reflect the scene's light as `plain`; `clear` is transparency."""
    light = tree.add("ShaderNodeAttribute", attribute_type="OBJECT", attribute_name=LIGHT).outputs[2]
    lit = tree.add(
        "ShaderNodeMixShader", light, tree.add("ShaderNodeEmission", filmed), tree.add("ShaderNodeBsdfDiffuse", plain)
    )
    tree.add(
        "ShaderNodeOutputMaterial", tree.add("ShaderNodeMixShader", clear, lit, tree.add("ShaderNodeBsdfTransparent"))
    )
    tree.arrange()
    material.surface_render_method = "DITHERED"  # blended surfaces get no motion blur in EEVEE
    if hasattr(material, "cycles"):
        material.cycles.emission_sampling = "NONE"  # or each face would become a lamp


def flat_material(name: str, color: bpy.types.Image | tuple[float, ...]) -> bpy.types.Material:
    material, tree = material_tree(name)
    if isinstance(color, tuple):
        material.diffuse_color = color
    shown = color if isinstance(color, tuple) else tree.add("ShaderNodeTexImage", image=color)
    tree.add("ShaderNodeOutputMaterial", tree.add("ShaderNodeEmission", shown))
    tree.arrange()
    return material


def show_colors(color_type: str) -> None:
    """Solid shading draws a mesh's own colours only when told to."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D" and area.spaces.active.shading.color_type in ("MATERIAL", "VERTEX"):
                area.spaces.active.shading.color_type = color_type
