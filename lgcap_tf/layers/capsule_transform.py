"""Eq. 1, x_j = Σ_i r_ij W_ij x_i, as one convolution whose kernel has the routing folded in.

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
            merged = _route(capsules, routing)
            summed = ops.stack(
                [_convolve(merged[..., j, :], self.kernel[:, 0, :, j]) for j in range(above)], axis=3
            )
        else:
            maps = ops.reshape(capsules, (-1, rows, columns, below * channels))
            kernel = ops.reshape(self.kernel, (taps, below * channels, above, width))
            summed = _convolve_gated(maps, ops.repeat(routing, channels, axis=1), kernel)
        return summed + _route(capsules, routing) if self.skip else summed


@serializable
class WordCapsuleTransform(keras.Layer):
    """Eq. 1 at layer 0, where x_n = v ⊙ w_n: Σ_n r_nj W_nj (v ⊙ w_n) = (Σ_n r_nj W_nj diag(w_n)) v.

    Takes v [b, y, x, c], w [b, n, c] and routing [b, n, j], so the word capsules are never built either.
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
        gates = words[..., None] * routing[:, :, None]  # [b, n, c, j]
        if self.shared:
            gates = ops.sum(gates, axis=1, keepdims=True)
        return _convolve_each(image, ops.einsum("bncj,tncjd->btcjd", gates, self.kernel))


def _route(capsules: Tensor, routing: Tensor) -> Tensor:
    """Σ_i r_ij x_i."""
    return ops.einsum("byxic,bij->byxjc", capsules, routing)


def _convolve_gated(maps: Tensor, gates: Tensor, kernel: Tensor) -> Tensor:
    """Convolve maps [b, y, x, c] with kernel [t, c, j, d] scaled by gates [b, c, j]."""
    (rows, columns), (above, width) = maps.shape[1:3], kernel.shape[2:]
    if rows * columns > width:
        return _convolve_each(maps, gates[:, None, :, :, None] * kernel)
    # A map this small is less to scale than the kernel, and leaves one product for the whole batch.
    return ops.stack(
        [_convolve(maps * gates[:, None, None, :, j], kernel[:, :, j]) for j in range(above)], axis=3
    )


def _convolve(maps: Tensor, kernel: Tensor) -> Tensor:
    """Convolve maps [b, y, x, c] with one kernel [t, c, d]."""
    taps, channels, width = kernel.shape
    patches = ops.reshape(_patches(maps, taps), (-1, taps * channels))
    return ops.reshape(ops.matmul(patches, ops.reshape(kernel, (-1, width))), (-1, *maps.shape[1:3], width))


def _convolve_each(maps: Tensor, kernels: Tensor) -> Tensor:
    """Convolve each of maps [b, y, x, c] with its own of kernels [b, t, c, j, d]."""
    (rows, columns), (taps, channels, above, width) = maps.shape[1:3], kernels.shape[1:]
    patches = ops.reshape(_patches(maps, taps), (-1, rows * columns, taps * channels))
    capsules = ops.matmul(patches, ops.reshape(kernels, (-1, taps * channels, above * width)))
    return ops.reshape(capsules, (-1, rows, columns, above, width))


def _patches(maps: Tensor, taps: int) -> Tensor:
    """The square around each cell, padded with zeros: [b, y, x, t·c]."""
    if taps == 1:
        return maps
    (rows, columns), size = maps.shape[1:3], round(taps**0.5)
    padded = ops.pad(maps, [(0, 0), (size // 2, size // 2), (size // 2, size // 2), (0, 0)])
    shifted = [padded[:, y : y + rows, x : x + columns] for y in range(size) for x in range(size)]
    return ops.concatenate(shifted, axis=-1)
