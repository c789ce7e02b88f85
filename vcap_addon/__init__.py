"""Everything that runs inside Blender."""

import atexit
from contextlib import ExitStack

import bpy

from . import command, jobs, operators, panel, preferences, properties, sources

_registered = ExitStack()


def register() -> None:
    for module in (preferences, properties, sources, operators, panel, command):
        module.register()
        _registered.callback(module.unregister)
    _registered.callback(jobs.stop)
    if not bpy.app.binary_path:  # Blender as a Python module hangs or crashes on exit while anything is registered
        atexit.register(unregister)
        _registered.callback(atexit.unregister, unregister)


def unregister() -> None:
    _registered.close()
