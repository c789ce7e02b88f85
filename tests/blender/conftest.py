"""The add-on under Blender's Python module."""

import atexit
import os
import sys

import cv2
import numpy as np
import pytest

from vcap.engine.camera import Camera, transform
from vcap.engine.messages import Surface, Surveyed

bpy = pytest.importorskip("bpy")

ENGINE = os.environ.get("VCAP_PYTHON") or sys.executable  # another Python, where this one has only bpy


def pytest_sessionfinish(exitstatus):
    """On exit, bpy 4.2 crashes once any property has had an update callback, and 4.5 may hang once a worker has run."""
    atexit.register(os._exit, exitstatus)


@pytest.fixture
def scene(monkeypatch):
    """An empty scene of frames 1 to 3, with the add-on enabled."""
    import vcap

    monkeypatch.setenv("VCAP_PYTHON", ENGINE)
    bpy.ops.wm.read_factory_settings(use_empty=True)
    vcap.register()
    bpy.context.scene.frame_end = 3
    bpy.context.scene.render.resolution_x, bpy.context.scene.render.resolution_y = 160, 120
    yield bpy.context.scene
    idle = vcap.vcap_addon.client._idle
    kept, idle[:] = idle[:], []  # starting an engine for each test would take longer than the tests
    vcap.unregister()
    idle[:] = kept


@pytest.fixture
def add_object(scene):
    def add(name, data=None, **settings):
        item = bpy.data.objects.new(name, data)
        bpy.context.scene.collection.objects.link(item)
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
    from vcap.vcap_addon.puppet import add_performer

    def add(sensors=None, name="Performer", sound=None):
        sensors = sensors or [Camera(160, 120, np.array([[150, 0, 79.5], [0, 150, 59.5], [0, 0, 1]]))] * 31
        stage_from_world = np.array([[1, 0, 0, 0], [0, 0, 1, -3], [0, -1, 0, 1], [0, 0, 0, 1.0]])
        triangle = Surface(np.eye(3), np.array([[0, 1, 2]]), np.eye(3, dtype=np.uint8) * 200)
        (take := tmp_path / "take").mkdir(exist_ok=True)
        surveyed = Surveyed(take, stage_from_world, np.arange(len(sensors)) / 30, sensors, triangle, 1, sound)
        return add_performer(bpy.context, name, str(take), surveyed)

    return add


@pytest.fixture
def plan(scene, tmp_path):
    """What Render Shots would ask of the engine, into tmp_path/out."""
    from vcap.vcap_addon.choice import choose_cameras
    from vcap.vcap_addon.jobs import run
    from vcap.vcap_addon.shots import plan_shots

    def make(mode="ANIMATED", names="", frames=range(1, 4)):
        return run(plan_shots(bpy.context, choose_cameras(bpy.context, mode, names), frames, tmp_path / "out"))

    return make


@pytest.fixture(scope="session")
def sample_blend(samples, tmp_path_factory):
    """The file that Load Sample makes."""
    import vcap

    path = tmp_path_factory.mktemp("sample") / "sample.blend"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VCAP_PYTHON", ENGINE)
        bpy.ops.wm.read_factory_settings(use_empty=True)
        vcap.register()
        try:
            bpy.context.preferences.system.use_online_access = True  # for the pose models, on a new machine
            assert bpy.ops.vcap.load_sample() == {"FINISHED"}
            bpy.ops.wm.save_as_mainfile(filepath=str(path))
        finally:
            vcap.unregister()
    return path


@pytest.fixture
def performer(sample_blend, scene, tmp_path):
    """The sample's, in its scene, saved as tmp_path/shot/shot.blend and set for small, quick renders."""
    bpy.ops.wm.open_mainfile(filepath=str(sample_blend))
    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y, scene.render.dither_intensity = 200, 300, 0
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 8, False
    scene.view_settings.view_transform, scene.camera.data.lens = "Standard", 56
    scene.camera.parent.location, scene.camera.location = (0, 0, 0.85), (0, -3.1, 0.43)
    scene.render.film_transparent, bpy.data.objects["Floor"].hide_render = True, True
    (tmp_path / "shot").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot" / "shot.blend"))
    return bpy.data.objects["Performer"]


def read_rgba(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., [2, 1, 0, 3]].astype(float)


@pytest.fixture
def shoot(tmp_path):
    """Render Shots' picture of one frame, [H, W, 4] from 0 to 255."""
    from vcap.vcap_addon.jobs import run
    from vcap.vcap_addon.shots import render_shots

    def make(frame):
        name = bpy.context.scene.camera.name
        run(render_shots(str(tmp_path / "shots"), "ANIMATED", name, frame, frame))
        return read_rgba(tmp_path / "shots" / name / f"{frame:04d}.png")

    return make


@pytest.fixture
def f12(tmp_path):
    """Blender's own picture of one frame."""

    def make(frame):
        bpy.context.scene.frame_set(frame)
        bpy.context.scene.render.filepath = str(tmp_path / "f12.png")
        bpy.ops.render.render(write_still=True)
        return read_rgba(tmp_path / "f12.png")

    return make


@pytest.fixture
def posed():
    """An object's evaluated vertices [V, 3] in the scene, on a frame or now."""

    def read(item, frame=None):
        if frame is not None:
            bpy.context.scene.frame_set(frame)
        evaluated = item.evaluated_get(bpy.context.evaluated_depsgraph_get())
        vertices = np.zeros((len(evaluated.data.vertices), 3), np.float32)
        evaluated.data.vertices.foreach_get("co", vertices.ravel())
        return transform(np.array(evaluated.matrix_world), vertices)

    return read


@pytest.fixture
def psnr():
    """Between two RGBA pictures over grey, in the box that the second one's performer fills."""

    def score(picture, true):
        x, y, width, height = cv2.boundingRect((true[..., 3] > 127).astype(np.uint8))
        first, second = (
            ((each[..., :3] - 128) * each[..., 3:] / 255)[y : y + height, x : x + width] for each in (picture, true)
        )
        return 10 * np.log10(255**2 / (np.mean((first - second) ** 2) + 1e-6))

    return score
