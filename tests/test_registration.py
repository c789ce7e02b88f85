"""Placing edges between pixels, and depth on colour, in pictures of a disc whose true place is known."""

import cv2
import numpy as np
import pytest

from vcap.engine.detection.registration import depth_shift, shifted
from vcap.engine.tracking.outline import edge_distances

CENTRE, RADIUS, PIXEL = np.array([100.3, 90.6]), 60, 0.0025


def distances(centre=CENTRE):
    rows, columns = np.indices((200, 200))
    return np.hypot(columns - centre[0], rows - centre[1]) - RADIUS


def photograph(ours=(200, 60, 40), room=(70, 110, 120)):
    cover = (0.5 - distances()).clip(0, 1)[..., None]
    noise = np.random.default_rng(0).normal(0, 1.5, (200, 200, 3))
    return (cover * ours + (1 - cover) * room + noise).round().astype(np.uint8)


@pytest.mark.parametrize(("beside", "fat"), [((0, 0), 0), ((1.5, -0.7), 0), ((-2.2, 0.4), 1.5), ((0.5, 3), -1)])
def test_depth_beside_the_colour_is_moved_back_however_fat_its_outline(beside, fat):
    shift, thin = depth_shift(photograph(), distances(CENTRE + beside) < fat, PIXEL)
    np.testing.assert_allclose([*shift, thin], [-beside[0], -beside[1], -fat], atol=0.2)


def test_depth_stays_where_the_colour_shows_no_edge():
    blank = np.full((200, 200, 3), 90, np.uint8)
    assert np.abs(depth_shift(blank, distances() < 0, PIXEL)[0]).max() < 0.05
    assert not depth_shift(photograph(), np.zeros((200, 200), bool), PIXEL)[0].any()


def test_an_image_moves_the_way_that_its_shift_says():
    image = np.zeros((9, 9))
    image[4, 4] = 1
    assert np.argwhere(shifted(image, np.array([2.2, -0.8]))).tolist() == [[3, 6]]


@pytest.mark.parametrize("fat", [-0.8, 0, 0.8])
def test_an_edge_is_placed_to_a_fifth_of_a_pixel_from_a_rough_mask(fat):
    found = edge_distances((distances() < fat).view(np.uint8), photograph())
    assert np.abs(found - distances())[np.abs(distances()) < 1].mean() < 0.2


def test_an_edge_with_no_contrast_stays_the_masks():
    found = edge_distances((distances() < 0).view(np.uint8), photograph(room=(200, 60, 40)))
    assert cv2.norm(found.clip(-1, 1), distances().clip(-1, 1).astype(np.float32), cv2.NORM_INF) < 1
