"""Run by test_demo.py in the Blender program's window, with the extension installed: an artist's first minutes."""

import sys
import time
import traceback
from pathlib import Path

import bpy
from bl_ext.user_default.vcap.vcap_addon import client, jobs
from bl_ext.user_default.vcap.vcap_addon.baking.shell import shown_frames
from bl_ext.user_default.vcap.vcap_addon.preview import feed

SAMPLES, OUT = map(Path, sys.argv[-2:])
WINDOW = bpy.context.window_manager.windows[0]


def until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        yield


def click(operator, **settings):
    area = next(area for area in WINDOW.screen.areas if area.type == "VIEW_3D")
    with bpy.context.temp_override(window=WINDOW, area=area, region=area.regions[-1]):
        return operator("INVOKE_DEFAULT", True, **settings)


def press(key):
    for value in ("PRESS", "RELEASE"):
        WINDOW.event_simulate(key, value, x=300, y=400)


def session():
    press("ESC")
    space = next(area for area in WINDOW.screen.areas if area.type == "VIEW_3D").spaces.active
    space.show_region_ui, space.region_3d.view_perspective = True, "CAMERA"
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    yield
    assert click(bpy.ops.vcap.import_take, filepath=str(SAMPLES / "take")) == {"RUNNING_MODAL"}
    yield
    press("ESC")
    yield from until(lambda: not jobs.running, 30)
    assert "take" not in bpy.data.objects

    click(bpy.ops.vcap.import_take, filepath=str(SAMPLES / "take"))
    yield from until(lambda: jobs.running and jobs.running.gives_way)
    click(bpy.ops.vcap.import_bank, filepath=str(SAMPLES / "bank"))
    yield from until(lambda: not jobs.running)
    performer, scene = bpy.data.objects["take"], WINDOW.scene
    assert performer.vcap.rig and performer.vcap.bank

    click(bpy.ops.vcap.add_orbit_camera)
    scene.render.resolution_x, scene.render.resolution_y, scene.render.film_transparent = 120, 160, True
    scene.vcap.show_neural = performer.vcap.show_points = True
    yield from until(lambda: {type(each).__name__ for each in feed.answers.values()} == {"Points", "Preview"})
    yield
    scene.vcap.show_neural = performer.vcap.show_points = False

    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
    scene.frame_end = 2
    click(bpy.ops.vcap.ask_to_bake)
    yield from until(lambda: not jobs.running)
    yield from [None] * 3
    press("RET")
    yield from until(lambda: shown_frames(performer) == [1, 2] and not jobs.running, 120)
    scene.frame_set(9)
    press("F12")
    yield from until(lambda: 9 in shown_frames(performer))
    yield from until(lambda: not bpy.app.is_job_running("RENDER"))
    bpy.data.images["Render Result"].save_render(str(OUT / "f12.png"))
    bpy.ops.preferences.addon_disable(module="bl_ext.user_default.vcap")
    assert not client._idle and not bpy.app.timers.is_registered(feed.turn)
    yield
    print("The session went well")


def step(steps=session()):
    try:
        next(steps)
        return 0.3
    except StopIteration:
        pass
    except Exception:
        traceback.print_exc()
    bpy.ops.wm.quit_blender()


bpy.context.preferences.use_preferences_save = bpy.context.preferences.view.use_save_prompt = False
bpy.app.timers.register(step, first_interval=1)
