"""From pixels to the lowest capsules (Feng et al., section 3, after Sabour et al.)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from lgcap_tf.layers.batch_norm import BatchNormalization
from lgcap_tf.layers.common import Block, Tensor, ink, serializable
from lgcap_tf.layers.squash import squash


@serializable
class PrimaryCapsules(Block):
    """Convolutions, the last cut into `types` capsules a cell: pixels [m, y, x, 3] to [m, y, x, types, c].

    `strides` has one entry more than `channels`, for the capsules' own convolution.
    """

    def __init__(
        self,
        channels: Sequence[int],
        strides: Sequence[int],
        types: int,
        width: int,
        kernel_size: int,
        padding: str = "valid",
        normalize: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.types, self.width = types, width
        self.convolutions = [
            keras.layers.Conv2D(filters, kernel_size, stride, padding, use_bias=not normalize)
            for filters, stride in zip([*channels, types * width], strides, strict=True)
        ]
        self.norms = [BatchNormalization() if normalize else keras.layers.Identity() for _ in strides]

    def call(self, pixels: Tensor, training: bool = False) -> Tensor:
        features = ink(pixels, self.compute_dtype)
        for depth, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            features = norm(convolution(ops.relu(features) if depth else features), training=training)
        return squash(ops.reshape(features, (-1, *features.shape[1:3], self.types, self.width)))

    def cell_centres(self, size: int) -> np.ndarray:
        """Where each row (or column) of cells looks in an image of this size, from 0 to 1."""
        first, step, cells = 0.5, 1, size
        for convolution in self.convolutions:
            kernel, stride, below = convolution.kernel_size[0], convolution.strides[0], cells
            cells = convolution.compute_output_shape((1, below, below, 1))[1]
            padding_before = max((cells - 1) * stride + kernel - below, 0) // 2
            first, step = first + step * ((kernel - 1) / 2 - padding_before), step * stride
        return (first + step * np.arange(cells)) / size
