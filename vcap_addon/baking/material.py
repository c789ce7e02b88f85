"""The shell's material."""

from pathlib import Path

import bpy

from ...engine import bake_folder
from ..modifiers import PROJECTION
from ..native.meshes import blend_relative
from ..native.nodes import Tree, material_tree
from ..shading import GAIN, finish

FILMED = "Filmed"  # the label of image nodes whose colour space undoes the view transform
LAST_FRAME = 1048574  # Blender's
_INVERSES = {"AgX": "AgX Base sRGB", "Raw": "Non-Color"}  # other views have a colour space named after them


def filmed_space(scene: bpy.types.Scene) -> str:
    """The colour space in which a picture comes out of the scene's view transform as it went in."""
    view = scene.view_settings.view_transform
    name = _INVERSES.get(view, f"{view} sRGB")
    return (
        name if name in bpy.types.ColorManagedInputColorspaceSettings.bl_rna.properties["name"].enum_items else "sRGB"
    )


def load_sequence(first: Path) -> bpy.types.Image:
    image = bpy.data.images.load(str(first))
    image.source, image.filepath = "SEQUENCE", blend_relative(first)
    return image


def play_every_frame(user: bpy.types.ImageUser | bpy.types.Node) -> None:
    """Each scene frame shows the file with its number."""
    user.frame_start, user.frame_offset, user.frame_duration, user.use_auto_refresh = 1, 0, LAST_FRAME, True


def shell_material(name: str, folder: Path, first: int) -> bpy.types.Material:
    """`first` is any baked frame."""
    material, tree = material_tree(name)
    projection = tree.add("ShaderNodeAttribute", attribute_name=PROJECTION).outputs["Vector"]

    def picture(pattern: str, label: str = "") -> bpy.types.Node:
        image = load_sequence(folder / pattern.format(first))
        # The pictures' pixels are the render's own, which interpolation would only blur.
        node = tree.add(
            "ShaderNodeTexImage", projection, image=image, interpolation="Closest", extension="CLIP", label=label
        )
        play_every_frame(node.image_user)
        return node

    layer = picture(bake_folder.LAYER)
    layer.image.colorspace_settings.is_data = True
    near, far, alpha = tree.add("ShaderNodeSeparateXYZ", layer).outputs
    depth = tree.add("ShaderNodeSeparateXYZ", projection).outputs["Z"]
    ahead, behind = tree.math("LESS_THAN", depth, near), tree.math("GREATER_THAN", depth, far)
    gain, colors = tree.add("ShaderNodeAttribute", attribute_type="OBJECT", attribute_name=GAIN), []
    for label in (FILMED, ""):
        shown = picture(bake_folder.COLOR, label)
        hidden = tree.add(
            "ShaderNodeTexImage", image=bpy.data.images.load(str(folder / bake_folder.HIDDEN)), label=label
        )
        colors.append(_mix(tree, "VECTOR", behind, shown, tree.vectors("MULTIPLY", hidden, gain)))
    # Only the layer that owns a soft edge draws it, or two layers would make it twice as dense.
    alpha = _mix(tree, "FLOAT", behind, alpha, tree.math("GREATER_THAN", alpha, 0.99))
    skipped = tree.math("MAXIMUM", ahead, tree.add("ShaderNodeNewGeometry").outputs["Backfacing"])
    finish(material, tree, colors[0], colors[1], tree.math("MAXIMUM", tree.math("SUBTRACT", 1, alpha), skipped))
    return material


def _mix(tree: Tree, kind: str, *inputs: object) -> bpy.types.Node:
    return tree.add("ShaderNodeMix", *inputs, data_type=kind)


def follows_view(shell: bpy.types.Object, scene: bpy.types.Scene) -> bool:
    """Whether its pictures undo the scene's present view transform."""
    spaces = {node.image.colorspace_settings.name for node in image_nodes(shell) if node.label == FILMED}
    return spaces <= {filmed_space(scene)}


def image_nodes(shell: bpy.types.Object) -> list[bpy.types.Node]:
    trees = [material.node_tree for material in shell.data.materials if material]
    return [node for tree in trees for node in tree.nodes if node.type == "TEX_IMAGE" and node.image]
