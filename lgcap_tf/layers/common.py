"""What the layers share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
from keras import ops

# A tensor of whichever backend Keras runs on.
type Tensor = Any

serializable = keras.saving.register_keras_serializable(package="lgcap")


@contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    """The layers that are made inside, and their parts, compute in this precision."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def ink(pixels: Tensor, dtype: str) -> Tensor:
    """Pixels from 0 to 255 as darkness from 1 to 0, so that zero padding looks like more white paper."""
    return 1 - ops.cast(pixels, dtype) / 255


def tied(spread: float, axes: tuple[int, ...]) -> Callable[..., Tensor]:
    """An initialiser that gives nearly the same values all along `axes`.

    Routing starts out arbitrary. If every capsule starts with the same weights, that does not scramble the
    signal, and the capsules drift apart as they learn.
    """

    def initialize(shape: tuple[int, ...], dtype: str | None = None) -> Tensor:
        shared = [1 if axis in axes else size for axis, size in enumerate(shape)]
        return spread * (
            keras.random.normal(shared, dtype=dtype) + 0.1 * keras.random.normal(shape, dtype=dtype)
        )

    return initialize


class Block(keras.Layer):
    """A layer made of other layers."""

    def build(self, *_: Any, **__: Any) -> None:
        """The parts build themselves when first called, which spares Keras tracing the block."""


@serializable
class Linear(keras.Layer):
    """A dense layer on the last axis, as one flat matrix product: the form that is fastest on a CPU.

    If `silent`, it starts at zero.
    """

    def __init__(
        self, width: int, relu: bool = False, bias: bool = True, silent: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.dense = keras.layers.Dense(
            width,
            "relu" if relu else None,
            use_bias=bias,
            kernel_initializer="zeros" if silent else "glorot_uniform",
            dtype=self.dtype_policy,
        )

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.dense.build((None, input_shape[-1]))

    def call(self, inputs: Tensor) -> Tensor:
        outputs = self.dense(ops.reshape(inputs, (-1, inputs.shape[-1])))
        return ops.reshape(outputs, (-1, *inputs.shape[1:-1], self.dense.units))
