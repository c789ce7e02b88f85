"""Drawing the neural picture and the live points in the viewport. Nothing here changes the scene."""

from contextlib import suppress

import blf
import bpy
import gpu
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix

from ...engine.errors import VCapError
from ...engine.messages import Points, Preview
from ..handlers import handlers_factory, stop_timer
from ..performer import stage_from_world
from . import feed

POINT_SIZE = 3.0  # pixels
_handles: list[object] = []
_texture: dict[str, object] = {}  # of the picture last drawn, by its key


def _draw_points() -> None:
    with suppress(VCapError):  # the feed reports it
        for performer, request in feed.wanted_points(bpy.context).items():
            points = feed.answers.get(feed.key_of(request))
            if isinstance(points, Points) and bpy.context.space_data.overlay.show_overlays:
                shader = gpu.shader.from_builtin("POINT_FLAT_COLOR" if bpy.app.version >= (4, 5) else "FLAT_COLOR")
                colors = np.column_stack([points.colors / 255, np.ones(len(points.colors))]).astype(np.float32)
                with gpu.matrix.push_pop():
                    gpu.matrix.multiply_matrix(performer.matrix_world @ Matrix(stage_from_world(performer).tolist()))
                    gpu.state.point_size_set(POINT_SIZE * bpy.context.preferences.system.ui_scale)
                    gpu.state.depth_test_set("LESS_EQUAL")
                    batch_for_shader(shader, "POINTS", {"pos": points.positions, "color": colors}).draw(shader)
                    gpu.state.depth_test_set("NONE")


def _draw_picture() -> None:
    context = bpy.context
    if not (context.scene.vcap.show_neural and context.region_data.view_perspective == "CAMERA"):
        return
    with suppress(VCapError):
        if request := feed.wanted_picture(context):
            preview = feed.answers.get(key := feed.key_of(request))
            if isinstance(preview, Preview):
                _fill_camera(context, key, preview.image)
            elif not (feed.problem or context.screen.is_animation_playing):
                _caption(f"Neural preview: {feed.meter.text}")


def _fill_camera(context: bpy.types.Context, key: str, image: np.ndarray) -> None:
    if key not in _texture:
        pixels = image[::-1] / np.float32(255)
        _texture.clear()
        _texture[key] = gpu.types.GPUTexture(
            image.shape[1::-1], format="SRGB8_A8", data=gpu.types.Buffer("FLOAT", pixels.size, pixels.ravel())
        )
    camera = context.scene.camera.evaluated_get(context.evaluated_depsgraph_get())
    frame = [camera.matrix_world.normalized() @ corner for corner in camera.data.view_frame(scene=context.scene)]
    corners = [location_3d_to_region_2d(context.region, context.region_data, corner) for corner in frame]
    if all(corners):
        shader = gpu.shader.from_builtin("IMAGE")
        shader.uniform_sampler("image", _texture[key])
        content = {"pos": corners, "texCoord": [(1, 1), (1, 0), (0, 0), (0, 1)]}
        gpu.state.blend_set("ALPHA")
        batch_for_shader(shader, "TRIS", content, indices=[(0, 1, 2), (0, 2, 3)]).draw(shader)
        gpu.state.blend_set("NONE")


def _caption(text: str) -> None:
    scale = bpy.context.preferences.system.ui_scale
    blf.size(0, 12 * scale)
    blf.color(0, 1, 1, 1, 1)
    blf.position(0, 20 * scale, 20 * scale, 0)
    blf.draw(0, text)


_register_handlers, _unregister_handlers = handlers_factory(load_pre=feed.stop)


def register() -> None:
    _register_handlers()
    bpy.app.timers.register(feed.turn, persistent=True)
    for draw, stage in ((_draw_points, "POST_VIEW"), (_draw_picture, "POST_PIXEL")):
        _handles.append(bpy.types.SpaceView3D.draw_handler_add(draw, (), "WINDOW", stage))


def unregister() -> None:
    while _handles:
        bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")
    stop_timer(feed.turn)
    feed.stop()
    _texture.clear()
    _unregister_handlers()
