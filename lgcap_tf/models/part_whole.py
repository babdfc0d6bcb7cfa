"""The part-whole capsule network (Feng et al., section 3). Axis letters are those of `lgcap_tf.layers`."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import msgspec
import numpy as np
from keras import ops

from lgcap_tf import layers
from lgcap_tf.layers.common import Tensor, serializable
from lgcap_tf.layers.dynamic_routing import part_whole_prior
from lgcap_tf.layers.squash import length, squash
from lgcap_tf.settings import CapsuleSettings


@serializable
class PartWholeCapsules(keras.Model):
    """Table 1's four networks. `parts` gives each class's parts, as rows of `word_vectors`.

    Inputs, by name:
        pixels [m, y, x, 3]

    Outputs, by name:
        capsules [m, class, d] and their lengths [m, class]
        logits [m, class]: each length, read as the chance that the class is present, as log odds
        routing [m, class, i]: from the layer below, which but for `capsnet` has a capsule for each part
        attention [m, part, y, x], in the `attention` variant
    """

    def __init__(
        self, settings: dict[str, Any], parts: Sequence[Sequence[int]], vector_size: int, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.sizes = sizes = msgspec.convert(dict(settings), CapsuleSettings)
        self.belongs = np.zeros((len(set().union(*parts)), len(parts)), bool)  # [part, class]
        for whole, its_parts in enumerate(parts):
            self.belongs[list(its_parts), whole] = True
        part_count, classes = self.belongs.shape
        self.word_vectors = self.add_weight(
            (part_count, vector_size), "zeros", trainable=False, name="word_vectors"
        )

        self.primary = layers.PrimaryCapsules(
            sizes.channels,
            sizes.strides,
            sizes.primary_types,
            sizes.primary_width,
            sizes.kernel_size,
            sizes.padding,
            sizes.batch_norm,
        )
        if sizes.variant == "attention":
            self.attention = layers.PartAttention(sizes.part_width, sizes.key_width)
        elif sizes.variant != "capsnet":
            self.to_parts = layers.DynamicRouting(
                part_count, sizes.part_width, sizes.iterations, dtype="float32"
            )
        if sizes.variant == "word-concat":
            self.project_words = keras.layers.Dense(sizes.part_width)
        self.to_classes = layers.DynamicRouting(classes, sizes.class_width, sizes.iterations, dtype="float32")

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "settings": msgspec.to_builtins(self.sizes),
            "parts": [np.flatnonzero(its_parts).tolist() for its_parts in self.belongs.T],
            "vector_size": self.word_vectors.shape[1],
        }

    def set_word_vectors(self, vectors: np.ndarray) -> None:
        """Each is scaled to entries of about 1, so that one recipe suits every source of vectors."""
        self.word_vectors.assign(vectors / np.sqrt(np.mean(np.square(vectors), axis=1, keepdims=True)))

    def build(self, input_shape: dict[str, tuple[int, ...]]) -> None:
        size = input_shape["pixels"][1]
        capsules = self.call({"pixels": ops.zeros((1, size, size, 3))})["capsules"]
        if self.sizes.decoder:
            self.decoder = layers.Decoder(size)
            self.decoder(capsules, ops.zeros((1,), "int32"))

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        grid = self.primary(inputs["pixels"], training=training)  # [m, y, x, type, c]
        below, prior, outputs = ops.reshape(grid, (-1, math.prod(grid.shape[1:4]), grid.shape[4])), None, {}

        if self.sizes.variant == "attention":
            parts, attention = self.attention(below, ops.convert_to_tensor(self.word_vectors))
            below, prior = squash(parts), part_whole_prior(self.belongs, self.sizes.gamma)
            outputs["attention"] = ops.sum(ops.reshape(attention, (-1, len(prior), *grid.shape[1:4])), -1)
        elif self.sizes.variant != "capsnet":
            below, _ = self.to_parts(below)
        if self.sizes.variant == "word-concat":
            words = squash(self.project_words(self.word_vectors))
            below = ops.concatenate([below, ops.broadcast_to(words, ops.shape(below))], axis=-1)

        capsules, routing = self.to_classes(below, prior)
        lengths = length(capsules)
        logits = ops.log(lengths) - ops.log(ops.maximum(1 - lengths, 1e-6))
        return outputs | {"capsules": capsules, "lengths": lengths, "logits": logits, "routing": routing}

    def floats_per_image(self, size: int) -> int:
        """About how large the largest tensor is: the first feature map, or a layer's votes."""
        routers = (layer for layer in self.layers if isinstance(layer, layers.DynamicRouting))
        votes = (
            sum(kernel.shape[0] for kernel in router.kernels) * router.capsules * router.width
            for router in routers
        )
        return max((size // self.sizes.strides[0]) ** 2 * self.sizes.channels[0], *votes)
