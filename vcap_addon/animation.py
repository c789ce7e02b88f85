"""Whether an object is animated."""

from collections.abc import Iterator

import bpy

_SELF_DRIVEN = {"CAMERA_SOLVER", "OBJECT_SOLVER", "FOLLOW_TRACK", "TRANSFORM_CACHE"}  # constraints that read footage


def keyed_curves(block: bpy.types.ID) -> list[bpy.types.FCurve]:
    """The curves of a data-block's action."""
    return [curve for curves in _curve_lists(block) for curve in curves]


def remove_curves(block: bpy.types.ID, unwanted: list[bpy.types.FCurve]) -> None:
    for curves in _curve_lists(block):
        for curve in [curve for curve in curves if curve in unwanted]:
            curves.remove(curve)


def _curve_lists(block: bpy.types.ID) -> list[bpy.types.bpy_prop_collection]:
    animation = getattr(block, "animation_data", None)
    if not (animation and animation.action):
        return []
    if bpy.app.version < (4, 4):
        return [animation.action.fcurves]
    bags = [bag for layer in animation.action.layers for strip in layer.strips for bag in strip.channelbags]
    return [bag.fcurves for bag in bags if bag.slot == animation.action_slot]


def is_animated(start: bpy.types.Object) -> bool:
    """Whether keys, drivers or physics act on the object or its data, directly or through parents and constraints."""
    waiting, seen = [start], set()
    while waiting:
        item = waiting.pop()
        if item in seen:
            continue
        seen.add(item)
        if _has_animation(item) or _has_animation(item.data) or (item.rigid_body and item.rigid_body.type == "ACTIVE"):
            return True
        for constraint in _constraints(item):
            if constraint.type in _SELF_DRIVEN:
                return True
            holders = getattr(constraint, "targets", [constraint])
            waiting += [holder.target for holder in holders if getattr(holder, "target", None)]
        waiting += [item.parent] if item.parent else []
    return False


def _has_animation(block: bpy.types.ID | None) -> bool:
    animation = getattr(block, "animation_data", None)
    if not animation:
        return False
    drivers = [curve for curve in animation.drivers if "vcap" not in curve.data_path.lower()]  # not a performer's clock
    return bool(keyed_curves(block) or drivers or any(track.strips for track in animation.nla_tracks))


def _constraints(item: bpy.types.Object) -> Iterator[bpy.types.Constraint]:
    """With those of its bones, which is how camera rigs follow things."""
    for owner in [item, *(item.pose.bones if item.pose else [])]:
        yield from (constraint for constraint in owner.constraints if constraint.enabled)
