"""From images to what a stem reads. The store, `predict` and the SavedModel all use this."""

from typing import Any

import keras
import msgspec
import tensorflow as tf

from lgcap_tf.images import palette
from lgcap_tf.images.decode import decode_each
from lgcap_tf.images.resnet import ResNet
from lgcap_tf.settings import ImageSettings
from lgcap_tf.tasks.slices import map_slices

_PIXELS_AT_ONCE = 8 * 224 * 224  # in the ResNet
_GREY = (128, 128, 128, 255)

type Features = dict[str, tf.Tensor]


class ImagePreprocessor(keras.Layer):
    """Two steps: `encode_pixels` takes each image to a fixed size, and `extract` takes a batch of those."""

    def image_fingerprint(self) -> list[str | bytes]:
        """All that an image's features depend on, beside the image and the code."""
        raise NotImplementedError

    def encode_pixels(self, pixels: tf.Tensor) -> Features:
        """One image, given as opaque RGBA."""
        raise NotImplementedError

    def encode_files(self, image_bytes: tf.Tensor) -> tuple[Features, tf.Tensor]:
        """`encode_pixels` of each file's image, stacked, and for each an error message or ""."""
        return decode_each(image_bytes, self.encode_pixels)

    def extract(self, encoded: Features) -> Features:
        """What the stem reads of a batch of encoded images."""
        return encoded

    def blank_features(self) -> Features:
        """What the stem reads of a batch of one plain grey image."""
        encoded = self.encode_pixels(tf.broadcast_to(tf.constant(_GREY, tf.uint8), [256, 256, 4]))
        return self.extract({name: values[None] for name, values in encoded.items()})


class StemPreprocessor(ImagePreprocessor):
    """For LG-Capsule's three stems."""

    def __init__(self, image: dict[str, Any], resnet: ResNet | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.image, self.resnet = msgspec.convert(image, ImageSettings), resnet

    def image_fingerprint(self) -> list[str | bytes]:
        weights = self.resnet.get_weights() if self.resnet else []
        # The same weights may come from the hub or from any folder.
        settings = msgspec.structs.replace(self.image, resnet="")
        return [repr(settings), *(weight.tobytes() for weight in weights)]

    def encode_pixels(self, pixels: tf.Tensor) -> Features:
        if self.image.stem == "colour":
            return palette.describe(pixels, self.image.colours, self.image.strips)
        resized = tf.image.resize(pixels, [self.image.height or self.image.size, self.image.size], "area")
        return {"pixels": tf.cast(tf.round(resized[..., :3]), tf.uint8)}

    def extract(self, encoded: Features) -> Features:
        if (resnet := self.resnet) is None:
            return encoded
        pixels = encoded["pixels"]
        at_once = max(_PIXELS_AT_ONCE // (pixels.shape[1] * pixels.shape[2]), 1)
        return {"features": map_slices(lambda some: tf.cast(resnet(some), tf.float16), pixels, at_once)}
