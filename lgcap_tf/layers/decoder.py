"""Sabour et al.'s regulariser: the image, redrawn from its class's capsule."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.common import Block, Tensor, serializable


@serializable
class Decoder(Block):
    """Class capsules [m, j, d], of which only the `chosen` [m] is seen, to ink [m, size, size, 3]."""

    def __init__(self, size: int, hidden: Sequence[int] = (512, 1024), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.dense = [keras.layers.Dense(width, "relu") for width in hidden]
        self.dense.append(keras.layers.Dense(size * size * 3, "sigmoid"))

    def call(self, capsules: Tensor, chosen: Tensor) -> Tensor:
        classes, width = capsules.shape[1:]
        masked = capsules * ops.one_hot(chosen, classes, dtype=capsules.dtype)[..., None]
        features = ops.reshape(masked, (-1, classes * width))
        for layer in self.dense:
            features = layer(features)
        return ops.reshape(features, (-1, self.size, self.size, 3))
