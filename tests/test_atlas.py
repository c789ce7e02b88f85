"""The performer laid flat."""

import cv2
import numpy as np
import trimesh

from vcap.engine.camera import Camera, look_at
from vcap.engine.fusion.atlas import build_atlas, unwrap
from vcap.engine.geometry.raster import rasterize


def covered_twice(flat, faces):
    """The share of the charts' area that another face also covers."""
    a, b, c = flat[faces, :2].transpose(1, 0, 2)
    area = np.abs((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]).sum() / 2
    drawn = rasterize(flat, faces, Camera(1000, 1000, np.diag([1000.0, 1000, 1]), orthographic=True))
    return 1 - (drawn.face >= 0).mean() / area


def test_a_ramp_that_winds_over_itself_gets_texels_for_each_turn():
    angle, radius = np.meshgrid(np.linspace(0, 4 * np.pi, 300), np.linspace(0.3, 0.6, 20))
    vertices = np.dstack([radius * np.cos(angle), radius * np.sin(angle), 0.02 * angle]).reshape(-1, 3)
    index = np.arange(angle.size).reshape(angle.shape)
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    _, faces, flat = unwrap(vertices, np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3), 0 * index.ravel())
    assert covered_twice(flat, faces) < 0.01


def test_a_ball_keeps_its_faces_and_fits_the_square():
    ball = trimesh.creation.icosphere(4)
    sources, faces, flat = unwrap(np.array(ball.vertices), np.array(ball.faces), (ball.vertices[:, 0] > 0.2) * 1)
    np.testing.assert_array_equal(sources[faces], ball.faces)
    assert flat[:, :2].min() > 0 and flat[:, :2].max() < 1 and covered_twice(flat, faces) < 0.01


def test_the_image_shows_the_performers_colours_at_every_mipmap_level(sample_capture):
    performer = sample_capture.performer
    surface, atlas = performer.surface, build_atlas(performer)
    lens = np.array([[200, 0, 150], [0, 200, 220], [0, 0, 1.0]])
    camera = Camera(300, 440, lens, look_at(np.array([1.0, -2, 0]), np.zeros(3), np.eye(3)[2]), orthographic=True)
    raster = rasterize(surface.vertices, surface.faces, camera)
    uvs, image = raster.interpolate(atlas.uvs, atlas.faces), atlas.image
    expected = 255 * raster.interpolate(performer.texture.colors, surface.faces)
    for _ in range(4):
        drawn = cv2.remap(image, np.float32((uvs * [1, -1] + [0, 1]) * len(image) - 0.5), None, cv2.INTER_LINEAR)
        assert np.abs(drawn - expected)[raster.face >= 0].mean() < 8
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
