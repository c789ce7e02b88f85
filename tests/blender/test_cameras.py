"""The engine's camera sees what Cycles sees."""

import bpy
import cv2
import numpy as np
import pytest

from vcap.engine.camera import Camera, transform
from vcap.engine.errors import VCapError
from vcap.vcap_addon.performer import stage_from_world

POINTS = np.array([[0.35, 0.2, 2.8], [-0.3, 0.3, 3.2], [0.05, -0.35, 3.0]])  # in the recording's world
FRAME = 2


def cycles_picture(scene, performer, folder):
    """[H, W, 3]: each of POINTS as a small ball that lights one colour channel."""
    for index, point in enumerate(transform(stage_from_world(performer), POINTS)):
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.04, location=point)
        material = bpy.data.materials.new("Ball")
        material.use_nodes = True
        emission = material.node_tree.nodes.new("ShaderNodeEmission")
        emission.inputs["Color"].default_value = (*np.eye(3)[index], 1)
        material.node_tree.links.new(emission.outputs[0], material.node_tree.nodes["Material Output"].inputs[0])
        bpy.context.object.data.materials.append(material)
        bpy.context.object.parent = performer
    performer.visible_camera = False
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 32, False
    scene.view_settings.view_transform, scene.render.dither_intensity = "Raw", 0
    scene.render.filepath = str(folder / "cycles.png")
    scene.frame_set(FRAME)
    bpy.ops.render.render(write_still=True)
    return cv2.imread(scene.render.filepath)[..., ::-1].astype(float)


def centres(picture):
    rows, columns = np.indices(picture.shape[:2])
    return np.array(
        [[(axis * ball).sum() / ball.sum() for axis in (columns, rows)] for ball in picture.transpose(2, 0, 1)]
    )


def key(block, name, first, last):
    for frame, value in ((1, first), (4, last)):
        setattr(block, name, value)
        block.keyframe_insert(name, frame=frame)


def assert_matches_cycles(scene, performer, plan, folder):
    scene.frame_set(1)
    camera = plan(names=scene.camera.name, frames=range(FRAME, FRAME + 1)).pictures[0].views[0].camera
    picture = cycles_picture(scene, performer, folder)
    assert (camera.height, camera.width) == picture.shape[:2]
    np.testing.assert_allclose(camera.project(POINTS)[:, :2], centres(picture), atol=0.2)


@pytest.mark.parametrize("kind", ["PERSP", "ORTHO"])
@pytest.mark.parametrize("fit", ["AUTO", "HORIZONTAL", "VERTICAL"])
@pytest.mark.parametrize(
    ("size", "percentage", "aspect"),
    [((160, 120), 100, (1, 1)), ((245, 333), 47, (1, 1)), ((150, 120), 100, (1, 1.6)), ((110, 140), 110, (1.5, 1))],
)
def test_the_lens_matches_cycles(scene, add_take, add_camera, plan, tmp_path, kind, fit, size, percentage, aspect):
    performer, scene.camera, render = add_take(), add_camera(), scene.render
    (render.resolution_x, render.resolution_y), render.resolution_percentage = size, percentage
    render.pixel_aspect_x, render.pixel_aspect_y = aspect
    lens = scene.camera.data
    lens.type, lens.sensor_fit, lens.sensor_width, lens.sensor_height = kind, fit, 32, 27
    key(lens, "lens", 40, 60)
    key(lens, "ortho_scale", 3, 2)
    key(lens, "shift_x", 0.05, 0.15)
    lens.shift_y = -0.08
    assert_matches_cycles(scene, performer, plan, tmp_path)


