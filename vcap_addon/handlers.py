"""Registering Blender's handlers and timers."""

from collections.abc import Callable

import bpy


def handlers_factory(**handlers: Callable[..., None]) -> tuple[Callable[[], None], Callable[[], None]]:
    """`register` and `unregister` for handlers, by their events' names. They last when another file opens."""

    def register() -> None:
        for event, handler in handlers.items():
            getattr(bpy.app.handlers, event).append(bpy.app.handlers.persistent(handler))

    def unregister() -> None:
        for event, handler in handlers.items():
            getattr(bpy.app.handlers, event).remove(handler)

    return register, unregister


def stop_timer(timer: Callable[[], float | None]) -> None:
    if bpy.app.timers.is_registered(timer):
        bpy.app.timers.unregister(timer)
