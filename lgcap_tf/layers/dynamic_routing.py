"""Routing by agreement (Sabour et al., procedure 1), started from Feng et al.'s part-whole prior."""

from typing import Any

import keras
import numpy as np
from keras import ops

from lgcap_tf.layers.common import Tensor, serializable

_NEVER = -1e9  # a logit that the softmax takes to exactly 0, where -inf would give NaN


def length(capsules: Tensor) -> Tensor:
    """The norm of the last axis, with a finite gradient at zero."""
    return ops.sqrt(ops.sum(ops.square(capsules), axis=-1) + 1e-12)


def squash(capsules: Tensor) -> Tensor:
    """v = ‖s‖² / (1 + ‖s‖²) · s / ‖s‖, with the norms cancelled so that nothing is divided by zero."""
    norm = length(capsules)[..., None]
    return capsules * (norm / (1 + ops.square(norm)))


def part_whole_prior(belongs: np.ndarray, gamma: float) -> np.ndarray:
    """Routing logits [i, j] of γ where part i belongs to whole j and of 1 elsewhere.

    Each row is shifted, which the softmax ignores, so that γ = ∞ is a strict mask.
    """
    excluded = ~belongs & belongs.any(axis=1, keepdims=True)
    return np.where(excluded, max(1 - gamma, _NEVER), 0).astype("float32")


@serializable
class DynamicRouting(keras.Layer):
    """Capsules [m, i, c] and starting logits [i, j], to capsules [m, j, d] and the last routing [m, j, i]."""

    def __init__(self, capsules: int, width: int, iterations: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.capsules, self.width, self.iterations = capsules, width, iterations

    def build(self, below_shape: tuple[int, ...]) -> None:
        count, channels = below_shape[1:]
        # Keeps the sum of evenly routed votes about as long as one capsule below, so that stacks learn.
        spread = self.capsules / (count * self.width) ** 0.5
        shape = (count, channels, self.capsules * self.width)
        self.kernel = self.add_weight(shape, keras.initializers.RandomNormal(0, spread), name="kernel")

    def call(self, below: Tensor, prior: Tensor | None = None) -> tuple[Tensor, Tensor]:
        count = below.shape[1]
        votes = ops.matmul(ops.swapaxes(below, 0, 1), self.kernel)  # [i, m, j d]
        votes = ops.transpose(ops.reshape(votes, (count, -1, self.capsules, self.width)), (1, 2, 0, 3))
        logits = ops.zeros((1, self.capsules, count)) if prior is None else ops.transpose(prior)[None]
        for iteration in range(1, self.iterations + 1):
            routing = ops.softmax(logits, axis=1)  # each capsule below shares itself out among those above
            above = squash(ops.matmul(routing[:, :, None], votes)[:, :, 0])  # [m, j, d]
            if iteration < self.iterations:
                logits = logits + ops.matmul(votes, above[..., None])[..., 0]
        return above, ops.broadcast_to(routing, ops.shape(votes)[:3])
