"""Feng et al.'s aggregation layer."""

from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.common import Tensor, serializable


@serializable
class PartAttention(keras.Layer):
    """Eq. 1: C = softmax(Q Kᵀ / √d_k) V, with Q from the part words and K and V from the capsules.

    Capsules [m, i, c] and word vectors [j, e] give a capsule for each word [m, j, d] and attention [m, j, i].
    All capsules share the two projections, so K and V need never be built.
    """

    def __init__(self, width: int, key_width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.key_width = width, key_width

    def build(self, capsules_shape: tuple[int, ...], words_shape: tuple[int, ...]) -> None:
        channels, normal = capsules_shape[-1], keras.initializers.RandomNormal
        self.to_query = self.add_weight((words_shape[-1], self.key_width), "lecun_normal", name="to_query")
        # A capsule has at most unit length, not unit variance.
        self.to_key = self.add_weight((channels, self.key_width), normal(0, 1), name="to_key")
        self.to_value = self.add_weight((channels, self.width), normal(0, 1), name="to_value")

    def call(self, capsules: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        queries = ops.matmul(words, self.to_query) / self.key_width**0.5
        probes = ops.matmul(queries, ops.transpose(self.to_key))  # [j, c]
        attention = ops.softmax(ops.matmul(probes, ops.swapaxes(capsules, 1, 2)))  # [m, j, i]
        return ops.matmul(ops.matmul(attention, capsules), self.to_value), attention
