"""Node trees, written as expressions."""

import bpy

COLUMN, ROW = 260, 280  # between the nodes of an arranged tree


class Tree:
    def __init__(self, tree: bpy.types.NodeTree) -> None:
        self.tree = tree
        self._added: list[bpy.types.Node] = []

    def add(self, kind: str, *inputs: object, **settings: object) -> bpy.types.Node:
        """`inputs` fill the node's sockets in order, and a dict among them fills sockets by name.

        Each is a constant, a socket, or a node, which stands for its first output.
        """
        node = self.tree.nodes.new(kind)
        for name, value in settings.items():
            setattr(node, name, value)
        sockets = [socket for socket in node.inputs if socket.enabled]
        for index, given in enumerate(inputs):
            for socket, value in given.items() if isinstance(given, dict) else [(sockets[index], given)]:
                self.feed(node.inputs[socket] if isinstance(socket, str) else socket, value)
        self._added.append(node)
        return node

    def feed(self, socket: bpy.types.NodeSocket, value: object) -> None:
        if isinstance(value, bpy.types.Node):
            value = next(output for output in value.outputs if output.enabled)
        if isinstance(value, bpy.types.NodeSocket):
            self.tree.links.new(value, socket)
        else:
            socket.default_value = value

    def math(self, operation: str, *inputs: object) -> bpy.types.Node:
        return self.add("ShaderNodeMath", *inputs, operation=operation)

    def vectors(self, operation: str, *inputs: object) -> bpy.types.Node:
        return self.add("ShaderNodeVectorMath", *inputs, operation=operation)

    def arrange(self, right: float = 0, top: float = 0) -> None:
        """Lay the added nodes out in columns, each to the left of those that it feeds."""
        depths, filled = dict.fromkeys(self._added, 0), dict.fromkeys(range(len(self._added)), 0)
        for node in reversed(self._added):
            fed = [link.to_node for link in self.tree.links if link.from_node == node and link.to_node in depths]
            depths[node] = max((depths[other] + 1 for other in fed), default=0)
            node.location = right - COLUMN * depths[node], top - ROW * filled[depths[node]]
            filled[depths[node]] += 1


def material_tree(name: str) -> tuple[bpy.types.Material, Tree]:
    """A new material with no nodes."""
    material = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    material.node_tree.nodes.clear()
    return material, Tree(material.node_tree)


def geometry_tree(name: str, **inputs: str) -> tuple[Tree, bpy.types.NodeOutputs]:
    """A modifier's empty tree, and its inputs: Geometry, then these, each given by its kind, such as "Float"."""
    group = bpy.data.node_groups.new(name, "GeometryNodeTree")
    group.is_modifier = True
    group.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    for label, kind in ({"Geometry": "Geometry"} | inputs).items():
        group.interface.new_socket(label, socket_type=f"NodeSocket{kind}")
    tree = Tree(group)
    return tree, tree.add("NodeGroupInput").outputs


def set_input(modifier: bpy.types.NodesModifier, name: str, value: object) -> None:
    identifier = modifier.node_group.interface.items_tree[name].identifier
    if hasattr(modifier, "properties"):
        getattr(modifier.properties.inputs, identifier).value = value
    else:
        modifier[identifier] = value
    modifier.id_data.update_tag()


def input_path(modifier: bpy.types.NodesModifier, name: str) -> str:
    """From the modifier's object, as a driver needs it."""
    identifier = modifier.node_group.interface.items_tree[name].identifier
    inside = f".properties.inputs.{identifier}.value" if hasattr(modifier, "properties") else f'["{identifier}"]'
    return modifier.path_from_id() + inside
