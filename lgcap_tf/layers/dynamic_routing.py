"""Routing by agreement (Sabour et al., procedure 1), started from Feng et al.'s part-whole prior."""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from lgcap_tf.layers.common import Tensor, serializable
from lgcap_tf.layers.squash import squash, squash_gradient

_NEVER = -1e9  # a logit that the softmax takes to exactly 0, where -inf would give NaN
_MOST_BLOCKS, _SMALLEST_BLOCK = 8, 128  # saved weights follow these

Blocks = Sequence[Tensor]  # one tensor, cut along its axis i


def part_whole_prior(belongs: np.ndarray, gamma: float) -> np.ndarray:
    """Routing logits [i, j] of γ where part i belongs to whole j and of 1 elsewhere.

    Each row is shifted, which the softmax ignores, so that γ = ∞ is a strict mask.
    """
    excluded = ~belongs & belongs.any(axis=1, keepdims=True)
    return np.where(excluded, max(1 - gamma, _NEVER), 0).astype("float32")


@serializable
class DynamicRouting(keras.Layer):
    """Capsules [m, i, c] and starting logits [i, j], to capsules [m, j, d] and the last routing [m, j, i].

    The votes are by far the largest tensor, and moving them is what takes the time. So the capsules below are
    taken in blocks, whose buffers are reused, and the gradient is written out: automatic differentiation
    would build a tensor as large as the votes for each of their five uses.
    """

    def __init__(self, capsules: int, width: int, iterations: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.capsules, self.width, self.iterations = capsules, width, iterations

    def build(self, below_shape: tuple[int, ...]) -> None:
        count, channels = below_shape[1:]
        blocks = np.array_split(np.arange(count), min(max(count // _SMALLEST_BLOCK, 1), _MOST_BLOCKS))
        self.spans = [(int(block[0]), int(block[-1]) + 1) for block in blocks]
        # Evenly routed votes then sum to a tenth of a capsule's length, however many there are.
        spread = 0.1 * self.capsules / (count * self.width) ** 0.5
        self.kernels = [  # W_ij, as [i, c, j, d]
            self.add_weight(
                (len(block), channels, self.capsules, self.width),
                keras.initializers.RandomNormal(0, spread),
                name=f"kernel_{number}",
            )
            for number, block in enumerate(blocks)
        ]

    def call(self, below: Tensor, prior: np.ndarray | None = None) -> tuple[Tensor, Tensor]:
        start = (
            np.zeros((self.capsules, below.shape[1]), "float32") if prior is None else ops.transpose(prior)
        )

        @ops.custom_gradient
        def route(below: Tensor, *kernels: Tensor) -> Any:
            blocks = [ops.swapaxes(below[:, a:b], 0, 1) for a, b in self.spans]  # [i, m, c]
            votes = [self._votes(block, kernel) for block, kernel in zip(blocks, kernels, strict=True)]
            shape = (ops.shape(below)[0], self.capsules)
            logits = [ops.broadcast_to(start[:, a:b], (*shape, b - a)) for a, b in self.spans]
            rounds = _agree(votes, logits, self.iterations)

            def gradient(*upstream: Tensor) -> tuple[Tensor, ...]:
                for_below, for_kernels = [], []
                for_votes = _votes_gradient(votes, rounds, keras.tree.flatten(upstream)[0])
                for block, kernel, for_block in zip(blocks, kernels, for_votes, strict=True):
                    for_kernels.append(ops.einsum("imc,imv->icv", block, for_block))
                    for_below.append(ops.einsum("imv,icv->imc", for_block, kernel))
                return ops.swapaxes(ops.concatenate(for_below), 0, 1), *for_kernels

            return (rounds[-1].above, ops.concatenate(rounds[-1].routing, axis=2)), gradient

        above, routing = route(below, *(ops.reshape(k, (*k.shape[:2], -1)) for k in self.kernels))
        return above, ops.stop_gradient(routing)

    def _votes(self, below: Tensor, kernel: Tensor) -> Tensor:
        """û = W_ij u_i, as [m, j, i, d]."""
        votes = ops.reshape(ops.matmul(below, kernel), (below.shape[0], -1, self.capsules, self.width))
        return ops.transpose(votes, (1, 2, 0, 3))


class _Round(NamedTuple):
    routing: Blocks  # [m, j, i]
    summed: Tensor  # [m, j, d]
    above: Tensor


def _agree(votes: Blocks, logits: Blocks, iterations: int) -> list[_Round]:
    rounds: list[_Round] = []
    for _ in range(iterations):
        if rounds:
            logits = list(map(operator.add, logits, _agreement(votes, rounds[-1].above)))
        routing = list(map(_softmax, logits))
        summed = _weighted_sum(votes, routing)
        rounds.append(_Round(routing, summed, squash(summed)))
    return rounds


def _votes_gradient(votes: Blocks, rounds: list[_Round], for_above: Tensor) -> Iterator[Tensor]:
    """`_agree` backwards. Each use of the votes adds an outer product, [m, j, i] by [m, j, d]."""
    products: list[tuple[Blocks, Tensor]] = []
    for_logits: Blocks = []
    for now, before in zip(rounds[::-1], [*rounds[-2::-1], None], strict=True):
        for_sum = squash_gradient(now.summed, for_above)
        products.append((now.routing, for_sum))
        if before is not None:
            own = list(map(_softmax_gradient, now.routing, _agreement(votes, for_sum)))
            for_logits = list(map(operator.add, for_logits, own)) if for_logits else own
            products.append((for_logits, before.above))
            for_above = _weighted_sum(votes, for_logits)

    for block in range(len(votes)):
        terms = (ops.transpose(weights[block], (2, 0, 1))[..., None] * vector for weights, vector in products)
        summed = reduce(operator.add, terms)  # [i, m, j, d]
        yield ops.reshape(summed, (summed.shape[0], -1, summed.shape[2] * summed.shape[3]))


def _softmax(logits: Tensor) -> Tensor:
    """Over j: each capsule below shares itself out. `ops.softmax` would transpose that axis to the end."""
    powers = ops.exp(logits - ops.max(logits, axis=1, keepdims=True))
    return powers / ops.sum(powers, axis=1, keepdims=True)


def _softmax_gradient(routing: Tensor, upstream: Tensor) -> Tensor:
    return routing * (upstream - ops.sum(routing * upstream, axis=1, keepdims=True))


def _weighted_sum(votes: Blocks, weights: Blocks) -> Tensor:
    sums = (ops.einsum("mji,mjid->mjd", weight, block) for weight, block in zip(weights, votes, strict=True))
    return reduce(operator.add, sums)


def _agreement(votes: Blocks, capsules: Tensor) -> Blocks:
    return [ops.einsum("mjid,mjd->mji", block, capsules) for block in votes]
