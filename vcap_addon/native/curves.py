"""Keyframes in bulk, and drivers that need no Python, so that they run with scripts switched off."""

import bpy
import numpy as np

_INTERPOLATIONS = {"CONSTANT": 0, "LINEAR": 1}
Variable = tuple[bpy.types.ID | None, str]  # a data-block and a path in it; None is the scene being evaluated


def set_keys(curve: bpy.types.FCurve, times: np.ndarray, values: np.ndarray, interpolation: str = "LINEAR") -> None:
    keys = curve.keyframe_points
    keys.clear()
    keys.add(len(times))
    keys.foreach_set("co", np.column_stack([times, values]).astype(np.float32).ravel())
    keys.foreach_set("interpolation", [_INTERPOLATIONS[interpolation]] * len(times))
    curve.update()


def new_action(name: str) -> bpy.types.Action:
    """An action for one object."""
    action = bpy.data.actions.new(name)
    if bpy.app.version >= (4, 4):
        action.layers.new("Layer").strips.new().channelbags.new(action.slots.new("OBJECT", name))
    else:
        action.id_root = "OBJECT"  # or Blender 4.2 drops it from a constraint
    return action


def curves_of(action: bpy.types.Action) -> bpy.types.bpy_prop_collection:
    """Those of an action that `new_action` made."""
    return action.fcurves if bpy.app.version < (4, 4) else action.layers[0].strips[0].channelbags[0].fcurves


def add_keys(action: bpy.types.Action, path: str, times: np.ndarray, values: np.ndarray) -> None:
    """Key the vector property at `path` to values [T, N]."""
    for index, column in enumerate(values.T):
        set_keys(curves_of(action).new(path, index=index), times, column)


def use_action(user: bpy.types.AnimData | bpy.types.ActionConstraint, action: bpy.types.Action) -> None:
    user.action = action
    if bpy.app.version >= (4, 4):
        user.action_slot = action.slots[0]


def drive(
    owner: bpy.types.bpy_struct, path: str, expression: str, index: int = -1, /, **variables: Variable
) -> bpy.types.FCurve:
    """Set a property's driver. Keys set on the returned curve make it a table, which the expression looks up.

    An existing curve is kept, since a render that is under way points to it.
    """
    curve = owner.driver_add(path, index)
    curve.mute, curve.driver.type = False, "SCRIPTED"
    curve.keyframe_points.clear()
    for variable in list(curve.driver.variables):
        curve.driver.variables.remove(variable)
    for modifier in list(curve.modifiers):
        curve.modifiers.remove(modifier)
    curve.extrapolation = "CONSTANT"
    for name, (block, inside) in variables.items():
        variable = curve.driver.variables.new()
        variable.name, variable.type = name, "SINGLE_PROP" if block else "CONTEXT_PROP"
        if block:
            variable.targets[0].id_type, variable.targets[0].id = block.id_type, block
        variable.targets[0].data_path = inside
    curve.driver.expression = expression
    return curve
