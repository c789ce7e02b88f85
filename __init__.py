"""VCap: volumetric capture from one RGBD camera. This folder is both the Blender extension and the package."""

import gc


def register() -> None:
    collecting = gc.isenabled()
    gc.disable()  # a collection in the middle of these imports walks all of Blender's classes, which adds a third
    try:
        from . import vcap_addon
    finally:
        if collecting:
            gc.enable()
    vcap_addon.register()


def unregister() -> None:
    from . import vcap_addon

    vcap_addon.unregister()
