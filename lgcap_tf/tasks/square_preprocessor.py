"""A classifier's preprocessing. The store, `predict` and the SavedModel all use this."""

from typing import Any

import keras
import tensorflow as tf

from lgcap_tf.images.decode import decode_each
from lgcap_tf.layers.common import serializable


@serializable
class SquarePreprocessor(keras.Layer):
    """Fits an image into a white square, keeping its proportions."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.built = size, True

    def fingerprint(self) -> list[str]:
        return [f"square {self.size}"]

    def encode_pixels(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        """What the stem reads of one image, given as opaque RGBA."""
        sides = tf.shape(pixels)[:2]
        fitted = tf.maximum(sides * self.size // tf.reduce_max(sides), 1)
        resized = tf.cast(tf.round(tf.image.resize(pixels, fitted, "area")[..., :3]), tf.uint8)
        margins = tf.pad(self.size - fitted, [[0, 1]])
        square = tf.pad(resized, tf.stack([margins // 2, margins - margins // 2], 1), constant_values=255)
        return {"pixels": tf.ensure_shape(square, [self.size, self.size, 3])}

    def encode_files(self, image_bytes: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """`encode_pixels` of each file's image, stacked, and for each an error message or ""."""
        return decode_each(image_bytes, self.encode_pixels)
