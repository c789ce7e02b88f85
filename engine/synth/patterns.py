"""Random repeating pictures, for cloth and for the room."""

import cv2
import numpy as np

TILE = 256  # pixels along a pattern's side


def random_color(rng: np.random.Generator) -> np.ndarray:
    """sRGB [3] from 0 to 255; mostly muted, as dyes and paints are."""
    hsv = np.array([[[rng.uniform(0, 360), rng.beta(1.2, 1.6), rng.uniform(0.15, 0.92)]]], np.float32)
    return 255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0, 0]


def smooth_noise(shape: tuple[int, ...], spacing: float, rng: np.random.Generator) -> np.ndarray:
    """[H, W] float32 with a deviation near 1, varying over `spacing` pixels."""
    coarse = rng.standard_normal((int(shape[0] / spacing) + 2, int(shape[1] / spacing) + 2), np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def plain(rng: np.random.Generator, color: np.ndarray | None = None) -> np.ndarray:
    """Like every pattern, [TILE, TILE, 3] uint8 sRGB."""
    grain = 1 + rng.uniform(0.005, 0.05) * smooth_noise((TILE, TILE), rng.uniform(2, 6), rng)
    return np.clip(grain[..., None] * (random_color(rng) if color is None else color), 0, 255).astype(np.uint8)


def dark(rng: np.random.Generator) -> np.ndarray:
    return plain(rng, rng.uniform(16, 42) + rng.uniform(-5, 5, 3))


def stripes(rng: np.random.Generator) -> np.ndarray:
    bands = _bands(rng)
    return np.ascontiguousarray(bands if rng.random() < 0.5 else bands.transpose(1, 0, 2))


def plaid(rng: np.random.Generator) -> np.ndarray:
    bands = _bands(rng)
    return bands // 2 + bands.transpose(1, 0, 2) // 2


def printed(rng: np.random.Generator) -> np.ndarray:
    """Dots, leaves, strokes or letters."""
    tile = np.tile(plain(rng), (3, 3, 1))
    inks = [random_color(rng).tolist() for _ in range(rng.integers(1, 5))]
    size, lettered = rng.uniform(5, 28), rng.random() < 0.25
    for _ in range(int(rng.uniform(4_000, 12_000) / size**2) + 2):
        ink, angle, letter = inks[rng.integers(len(inks))], rng.uniform(0, 180), chr(rng.integers(65, 91))
        axes = (size * rng.uniform([0.6, 0.2], [1.4, 1])).astype(int).tolist()
        for centre in (rng.integers(TILE, size=2) + TILE * np.indices((3, 3)).reshape(2, -1).T).tolist():
            if lettered:
                cv2.putText(tile, letter, centre, cv2.FONT_HERSHEY_DUPLEX, size / 10, ink, int(size / 5), cv2.LINE_AA)
            else:
                cv2.ellipse(tile, centre, axes, angle, 0, 360, ink, cv2.FILLED, cv2.LINE_AA)
    return tile[TILE:-TILE, TILE:-TILE].copy()


def _bands(rng: np.random.Generator) -> np.ndarray:
    count = 2 * rng.integers(1, 4)
    palette = np.array([random_color(rng) for _ in range(rng.integers(2, 4))], np.uint8)
    period = TILE // rng.choice([2, 4])
    band = np.searchsorted(np.cumsum(rng.dirichlet(np.full(count, 3.0))) * period, np.arange(TILE) % period)
    return np.repeat(palette[band % len(palette)][:, None], TILE, axis=1)
