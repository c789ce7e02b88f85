"""Laying rendered shots over Blender's own render, which keeps them at full sharpness.

A second view layer has the set as a holdout and each performer, inflated, in white. It says where the shot shows.
"""

from pathlib import Path

import bpy

from .baking.material import filmed_space, load_sequence, play_every_frame
from .modifiers import INFLATE, nodes_modifier
from .native.nodes import Tree, set_input
from .performer import performers
from .planning import renderable

LAYER, SET, MATTES = "VCap Holdout", "VCap Set", "VCap Mattes"
SHOTS, STRAIGHT, FILMED, OVER = "VCap Shots", "VCap Straight", "VCap As Filmed", "VCap Over"  # nodes
SAMPLES = 16  # enough for an outline


def set_up_compositor(scene: bpy.types.Scene, first: Path) -> None:
    """`first` is a file of the EXR sequence. Run again, it brings the holdout up to date and keeps the user's nodes."""
    scene.vcap.final, scene.render.use_compositing = "COMPOSITE", True
    _holdout_layer(scene)
    tree, result = _result(scene)
    if not all(name in tree.nodes for name in (SHOTS, STRAIGHT, FILMED, OVER)):
        for name in {SHOTS, STRAIGHT, FILMED, OVER} & set(tree.nodes.keys()):
            tree.nodes.remove(tree.nodes[name])
        _add_nodes(Tree(tree), scene, result)
    shots = tree.nodes[SHOTS]
    shots.image = load_sequence(first)
    play_every_frame(shots)
    shots.image.reload()
    unmultiply = tree.nodes[STRAIGHT]
    tree.links.new(shots.outputs[0], unmultiply.inputs[0])
    follow_scene(scene)


def follow_scene(scene: bpy.types.Scene) -> None:
    """Keep the nodes and the holdout layer, if the scene has them, to its view transform and to what F12 shows."""
    tree = _tree(scene)
    if tree and OVER in tree.nodes and FILMED in tree.nodes and LAYER in scene.view_layers:
        tree.nodes[OVER].mute = scene.vcap.final != "COMPOSITE"
        scene.view_layers[LAYER].use, tree.nodes[FILMED].from_color_space = (
            not tree.nodes[OVER].mute,
            filmed_space(scene),
        )


def shots_image(scene: bpy.types.Scene) -> bpy.types.Image | None:
    tree = _tree(scene)
    return tree.nodes[SHOTS].image if tree and SHOTS in tree.nodes else None


def _tree(scene: bpy.types.Scene) -> bpy.types.NodeTree | None:
    return scene.node_tree if bpy.app.version < (5, 0) else scene.compositing_node_group


def _holdout_layer(scene: bpy.types.Scene) -> None:
    for old in [child for child in scene.collection.children if child.name.startswith((SET, MATTES))]:
        bpy.data.batch_remove([old, *(old.objects if old.name.startswith(MATTES) else ())])
    others = [layer for layer in scene.view_layers if layer.name != LAYER]
    the_set, mattes = bpy.data.collections.new(SET), bpy.data.collections.new(MATTES)
    for item in renderable(others):
        if item.vcap.role == "NONE" and item.type not in ("LIGHT", "CAMERA", "LIGHT_PROBE"):
            the_set.objects.link(item)
    for performer in performers(scene):
        matte = bpy.data.objects.new(f"{performer.name} Matte", bpy.data.meshes.new(MATTES))
        matte.parent = performer
        set_input(nodes_modifier(matte, INFLATE), "Performer", performer)
        if hasattr(matte, "cycles"):
            matte.cycles.use_motion_blur = False  # the shots have none
        mattes.objects.link(matte)
    scene.collection.children.link(the_set)
    scene.collection.children.link(mattes)
    holdout = scene.view_layers.get(LAYER) or scene.view_layers.new(LAYER)
    holdout.use_pass_emit, holdout.samples = True, SAMPLES
    if hasattr(holdout, "cycles"):
        holdout.cycles.use_denoising = False
    for layer in scene.view_layers:
        for child in layer.layer_collection.children:
            ours = child.collection in (the_set, mattes)
            if ours or layer == holdout:
                child.exclude, child.holdout = ours != (layer == holdout), child.collection == the_set


def _result(scene: bpy.types.Scene) -> tuple[bpy.types.NodeTree, bpy.types.NodeSocket]:
    """The scene's compositing tree, and the socket that takes the finished picture."""
    if bpy.app.version < (5, 0):
        scene.use_nodes = True
        tree, kind = scene.node_tree, "CompositorNodeComposite"
    else:
        if scene.compositing_node_group is None:
            scene.compositing_node_group = bpy.data.node_groups.new("Compositing", "CompositorNodeTree")
            scene.compositing_node_group.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        tree, kind = scene.compositing_node_group, "NodeGroupOutput"
    return tree, (next((node for node in tree.nodes if node.bl_idname == kind), None) or tree.nodes.new(kind)).inputs[0]


def _add_nodes(tree: Tree, scene: bpy.types.Scene, result: bpy.types.NodeSocket) -> None:
    """The shot goes over the render before any of the user's own nodes, so that their grade covers both."""
    renders = [node for node in tree.tree.nodes if node.type == "R_LAYERS" and node.outputs[0].is_linked]
    render = renders[0] if renders else tree.add("CompositorNodeRLayers", scene=scene)
    fed = [link.to_socket for link in render.outputs[0].links] + [result] * (not result.is_linked)
    tree.add("CompositorNodeImage", name=SHOTS)
    straight = _alpha_node(tree, "PREMUL_TO_STRAIGHT", "To Straight", name=STRAIGHT)
    # The view transform is undone, so that the performer looks as filmed after it.
    encoded = tree.add(
        "CompositorNodeConvertColorSpace", straight, from_color_space="Linear Rec.709", to_color_space="sRGB"
    )
    filmed = tree.add("CompositorNodeConvertColorSpace", encoded, to_color_space="Linear Rec.709", name=FILMED)
    shot = _alpha_node(tree, "STRAIGHT_TO_PREMUL", "To Premultiplied", filmed)
    holdout = tree.add("CompositorNodeRLayers", scene=scene, layer=LAYER)
    matte = holdout.outputs.get("Emit") or holdout.outputs["Emission"]
    over = tree.add(
        "CompositorNodeAlphaOver",
        *((matte, render, shot) if bpy.app.version < (5, 0) else (render, shot, matte)),
        name=OVER,
    )
    for socket in fed:
        tree.feed(socket, over)
    tree.arrange(render.location.x + 300, render.location.y - 500)


def _alpha_node(tree: Tree, mapping: str, label: str, *inputs: object, **settings: object) -> bpy.types.Node:
    if bpy.app.version < (5, 0):
        return tree.add("CompositorNodePremulKey", *inputs, mapping=mapping, **settings)
    return tree.add("CompositorNodePremulKey", *inputs, {"Type": label}, **settings)
