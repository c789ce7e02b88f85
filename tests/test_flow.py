"""Optical flow, on patterns whose true move is known."""

import cv2
import numpy as np
import pytest

from vcap.engine.tracking.flow import SMALLEST, match_pattern, pattern_of

PIXEL = 0.0035
ROWS, COLUMNS = np.indices((160, 120), np.float32)
MASK = np.hypot(ROWS - 80, 1.3 * (COLUMNS - 60)) < 70
POINTS = np.float32([(x, y) for y in range(50, 111, 6) for x in range(40, 81, 5)])


def cloth(seed):
    noise = np.random.default_rng(seed).normal(size=ROWS.shape)
    return 128 + sum(40 * size * cv2.GaussianBlur(noise, (0, 0), size) for size in (1.2, 4))


def matched(drawn, filmed):
    patterns = (pattern_of(image.clip(0, 255).astype(np.uint8), MASK, PIXEL) for image in (drawn, filmed))
    moves, directions, weights = match_pattern(*patterns, POINTS, np.ones(len(POINTS)))
    return moves[: len(POINTS)], directions.reshape(2, -1, 2), weights.reshape(2, -1)


def moved(image, across, down):
    return cv2.remap(image, COLUMNS - np.float32(across), ROWS - np.float32(down), cv2.INTER_CUBIC)


@pytest.mark.parametrize("move", [(0, 0), (0.4, -0.3), (-2.6, 1.2), (3.5, 5.2)])
def test_cloth_is_followed_to_a_fraction_of_a_pixel_in_other_light(move):
    moves, _, weights = matched(cloth(0), 0.9 * moved(cloth(0), *move) + 0.3 * COLUMNS)
    assert np.percentile(np.linalg.norm(moves - move, axis=1), 90) < 0.25 and np.median(weights) > 0.3


def test_two_parts_may_move_apart():
    across = np.where(ROWS < 80, 3, -2)
    moves, far = matched(cloth(1), moved(cloth(1), across, 0))[0], np.abs(POINTS[:, 1] - 80) > 10
    assert np.percentile(np.abs(moves[:, 0] - np.where(POINTS[:, 1] < 80, 3, -2))[far], 90) < 0.25


def test_stripes_pull_only_across_themselves():
    stripes = 128 + 50 * np.sin(COLUMNS / 2.5)
    moves, directions, weights = matched(stripes, moved(stripes, 1.5, 0))
    assert np.abs(moves[:, 0] - 1.5).max() < 0.2 and np.abs(directions[0, :, 0]).min() > 0.99
    assert weights[0].min() > 0.5 and weights[1].max() < 0.05


@pytest.mark.parametrize("drawn", [cloth(2), np.full(ROWS.shape, 90.0)], ids=["other cloth", "plain"])
def test_what_does_not_match_is_not_trusted(drawn):
    assert np.median(matched(drawn, cloth(3))[2]) < 0.1


def test_points_in_the_corners_of_the_smallest_picture_stay():
    pattern = pattern_of(cloth(4)[:SMALLEST, :SMALLEST].astype(np.uint8), np.ones((SMALLEST, SMALLEST), bool), PIXEL)
    corners = np.float32([(x, y) for x in (0, SMALLEST - 1) for y in (0, SMALLEST - 1)])
    assert np.abs(match_pattern(pattern, pattern, corners, np.ones(4))[0]).max() < 0.01
