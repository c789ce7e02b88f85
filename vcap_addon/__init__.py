"""Everything that runs inside Blender."""

import atexit
from contextlib import ExitStack

from . import command, jobs, operators, panel, preferences, properties, sources

_registered = ExitStack()


def register() -> None:
    for module in (preferences, properties, sources, operators, panel, command):
        module.register()
        _registered.callback(module.unregister)
    _registered.callback(jobs.stop)
    # Blender's Python module hangs or crashes on exit while anything is still registered.
    atexit.register(unregister)
    _registered.callback(atexit.unregister, unregister)


def unregister() -> None:
    _registered.close()
