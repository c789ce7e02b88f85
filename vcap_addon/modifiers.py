"""The performer's Geometry Nodes modifiers. Each tree is made once for a .blend, and shared."""

from collections.abc import Callable

import bpy
from bpy.types import NodeOutputs

from ..engine.messages import OFFSET_RANGE
from .native.nodes import Tree, geometry_tree
from .shading import UNSEEN_COLOR, VEILED, flat_material

CLOTH, ARMATURE, CROP, UNSEEN, VEIL = "VCap Cloth", "Armature", "VCap Crop", "VCap Unseen", "VCap Veil"
STORE, INFLATE = "VCap Store Projection", "VCap Inflate"
SEEN, TIE, PROJECTION = "vcap_seen", "vcap_tie_{}", "vcap_projection"  # attributes; a tie is a column and its weight
TIES = 4
MARGIN = 0.025  # metres by which an inflated performer takes in their soft edges and fingers


def nodes_modifier(item: bpy.types.Object, name: str) -> bpy.types.NodesModifier:
    """The object's modifier of this name, which is added if it has none."""
    modifier = item.modifiers.get(name) or item.modifiers.new(name, "NODES")
    if modifier.node_group is None:
        if name not in bpy.data.node_groups:
            build, kinds = _TREES[name]
            tree, inputs = geometry_tree(name, **kinds)
            tree.add("NodeGroupOutput", build(tree, inputs))
            tree.arrange()
        modifier.node_group, modifier.show_expanded = bpy.data.node_groups[name], False
    return modifier


def _attribute(tree: Tree, name: str, kind: str = "FLOAT") -> bpy.types.Node:
    return tree.add("GeometryNodeInputNamedAttribute", name, data_type=kind)


def _cloth(tree: Tree, inputs: NodeOutputs) -> bpy.types.Node:
    """Moves each vertex, at rest, by the offsets that it is tied to in one row of an image."""
    row, total = tree.math("SUBTRACT", 1, inputs["Row"]), None
    for index in range(TIES):
        column, weight, _ = tree.add(
            "ShaderNodeSeparateXYZ", _attribute(tree, TIE.format(index), "FLOAT_VECTOR")
        ).outputs
        at = tree.add("ShaderNodeCombineXYZ", column, row)
        offset = tree.add(
            "GeometryNodeImageTexture", inputs["Offsets"], at, interpolation="Closest", extension="EXTEND"
        )
        total = tree.vectors("MULTIPLY_ADD", offset, weight, total or (-0.5,) * 3)
    offset = tree.vectors("MULTIPLY", total, (OFFSET_RANGE,) * 3)
    return tree.add("GeometryNodeSetPosition", inputs["Geometry"], {"Offset": offset})


def _crop(tree: Tree, inputs: NodeOutputs) -> bpy.types.Node:
    box = tree.add("GeometryNodeObjectInfo", inputs["Box"], transform_space="RELATIVE").outputs["Transform"]
    at = tree.add(
        "FunctionNodeTransformPoint", tree.add("GeometryNodeInputPosition"), tree.add("FunctionNodeInvertMatrix", box)
    )
    x, y, z = tree.add("ShaderNodeSeparateXYZ", tree.vectors("ABSOLUTE", at)).outputs
    outside = tree.math("GREATER_THAN", tree.math("MAXIMUM", tree.math("MAXIMUM", x, y), z), 1)
    return tree.add("GeometryNodeDeleteGeometry", inputs["Geometry"], outside, mode="ONLY_FACE")


def _unseen(tree: Tree, inputs: NodeOutputs) -> bpy.types.Node:
    unseen = tree.math("LESS_THAN", _attribute(tree, SEEN), 0.5)
    return tree.add("GeometryNodeSetMaterial", inputs["Geometry"], unseen, flat_material(UNSEEN, UNSEEN_COLOR))


def _veil(tree: Tree, inputs: NodeOutputs) -> bpy.types.Node:
    return tree.add("GeometryNodeStoreNamedAttribute", inputs["Geometry"], {"Name": VEILED, "Value": 1.0})


def _store(tree: Tree, inputs: NodeOutputs) -> bpy.types.Node:
    stored = {"Name": PROJECTION, "Value": tree.add("GeometryNodeInputPosition")}
    return tree.add("GeometryNodeStoreNamedAttribute", inputs["Geometry"], stored, data_type="FLOAT_VECTOR")


def _inflate(tree: Tree, inputs: NodeOutputs) -> bpy.types.Node:
    """Another object's mesh, a little larger, and white."""
    mesh = tree.add("GeometryNodeObjectInfo", inputs["Performer"]).outputs["Geometry"]
    outwards = tree.vectors("MULTIPLY", tree.add("GeometryNodeInputNormal"), (MARGIN,) * 3)
    white = flat_material(INFLATE, (1.0,) * 4)
    if hasattr(white, "cycles"):
        white.cycles.emission_sampling = "NONE"
    return tree.add(
        "GeometryNodeSetMaterial", tree.add("GeometryNodeSetPosition", mesh, {"Offset": outwards}), {"Material": white}
    )


_TREES: dict[str, tuple[Callable[[Tree, NodeOutputs], bpy.types.Node], dict[str, str]]] = {
    CLOTH: (_cloth, {"Offsets": "Image", "Row": "Float"}),
    CROP: (_crop, {"Box": "Object"}),
    UNSEEN: (_unseen, {}),
    VEIL: (_veil, {}),
    STORE: (_store, {}),
    INFLATE: (_inflate, {"Performer": "Object"}),
}
