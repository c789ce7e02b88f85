"""Which figures an operator or a panel is about."""

from bpy.types import Context, Object

from .properties import is_figure


def active_figure(context: Context) -> Object | None:
    """The active object if it is a figure, or else a figure that follows it."""
    item = context.view_layer.objects.active
    if item and item.type == "ARMATURE":
        return next(
            (each for each in context.scene.objects if is_figure(each) and each.vcap_shape.armature == item), None
        )
    return item if is_figure(item) else None


def chosen_figures(context: Context) -> list[Object]:
    """The active figure, the selected ones, and those that follow a selected armature."""
    selected = set(context.view_layer.objects.selected)
    others = (each for each in context.scene.objects if is_figure(each) and selected & {each, each.vcap_shape.armature})
    return list(filter(None, dict.fromkeys([active_figure(context), *others])))
