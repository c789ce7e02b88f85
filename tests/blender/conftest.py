"""The add-on under Blender's Python module."""

import sys

import numpy as np
import pytest

from vcap.engine.camera import Camera
from vcap.engine.messages import Surface, Surveyed

bpy = pytest.importorskip("bpy")


@pytest.fixture
def scene(monkeypatch):
    """An empty scene of frames 1 to 3, with the add-on enabled."""
    import vcap

    monkeypatch.setenv("VCAP_PYTHON", sys.executable)
    bpy.ops.wm.read_factory_settings(use_empty=True)
    vcap.register()
    bpy.context.scene.frame_end = 3
    bpy.context.scene.render.resolution_x, bpy.context.scene.render.resolution_y = 160, 120
    yield bpy.context.scene
    vcap.unregister()


@pytest.fixture
def add_object(scene):
    def add(name, data=None, **settings):
        item = bpy.data.objects.new(name, data)
        scene.collection.objects.link(item)
        for key, value in settings.items():
            setattr(item, key, value)
        return item

    return add


@pytest.fixture
def add_camera(add_object):
    """Four metres in front of the stage, looking at it."""

    def add(name="Camera", keyed=False):
        camera = add_object(name, bpy.data.cameras.new(name), location=(0, -4, 1), rotation_euler=(np.pi / 2, 0, 0))
        if keyed:
            camera.keyframe_insert("location", frame=1)
        return camera

    return add


@pytest.fixture
def add_take(scene, tmp_path):
    """Adds a performer as an import would, without the engine: 30 frames a second, from a level sensor 3 m away."""
    from vcap.vcap_addon.performer import add_performer
    from vcap.vcap_addon.sensor import add_sensor

    def add(sensors=None, name="Performer"):
        sensors = sensors or [Camera(160, 120, np.array([[150, 0, 79.5], [0, 150, 59.5], [0, 0, 1]]))] * 31
        stage_from_world = np.array([[1, 0, 0, 0], [0, 0, 1, -3], [0, -1, 0, 1], [0, 0, 0, 1.0]])
        triangle = Surface(np.eye(3), np.array([[0, 1, 2]]), np.eye(3, dtype=np.uint8) * 200)
        (take := tmp_path / "take").mkdir(exist_ok=True)
        surveyed = Surveyed(take, stage_from_world, np.arange(len(sensors)) / 30, sensors, triangle)
        performer = add_performer(bpy.context, name, str(take), surveyed)
        add_sensor(performer, surveyed, scene)
        return performer

    return add


@pytest.fixture
def plan(scene, tmp_path):
    """What Render Shots would ask of the engine, into tmp_path/out."""
    from vcap.vcap_addon.choice import choose_cameras
    from vcap.vcap_addon.jobs import run
    from vcap.vcap_addon.planning import plan_shots

    def make(mode="ANIMATED", names="", frames=range(1, 4)):
        return run(plan_shots(bpy.context, choose_cameras(bpy.context, mode, names), frames, tmp_path / "out"))

    return make
