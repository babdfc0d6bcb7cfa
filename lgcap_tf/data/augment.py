"""Small random changes to a batch of images, which leave their answers as they are."""

import numpy as np


def jitter(pixels: np.ndarray, rng: np.random.Generator, shift: int, mirror: bool) -> np.ndarray:
    """Moves each image [m, y, x, 3] by up to `shift` pixels over white, and mirrors half of them."""
    count, rows, columns, _ = pixels.shape
    padded = np.pad(pixels, [(0, 0), (shift, shift), (shift, shift), (0, 0)], constant_values=255)
    corners = rng.integers(2 * shift + 1, size=(count, 2))
    directions = rng.choice([1, -1 if mirror else 1], size=(count,))
    return np.stack(
        [
            image[top : top + rows, left : left + columns][:, ::direction]
            for image, (top, left), direction in zip(padded, corners, directions, strict=True)
        ]
    )


def drop_out(features: np.ndarray, rng: np.random.Generator, rate: float) -> None:
    """Dropout, in place. Pretrained features are rich enough to learn images by heart."""
    features *= rng.random(features.shape, np.float32) >= rate
    features *= 1 / (1 - rate)
