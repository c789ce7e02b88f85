"""Everything that runs inside Blender."""

import atexit
from contextlib import ExitStack

import bpy

from . import client, command, jobs, operators, panel, preferences, properties, sources, tools, upkeep
from .baking import before_render, place
from .baking import operators as bake_operators
from .preview import overlay
from .recorder import operators as record_operators
from .recorder import panel as record_panel
from .setup import operators as setup_operators
from .shape import caches as shape_caches
from .shape import operators as shape_operators
from .shape import panel as shape_panel
from .shape import properties as shape_properties

_MODULES = (
    preferences,
    properties,
    sources,
    upkeep,
    place,
    operators,
    tools,
    bake_operators,
    setup_operators,
    before_render,
    overlay,
    panel,
    shape_properties,
    shape_caches,
    shape_operators,
    shape_panel,
    record_operators,
    record_panel,
    command,
)
_registered = ExitStack()


def register() -> None:
    _registered.callback(client.stop_idle_worker)
    for module in _MODULES:
        module.register()
        _registered.callback(module.unregister)
    _registered.callback(jobs.stop)
    if not bpy.app.binary_path:  # Blender as a Python module hangs or crashes on exit while anything is registered
        atexit.register(unregister)
        _registered.callback(atexit.unregister, unregister)


def unregister() -> None:
    _registered.close()
