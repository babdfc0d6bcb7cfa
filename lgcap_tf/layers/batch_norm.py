"""Batch norm within fixed groups of images, so that a batch gives one result however it is shared out."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.common import Tensor, serializable

_GROUPS = ContextVar("groups", default=1)


@contextmanager
def in_groups(count: int) -> Iterator[None]:
    """Inside, a batch in training is normalised as `count` equal groups of neighbouring rows."""
    token = _GROUPS.set(count)
    try:
        yield
    finally:
        _GROUPS.reset(token)


@serializable
class BatchNormalization(keras.layers.BatchNormalization):  # saved weights are filed under this name
    """On the last axis. Keras's default momentum of 0.99 leaves the statistics stale in a short run."""

    def __init__(self, momentum: float = 0.9, **kwargs: Any) -> None:
        super().__init__(momentum=momentum, **kwargs)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not (training and self.trainable):
            return super().call(inputs)
        grouped = ops.reshape(ops.cast(inputs, "float32"), (_GROUPS.get(), -1, inputs.shape[-1]))
        mean = ops.mean(grouped, axis=1, keepdims=True)
        # Centring is linear and leaves the variance alone, so the variance's gradient skips the mean.
        variance = ops.mean(ops.square(grouped - ops.stop_gradient(mean)), axis=1, keepdims=True)
        for moving, now in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(self.momentum * moving + (1 - self.momentum) * ops.mean(now, axis=(0, 1)))
        scale = self.gamma * ops.rsqrt(variance + self.epsilon)
        normalised = grouped * scale + (self.beta - mean * scale)
        return ops.cast(ops.reshape(normalised, (-1, *inputs.shape[1:])), self.compute_dtype)
