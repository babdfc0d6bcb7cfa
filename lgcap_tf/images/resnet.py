"""A frozen ResNet (He et al., 2016), with its batch norms folded into the convolutions."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from lgcap_tf.layers.common import serializable

_WIDTH = 64  # of the first convolution, and inside the first stage's blocks


class FrozenConv(keras.Layer):
    def __init__(self, channels: int, width: int, size: int, stride: int = 1) -> None:
        super().__init__(dtype="float32")
        self.stride = stride
        self.kernel = self.add_weight((size, size, channels, width), "zeros", trainable=False, name="kernel")
        self.bias = self.add_weight((width,), "zeros", trainable=False, name="bias")
        self.built = True

    def call(self, maps: tf.Tensor) -> tf.Tensor:
        # As in PyTorch. With a stride of 2, "SAME" would pad one side more than the other.
        margin = [self.kernel.shape[0] // 2] * 2
        padding = "SAME" if self.stride == 1 else [[0, 0], margin, margin, [0, 0]]
        return tf.nn.bias_add(tf.nn.conv2d(maps, self.kernel, self.stride, padding), self.bias)


class ResidualBlock(keras.Layer):
    def __init__(self, channels: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__(dtype="float32")
        self.channels = 4 * width if bottleneck else width
        shapes = (
            [(channels, width, 1, 1), (width, width, 3, stride), (width, self.channels, 1, 1)]
            if bottleneck
            else [(channels, width, 3, stride), (width, width, 3, 1)]
        )
        self.convs = [FrozenConv(*shape) for shape in shapes]
        reshapes = stride > 1 or channels != self.channels
        self.shortcut = FrozenConv(channels, self.channels, 1, stride) if reshapes else None
        self.built = True

    def call(self, maps: tf.Tensor) -> tf.Tensor:
        residual = maps
        for conv in self.convs[:-1]:
            residual = tf.nn.relu(conv(residual))
        return tf.nn.relu(self.convs[-1](residual) + (self.shortcut(maps) if self.shortcut else maps))


@serializable
class ResNet(keras.Layer):
    """RGB pixels [m, y, x, 3], from 0 to 255, to features. `depths` counts each stage's blocks from conv2."""

    def __init__(self, depths: Sequence[int], bottleneck: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.depths, self.bottleneck = list(depths), bottleneck
        self.mean = self.add_weight((3,), "zeros", trainable=False, name="mean")
        self.std = self.add_weight((3,), "ones", trainable=False, name="std")
        self.first, self.blocks = FrozenConv(3, _WIDTH, 7, 2), []
        channels = _WIDTH
        for stage, depth in enumerate(depths):
            for place in range(depth):
                stride = 2 if stage and not place else 1
                self.blocks.append(ResidualBlock(channels, _WIDTH << stage, stride, bottleneck))
                channels = self.blocks[-1].channels
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"depths": list(self.depths), "bottleneck": self.bottleneck}

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        maps = tf.nn.relu(self.first((tf.cast(pixels, tf.float32) / 255 - self.mean) / self.std))
        # Nothing is negative here, so the zeros never win.
        maps = tf.nn.max_pool2d(tf.pad(maps, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")
        for block in self.blocks:
            maps = block(maps)
        return maps
