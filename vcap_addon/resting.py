"""Leaving performers' meshes at rest while only cameras are read. Posing them is most of what a frame costs Blender."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy

FOLLOWING = "TRACK_TO", "DAMPED_TRACK", "LOCKED_TRACK", "COPY_LOCATION", "COPY_ROTATION", "COPY_TRANSFORMS", "CHILD_OF"


@contextmanager
def resting(cast: list[bpy.types.Object]) -> Iterator[None]:
    """Only where no window would show it, and only those whose shape nothing can depend on."""
    with ExitStack() as restore:
        for performer, users in bpy.data.user_map(subset=cast).items() if bpy.app.background else ():
            shown = [modifier for modifier in performer.modifiers if modifier.show_viewport]
            plain = all(each.type == "ARMATURE" or each.name.startswith("VCap ") for each in shown)
            if plain and not performer.rigid_body and all(_ignores_shape(user, performer) for user in users):
                for modifier in shown:
                    restore.callback(setattr, modifier, "show_viewport", True)
                    modifier.show_viewport = False
        yield


def _ignores_shape(user: bpy.types.ID, performer: bpy.types.Object) -> bool:
    """Of a data-block that refers to the performer. In doubt, it does not."""
    if isinstance(user, bpy.types.Collection | bpy.types.Scene) or user in (performer, *_parts(performer)):
        return True
    return (
        isinstance(user, bpy.types.Object)
        and user.parent_type == "OBJECT"
        and not (user.modifiers or user.pose or (user.animation_data and user.animation_data.drivers))
        and all(each.type in FOLLOWING and not each.subtarget for each in user.constraints)
    )


def _parts(performer: bpy.types.Object) -> list[bpy.types.ID]:
    parts = [child for child in performer.children if child.vcap.role != "NONE" and child.parent_type == "OBJECT"]
    return [*parts, *(each.data for each in parts)]
