"""Eq. 1, x_j = Σ_i r_ij W_ij x_i, as convolutions that have the routing folded in.

No vote W_ij x_i is ever built. Capsules are maps, [b, y, x, capsule, channel].
"""

from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.common import Tensor, serializable, tied


@serializable
class CapsuleTransform(keras.Layer):
    """Eq. 1 on capsules [b, y, x, i, c] and routing [b, i, j], giving [b, y, x, j, width].

    With `shared`, W_ij is the same for every i. With `skip`, a vote is W_ij x_i + x_i, so the skip connection
    is routed too. With `tied_start`, every W_ij starts nearly the same.
    """

    def __init__(
        self,
        width: int,
        kernel_size: int,
        shared: bool = False,
        skip: bool = False,
        tied_start: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.width, self.kernel_size = width, kernel_size
        self.shared, self.skip, self.tied_start = shared, skip, tied_start

    def build(self, capsules_shape: tuple[int, ...], routing_shape: tuple[int, ...]) -> None:
        (below, channels), above, taps = capsules_shape[-2:], routing_shape[-1], self.kernel_size**2
        spread = (taps * channels) ** -0.5 * (0.15 if self.skip else 0.75)
        initializer = (
            tied(spread, axes=(1, 3)) if self.tied_start else keras.initializers.RandomNormal(0, spread)
        )
        shape = (taps, 1 if self.shared else below, channels, above, self.width)
        self.kernel = self.add_weight(shape, initializer, name="kernel")

    def call(self, capsules: Tensor, routing: Tensor) -> Tensor:
        (rows, columns, below, channels), (taps, _, _, above, width) = capsules.shape[1:], self.kernel.shape
        if self.shared:
            gated = ops.unstack(_route(capsules, routing), axis=3)
        else:
            maps = ops.reshape(capsules, (-1, rows, columns, below * channels))
            gates = ops.repeat(routing, channels, axis=1)[:, None, None]
            gated = [maps * gate for gate in ops.unstack(gates, axis=-1)]
        kernels = ops.unstack(ops.reshape(self.kernel, (taps, -1, above, width)), axis=2)
        summed = ops.stack(list(map(_convolve, gated, kernels)), axis=3)
        return summed + _route(capsules, routing) if self.skip else summed


@serializable
class WordCapsuleTransform(keras.Layer):
    """Eq. 1 at layer 0, where x_n = v ⊙ w_n: Σ_n r_nj W_nj (v ⊙ w_n) = (Σ_n r_nj W_nj diag(w_n)) v.

    Takes v [m, y, x, c], w [b, n, c] and routing [b, n, j], so the word capsules are never built either.
    b is m images of equally many questions, which share one product with their image.
    With `shared`, W_nj is the same for every n.
    """

    def __init__(self, width: int, kernel_size: int, shared: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.kernel_size, self.shared = width, kernel_size, shared

    def build(self, words_shape: tuple[int, ...], routing_shape: tuple[int, ...]) -> None:
        (positions, channels), above, taps = words_shape[1:], routing_shape[-1], self.kernel_size**2
        initializer = keras.initializers.RandomNormal(0, (taps * channels) ** -0.5)
        self.kernel = self.add_weight(
            (taps, 1 if self.shared else positions, channels, above, self.width), initializer, name="kernel"
        )

    def call(self, image: Tensor, words: Tensor, routing: Tensor) -> Tensor:
        (rows, columns, channels), (taps, positions, _, above, width) = image.shape[1:], self.kernel.shape
        images, by_channel, kernels = ops.shape(image)[0], ops.transpose(words, (2, 0, 1)), []
        weights = ops.reshape(ops.transpose(self.kernel, (3, 2, 1, 0, 4)), (above, channels, positions, -1))
        # One capsule above at a time, so that the transposes stay in the cache.
        for shares, weight in zip(ops.unstack(routing, axis=2), ops.unstack(weights), strict=True):
            gates = by_channel * shares  # [c, b, n]
            kernel = ops.matmul(ops.sum(gates, axis=2, keepdims=True) if self.shared else gates, weight)
            kernel = ops.reshape(kernel, (channels, images, -1, taps, width))
            kernels.append(ops.transpose(kernel, (1, 3, 0, 2, 4)))  # [m, t, c, question, d]
        kernel = ops.reshape(ops.concatenate(kernels, axis=-1), (images, taps * channels, -1))
        patches = ops.reshape(_patches(image, taps), (images, rows * columns, taps * channels))
        summed = ops.matmul(patches, kernel)
        by_question = ops.swapaxes(ops.reshape(summed, (images, rows * columns, -1, above * width)), 1, 2)
        return ops.reshape(by_question, (-1, rows, columns, above, width))


def _route(capsules: Tensor, routing: Tensor) -> Tensor:
    """Σ_i r_ij x_i."""
    return ops.einsum("byxic,bij->byxjc", capsules, routing)


def _convolve(maps: Tensor, kernel: Tensor) -> Tensor:
    """Convolve maps [b, y, x, c] with one kernel [t, c, d]."""
    taps, channels, width = kernel.shape
    if taps == 1:
        product = ops.matmul(ops.reshape(maps, (-1, channels)), kernel[0])
        return ops.reshape(product, (-1, *maps.shape[1:3], width))
    return ops.conv(maps, ops.reshape(kernel, (round(taps**0.5), -1, channels, width)), padding="same")


def _patches(maps: Tensor, taps: int) -> Tensor:
    """The square around each cell, padded with zeros: [b, y, x, t·c]."""
    if taps == 1:
        return maps
    (rows, columns), size = maps.shape[1:3], round(taps**0.5)
    padded = ops.pad(maps, [(0, 0), (size // 2, size // 2), (size // 2, size // 2), (0, 0)])
    shifted = [padded[:, y : y + rows, x : x + columns] for y in range(size) for x in range(size)]
    return ops.concatenate(shifted, axis=-1)
