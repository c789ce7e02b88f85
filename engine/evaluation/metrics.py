"""The measures of the paper's table, for RGB images [H, W, 3] from 0 to 1."""

import cv2
import numpy as np

SCALE_WEIGHTS = 0.0448, 0.2856, 0.3001, 0.2363, 0.1333  # Wang, Simoncelli and Bovik's, finest first
STABILISERS = 0.01**2, 0.03**2


def psnr(drawn: np.ndarray, true: np.ndarray) -> float:
    """Decibels, up to 100."""
    return float(-10 * np.log10(max(np.mean((drawn - true) ** 2), 1e-10)))


def l1(drawn: np.ndarray, true: np.ndarray) -> float:
    """In 8-bit levels."""
    return float(255 * np.abs(drawn - true).mean())


def ms_ssim(drawn: np.ndarray, true: np.ndarray) -> float:
    score = 1.0
    for scale, weight in enumerate(SCALE_WEIGHTS):
        products = drawn, true, drawn * drawn + true * true, drawn * true
        a, b, squares, cross = (cv2.GaussianBlur(image, (11, 11), 1.5) for image in products)
        similarity = (2 * (cross - a * b) + STABILISERS[1]) / (squares - a * a - b * b + STABILISERS[1])
        if scale == len(SCALE_WEIGHTS) - 1:
            similarity *= (2 * a * b + STABILISERS[0]) / (a * a + b * b + STABILISERS[0])
        score *= max(float(similarity.mean()), 0) ** weight
        half = max(drawn.shape[1] // 2, 1), max(drawn.shape[0] // 2, 1)
        drawn, true = (cv2.resize(image, half, interpolation=cv2.INTER_AREA) for image in (drawn, true))
    return score
