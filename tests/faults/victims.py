"""The processes that test_kills.py starts. As a script, this is Blender."""

import os
import shutil
import sys
from pathlib import Path


def worker(requests, replies, folder, cache):
    """In a fork of a process that has imported the engine, since importing it would take most of the test's time."""
    from vcap.engine import worker

    os.environ["VCAP_CACHE"] = str(cache)
    os.dup2(requests.fileno(), 0)
    os.dup2(replies.fileno(), 1)
    worker.main(folder)


def blender(blend, *arguments):
    """`blender -b BLEND -c vcap ARGUMENTS`, which prints every step.

    `make TINY SHOTS` makes that file, keeps a copy as unbaked.blend, and renders and bakes it.
    """
    import bpy

    import vcap

    bpy.ops.wm.read_factory_settings(use_empty=True)
    vcap.register()
    if arguments[0] == "make":
        bpy.ops.vcap.import_take(filepath=str(Path(arguments[1]) / "take"))
        bpy.ops.vcap.import_bank(filepath=str(Path(arguments[1]) / "bank"))
        scene, bpy.context.object.vcap.ends = bpy.context.scene, "LOOP"
        scene.frame_end, scene.render.resolution_x, scene.render.resolution_y = 12, 48, 64
        bpy.ops.vcap.add_orbit_camera()
        bpy.ops.wm.save_as_mainfile(filepath=blend)
        shutil.copy(blend, Path(blend).with_name("unbaked.blend"))
        bpy.ops.wm.open_mainfile(filepath=blend)
        bpy.ops.vcap.render_shots(directory=arguments[2])
        bpy.ops.vcap.bake()
    else:
        vcap.vcap_addon.jobs.PRINT_INTERVAL = 0
        bpy.ops.wm.open_mainfile(filepath=blend)
        if vcap.vcap_addon.command.execute(list(arguments)):
            os._exit(1)
    vcap.vcap_addon.client.stop_idle_worker()
    os._exit(0)


if __name__ == "__main__":
    blender(*sys.argv[1:])
