"""A classifier's preprocessing. The store, `predict` and the SavedModel all use this."""

from typing import Any

import tensorflow as tf

from lgcap_tf.layers.common import serializable
from lgcap_tf.tasks.image_preprocessor import ImagePreprocessor


@serializable
class SquarePreprocessor(ImagePreprocessor):
    """Fits an image into a white square, keeping its proportions."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.built = size, True

    def image_fingerprint(self) -> list[str | bytes]:
        return [f"square {self.size}"]

    def encode_pixels(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        sides = tf.shape(pixels)[:2]
        fitted = tf.maximum(sides * self.size // tf.reduce_max(sides), 1)
        resized = tf.cast(tf.round(tf.image.resize(pixels, fitted, "area")[..., :3]), tf.uint8)
        margins = tf.pad(self.size - fitted, [[0, 1]])
        square = tf.pad(resized, tf.stack([margins // 2, margins - margins // 2], 1), constant_values=255)
        return {"pixels": tf.ensure_shape(square, [self.size, self.size, 3])}