@pytest.mark.parametrize("kind", ["PERSP", "ORTHO"])
@pytest.mark.parametrize("rig", ["scaled", "mirrored", "sheared", "tracking", "hidden", "excluded", "keyed hidden"])
def test_rigged_cameras_match_cycles(scene, add_take, add_camera, add_object, plan, tmp_path, rig, kind):
    performer, camera = add_take(), add_camera()
    scene.camera, camera.parent = camera, add_object("Crane")
    camera.data.type, camera.data.ortho_scale = kind, 3
    key(camera.parent, "rotation_euler", (0, 0, 0.1), (0.2, 0.1, 0.9))
    key(camera.data, "shift_x", 0, 0.2)
    match rig:
        case "scaled":
            camera.scale = 2, 0.5, 3
        case "mirrored":
            camera.scale.x = -1
        case "sheared":
            camera.parent.scale, camera.rotation_euler.y = (1.4, 1, 0.8), 0.5
        case "tracking":
            camera.location.x = 2
            camera.constraints.new("TRACK_TO").target = add_object("Target", location=(0.2, 0, 1.1))
        case "hidden":
            camera.hide_viewport = camera.parent.hide_viewport = True
        case "excluded":
            scene.collection.children.link(rigs := bpy.data.collections.new("Rigs"))
            scene.collection.objects.unlink(camera)
            rigs.objects.link(camera)
            bpy.context.view_layer.layer_collection.children["Rigs"].exclude = True
        case "keyed hidden":
            key(camera, "hide_viewport", True, False)
    scene.camera = add_camera("Other")  # Blender always evaluates the scene's own camera
    planned = plan(names="Camera", frames=range(FRAME, FRAME + 1)).pictures[0].views[0].camera
    scene.camera = camera
    picture = cycles_picture(scene, performer, tmp_path)
    np.testing.assert_allclose(planned.project(POINTS)[:, :2], centres(picture), atol=0.2)


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("scale", [(1.3, 1.3, 1.3), (1.5, 0.7, 0.9), (-1, 1, 1)])
def test_moving_the_performer_moves_it_in_the_shot(
    scene, add_take, add_camera, add_object, plan, tmp_path, scale, hidden
):
    performer, scene.camera = add_take(), add_camera()
    performer.parent = add_object("Platform", rotation_euler=(0.1, 0.1, 0.4), scale=(1, 1.2, 0.9))
    performer.hide_viewport = hidden
    key(performer, "location", (0, 0, 0), (0.6, 0.9, -0.3))
    performer.scale, performer.rotation_euler.z = scale, 0.3
    assert_matches_cycles(scene, performer, plan, tmp_path)


@pytest.mark.parametrize("kind", ["PERSP", "ORTHO"])
def test_the_clip_range_matches_cycles(scene, add_take, add_camera, plan, tmp_path, kind):
    performer, scene.camera = add_take(), add_camera()
    scene.camera.scale, scene.camera.data.type = (2, 2, 2), kind
    scene.camera.data.clip_start, scene.camera.data.clip_end = 3.9, 4.1
    camera = plan().pictures[0].views[0].camera
    depth = camera.project(POINTS)[:, 2]
    seen = cycles_picture(scene, performer, tmp_path).any(axis=(0, 1))
    assert list((camera.near < depth) & (depth < camera.far)) == list(seen) == [False, False, True]


def handheld(frames):
    """A sensor that drifts, rolls and zooms, with its centre off the middle."""
    for index in range(frames):
        world_from_camera = np.eye(4)
        world_from_camera[:3, :3] = cv2.Rodrigues(np.array([0.01, 0.02, 0.6]) * index)[0]
        world_from_camera[:3, 3] = 0.03 * index, 0, 0.05 * index
        focal = 150 + 3 * index
        yield Camera(160, 120, np.array([[focal, 0, 85], [0, focal, 52 + index], [0, 0, 1]]), world_from_camera)


def test_cycles_sees_through_the_sensor_what_the_recording_saw(scene, add_take, tmp_path):
    scene.render.fps, sensors = 10, list(handheld(12))
    performer = add_take(sensors)
    scene.camera = performer.children[0]
    picture = cycles_picture(scene, performer, tmp_path)
    np.testing.assert_allclose(sensors[3].project(POINTS)[:, :2], centres(picture), atol=0.2)


def test_a_handheld_sensor_stays_with_its_take(scene, add_take, plan):
    sensors = list(handheld(12))
    performer = add_take(sensors)
    performer.location.x, performer.vcap.start_frame, scene.render.fps = 2, 11, 15
    views = [picture.views[0] for picture in plan(names="Performer Sensor", frames=range(11, 17)).pictures]
    assert [view.frame for view in views] == [0, 2, 4, 6, 8, 10]
    for view in views:
        np.testing.assert_allclose(view.camera.project(POINTS), sensors[view.frame].project(POINTS), atol=0.01)


def test_a_panoramic_camera_is_refused(scene, add_take, add_camera, plan):
    add_take()
    add_camera("Dome", keyed=True).data.type = "PANO"
    with pytest.raises(VCapError, match="'Dome' is panoramic"):
        plan()
