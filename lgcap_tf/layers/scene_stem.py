"""The `fast` recipes' CNN for rendered scenes."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.common import Block, Tensor, batch_norm, serializable


@serializable
class SceneStem(Block):
    """3×3 convolutions, all but the last of stride 2: pixels [m, y, x, 3] to a map of `channels[-1]`."""

    def __init__(self, channels: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        strides = [2] * (len(channels) - 1) + [1]
        self.convolutions = [
            keras.layers.Conv2D(width, 3, stride, "same", use_bias=False)
            for width, stride in zip(channels, strides, strict=True)
        ]
        self.norms = [batch_norm() for _ in channels]

    def call(self, pixels: Tensor, training: bool = False) -> Tensor:
        features = ops.cast(pixels, self.compute_dtype) / 128 - 1
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            features = ops.relu(norm(convolution(features), training=training))
        return features
