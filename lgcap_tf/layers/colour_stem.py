"""The stem of the `fast` recipe, whose cells are the image's commonest colours."""

import math
from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.batch_norm import BatchNormalization
from lgcap_tf.layers.common import Block, Linear, Tensor, serializable


@serializable
class ColourStem(Block):
    """Embeds each colour of a palette: RGB [m, s, 3] from 0 to 255 to unit vectors [m, s, width].

    Random Fourier features spread out shades that differ by a few units, so that each can have its own name.
    """

    def __init__(self, width: int, frequencies: int = 64, bandwidth: float = 4.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.frequencies = self.add_weight(
            (3, frequencies),
            keras.initializers.RandomNormal(stddev=bandwidth),
            trainable=False,
            name="frequencies",
        )
        self.hidden = Linear(2 * width, relu=True)
        self.embed = Linear(width, bias=False)
        self.norm = BatchNormalization()

    def call(self, colours: Tensor, training: bool = False) -> Tensor:
        phase = 2 * math.pi * ops.matmul(ops.cast(colours, self.compute_dtype) / 255, self.frequencies)
        waves = ops.concatenate([ops.sin(phase), ops.cos(phase)], axis=-1)
        return ops.normalize(self.norm(self.embed(self.hidden(waves)), training=training))
