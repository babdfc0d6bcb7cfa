"""What happens to a picture on its way to a model: it is rescaled, or saved as a JPEG."""

import io

import numpy as np
from PIL import Image

_FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)


def wear(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Opaque RGBA pixels, either at between half and twice their size or after JPEG compression."""
    image = Image.fromarray(pixels).convert("RGB")
    if rng.random() < 0.35:
        scale = 2 ** np.clip(rng.uniform(-1.5, 1.1), -1, 1)
        image = image.resize(
            (round(image.width * scale), round(image.height * scale)), _FILTERS[rng.integers(3)]
        )
    else:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=int(rng.integers(60, 96)))
        image = Image.open(file)
    return np.asarray(image.convert("RGBA"))
