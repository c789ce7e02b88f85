"""VCap: volumetric capture from one RGBD camera. This folder is both the Blender extension and the package."""


def register() -> None:
    from . import vcap_addon

    vcap_addon.register()


def unregister() -> None:
    from . import vcap_addon

    vcap_addon.unregister()
