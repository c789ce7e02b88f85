"""Cameras, rasterising, skinning and meshing, against hand calculations and other libraries."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation

from vcap.engine.camera import Camera, look_at
from vcap.engine.geometry.image import mask_distances, nearest_set, reduced, sample_color
from vcap.engine.geometry.mesh import vertex_normals
from vcap.engine.geometry.raster import rasterize
from vcap.engine.geometry.sampling import adjacency, diffuse, spread_samples
from vcap.engine.geometry.skinning import Binding
from vcap.engine.geometry.surface_nets import surface_net, triangles

quick = settings(max_examples=20, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def some_camera(rng, orthographic=False):
    pose = look_at(4 * Rotation.random(random_state=rng).apply([1, 0, 0]), np.zeros(3), np.array([0, 0, 1]))
    focal = rng.uniform(12, 20, 2) * (1 if orthographic else 4)
    return Camera(64, 48, np.array([[focal[0], 0, 30], [0, focal[1], 25], [0, 0, 1]]), pose, orthographic)


@quick
@given(seeds, st.booleans())
def test_unprojecting_undoes_projecting(rng, orthographic):
    camera, points = some_camera(rng, orthographic), rng.uniform(-1, 1, (20, 3))
    np.testing.assert_allclose(camera.unproject(*camera.project(points).T), points, atol=1e-5)


def test_a_halved_window_puts_a_pixel_between_the_four_it_covers():
    camera = Camera(8, 8, np.array([[10, 0, 3.5], [0, 10, 3.5], [0, 0, 1]]))
    point = camera.unproject(np.array([2.5]), np.array([4.5]), np.array([2.0]))
    np.testing.assert_allclose(camera.window(2, 4, 4, 4, 0.5).project(point), [[0, 0, 2]], atol=1e-6)


@quick
@given(seeds, st.booleans())
def test_a_raster_holds_the_nearest_point_on_each_pixels_ray(rng, orthographic):
    camera, sphere = some_camera(rng, orthographic), trimesh.creation.icosphere(3)
    faces = sphere.faces.astype(np.int32)
    raster = rasterize(sphere.vertices, faces, camera)
    rows, columns = np.nonzero(raster.face >= 0)
    points = raster.interpolate(sphere.vertices, faces)[rows, columns]
    expected = np.column_stack([columns, rows, raster.depth[rows, columns]])
    np.testing.assert_allclose(camera.project(points), expected, atol=2e-3)
    assert np.abs(np.linalg.norm(points, axis=1) - 1).max() < 0.01 and raster.depth.max() < 4.05
    assert np.array_equal(ndimage.binary_fill_holes(raster.face >= 0), raster.face >= 0)


@quick
@given(seeds, st.booleans(), st.booleans(), st.booleans())
def test_leaving_out_a_closed_surfaces_backs_changes_no_pixel(rng, orthographic, mirrored, cut):
    camera, sphere = some_camera(rng, orthographic), trimesh.creation.icosphere(2)
    pose = camera.world_from_camera @ np.diag([-1 if mirrored else 1, 1, 1, 1])
    camera = replace(camera, world_from_camera=pose, near=3.5 if cut else 0.01)
    both, fronts = (rasterize(sphere.vertices, sphere.faces.astype(np.int32), camera, backs) for backs in (True, False))
    assert both.depth.any()
    np.testing.assert_allclose(fronts.depth, both.depth, atol=1e-3)


def test_what_is_behind_the_camera_or_past_its_range_is_not_drawn():
    camera, face = Camera(9, 9, np.array([[4, 0, 4], [0, 4, 4], [0, 0, 1]]), far=5), np.array([[0, 1, 2]], np.int32)
    drawn = [rasterize(np.array([[-9, -9, z], [9, -9, z], [0, 9, z]]), face, camera).depth[4, 4] for z in (-1, 2, 6)]
    assert drawn == [0, 2, 0]


@quick
@given(seeds)
def test_skinning_matches_the_sum_written_out(rng):
    dense = rng.random((30, 4))
    dense /= dense.sum(axis=1, keepdims=True)
    matrices, points = rng.normal(size=(4, 4, 4)), rng.normal(size=(30, 3))
    expected = np.einsum("nj,jab,nb->na", dense, matrices[:, :3], np.column_stack([points, np.ones(30)]))
    binding = Binding.strongest(dense)
    np.testing.assert_allclose(binding.skin(points, matrices), expected, atol=1e-5)
    np.testing.assert_allclose(binding.gather(points, 4), dense.T @ points, atol=1e-5)


@quick
@given(seeds)
def test_a_balls_surface_net_is_closed_and_faces_out(rng):
    centre, radius = rng.uniform(13, 16, 3), rng.uniform(6, 11)
    volume = np.linalg.norm(np.moveaxis(np.indices((30, 31, 32)), 0, -1) - centre, axis=-1) - radius
    vertices, quads = surface_net(volume.astype(np.float32))
    mesh = trimesh.Trimesh(vertices, triangles(quads), process=False)
    assert mesh.is_watertight and abs(mesh.volume / (4 / 3 * np.pi * radius**3) - 1) < 0.04
    assert (vertex_normals(vertices, triangles(quads)) * (vertices - centre) / radius).sum(axis=1).min() > 0.95


@quick
@given(seeds)
def test_samples_are_apart_and_leave_no_gap(rng):
    points = rng.random((300, 3))
    samples = points[spread_samples(points, 0.2)]
    assert pdist(samples).min() > 0.2 >= cdist(points, samples).min(axis=1).max()


def test_diffusion_draws_a_straight_line_between_what_it_trusts():
    chain = adjacency(np.column_stack([np.arange(4), np.arange(1, 5)]), 5)
    spread = diffuse(np.array([[0], [9], [9], [9], [4]]), np.array([1e6, 0, 0, 0, 1e6]), chain)
    np.testing.assert_allclose(spread[:, 0], [0, 1, 2, 3, 4], atol=1e-3)


@quick
@given(seeds)
def test_the_nearest_set_pixel_is_near_the_exact_one(rng):
    mask = rng.random((20, 30)) < 0.03
    mask[7, 7] = True
    nearest, distance = nearest_set(mask)
    assert mask.ravel()[nearest].all()
    np.testing.assert_allclose(distance, ndimage.distance_transform_edt(~mask), rtol=0.09)


def test_sampling_between_pixels_follows_a_ramp():
    image = np.broadcast_to(10 * np.arange(8, dtype=np.uint8)[:, None], (8, 8, 3)).copy()
    np.testing.assert_allclose(sample_color(image, 3.25, 4.6), [32.5 / 255] * 3, atol=1e-6)


@pytest.mark.parametrize("scale", [1, 0.9, 0.53, 0.5, 0.37, 0.2])
def test_a_reduced_image_is_what_the_reduced_camera_sees(scale):
    camera = Camera(203, 101, np.eye(3))
    small = camera.window(0, 0, 203, 101, scale)
    image = reduced(np.dstack(np.indices((101, 203), np.float32)[::-1]), scale)
    true = small.unproject(*np.indices((small.height, small.width))[::-1], np.float32(1))[..., :2]
    assert image.shape == true.shape
    np.testing.assert_allclose(image[1:-2, 1:-2], true[1:-2, 1:-2], atol=1e-3)


def test_distances_from_a_discs_edge_are_those_from_its_circle():
    true = np.hypot(*(np.indices((120, 120)) - 59.7)) - 35
    errors = (mask_distances((true < 0).view(np.uint8)) - true)[np.abs(true) < 10]
    assert np.abs(errors).max() < 0.7 and abs(errors.mean()) < 0.15
