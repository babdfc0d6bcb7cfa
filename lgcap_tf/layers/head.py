"""Section 4.2's classifier."""

from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.common import Linear, Tensor, serializable, tied


@serializable
class AnswerHead(keras.Layer):
    """A 1×1 convolution, average pooling and two dense layers: [b, y, x, i, c] to logits [b, answers]."""

    def __init__(
        self, answers: int, width: int, hidden: int, tied_start: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.width, self.tied_start = width, tied_start
        self.hidden = Linear(hidden, relu=True)
        self.logits = Linear(answers)

    def build(self, input_shape: tuple[int, ...]) -> None:
        capsules, channels = input_shape[-2:]
        spread = (capsules * channels) ** -0.5
        initializer = (
            tied(spread, axes=(0,)) if self.tied_start else keras.initializers.RandomNormal(0, spread)
        )
        self.kernel = self.add_weight((capsules, channels, self.width), initializer, name="kernel")
        self.bias = self.add_weight((self.width,), "zeros", name="bias")

    def call(self, capsules: Tensor) -> Tensor:
        rows, columns, count, channels = capsules.shape[1:]
        cells = ops.matmul(
            ops.reshape(capsules, (-1, count * channels)), ops.reshape(self.kernel, (-1, self.width))
        )
        pooled = ops.mean(ops.reshape(ops.relu(cells + self.bias), (-1, rows * columns, self.width)), axis=1)
        return self.logits(self.hidden(pooled))
