"""Section 4.2: the five-layer CNN that the paper uses for FigureQA."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.batch_norm import BatchNormalization
from lgcap_tf.layers.common import Block, Tensor, ink, serializable


@serializable
class ConvStem(Block):
    """3×3 convolutions of stride 2: pixels [m, 256, 256, 3] from 0 to 255 to a map [m, 8, 8, c]."""

    def __init__(self, channels: Sequence[int] = (64, 64, 64, 64, 128), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.convolutions = [keras.layers.Conv2D(width, 3, 2, "same", use_bias=False) for width in channels]
        self.norms = [BatchNormalization() for _ in channels]

    def call(self, pixels: Tensor, training: bool = False) -> Tensor:
        features = ink(pixels, self.compute_dtype)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            features = ops.relu(norm(convolution(features), training=training))
        return features
