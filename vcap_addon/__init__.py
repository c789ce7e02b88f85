"""Everything that runs inside Blender."""

from . import command, jobs, operators, panel, preferences, properties, sources

_MODULES = preferences, properties, sources, operators, panel, command


def register() -> None:
    for module in _MODULES:
        module.register()


def unregister() -> None:
    jobs.stop()
    for module in reversed(_MODULES):
        module.unregister()
