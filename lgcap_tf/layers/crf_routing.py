"""Section 3.4: routing as inference in a CRF. Its nodes are capsules, and its labels the capsules above."""

from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.common import Block, Linear, Tensor, serializable
from lgcap_tf.settings import Variant


@serializable
class UnaryPotentials(Block):
    """log ψ [b, i, j], from two dense layers on each capsule's max-pooled vector [b, i, c]."""

    def __init__(self, capsules: int, hidden: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden = Linear(hidden, relu=True)
        self.logits = Linear(capsules)

    def call(self, pooled: Tensor) -> Tensor:
        return ops.log_softmax(self.logits(self.hidden(pooled)))


@serializable
class LayoutPotentials(keras.Layer):
    """Eq. 4, φ = C g Cᵀ [b, i, k], from the perception field C [b, i, n] and one level of the layout.

    `groups` [b, n] numbers each word's group, with -1 for a word that is in none.
    """

    def call(self, field: Tensor, groups: Tensor) -> Tensor:
        # Eq. 3: 1 within a group, -1 between two groups, and otherwise 0.
        grouped = ops.cast(groups >= 0, self.compute_dtype)
        together = ops.cast(groups[:, :, None] == groups[:, None, :], self.compute_dtype)
        compatibility = (2 * together - 1) * grouped[:, :, None] * grouped[:, None, :]
        return ops.matmul(ops.matmul(field, compatibility), ops.swapaxes(field, 1, 2))


@serializable
class LearnedPotentials(Block):
    """Section 4.4's φ [b, i, k] without a parser: two dense layers on each pair of pooled vectors."""

    def __init__(self, hidden: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # A dense layer on a concatenated pair is the sum of one on each half.
        self.first, self.second = Linear(hidden), Linear(hidden, bias=False)
        self.score = Linear(1)

    def call(self, pooled: Tensor) -> Tensor:
        scores = self.score(ops.relu(self.first(pooled)[:, :, None] + self.second(pooled)[:, None]))[..., 0]
        return (scores + ops.swapaxes(scores, 1, 2)) / 2


@serializable
class MeanField(keras.Layer):
    """Unrolled mean-field inference, Q ← softmax(log ψ + φ Q), giving the marginals [b, i, j].

    φ grows with the product of two capsules' word counts. Where it is large, two capsules that should merge
    swap labels for ever if updated at once, so `in_turn` updates one capsule after another.
    """

    def __init__(self, iterations: int, in_turn: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.iterations, self.in_turn = iterations, in_turn

    def call(self, unary: Tensor, pairs: Tensor) -> Tensor:
        nodes = unary.shape[1]
        marginals = ops.softmax(unary)
        if not self.in_turn:
            pairs *= 1 - ops.eye(nodes, dtype=self.compute_dtype)
            for _ in range(self.iterations):
                marginals = ops.softmax(unary + ops.matmul(pairs, marginals))
            return marginals
        rows, own, pulls = (ops.unstack(tensor, axis=1) for tensor in (marginals, unary, pairs))
        for _ in range(self.iterations):
            for i in range(nodes):
                others = ops.stack([*rows[:i], ops.zeros_like(rows[i]), *rows[i + 1 :]], axis=1)
                rows[i] = ops.softmax(own[i] + ops.sum(pulls[i][..., None] * others, axis=1))
        return ops.stack(rows, axis=1)


@serializable
class CRFRouting(Block):
    """One layer's routing weights r [b, i, j], in any of Table 4's variants.

    Takes each capsule's max-pooled vector [b, i, c], the perception field [b, i, n], a level of the layout
    [b, n], and `occupied` [b, i]: padding and pruned words neither vote nor sway the others.
    `floor` is a share of each vote that is spread evenly, so that no capsule above is left empty.
    """

    def __init__(
        self,
        capsules: int,
        variant: Variant,
        hidden: int,
        iterations: int,
        in_turn: bool,
        floor: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.capsules, self.variant, self.floor = capsules, variant, floor
        if variant != "none":
            self.unary = UnaryPotentials(capsules, hidden)
        if variant in ("learned", "parser"):
            self.pairs = LearnedPotentials(hidden) if variant == "learned" else LayoutPotentials()
            self.mean_field = MeanField(iterations, in_turn)

    def call(self, pooled: Tensor, field: Tensor, groups: Tensor, occupied: Tensor) -> Tensor:
        if self.variant == "none":
            return uniform_routing(occupied, self.capsules)
        unary = self.unary(pooled)
        if self.variant == "unary":
            marginals = ops.softmax(unary)
        else:
            pairs = self.pairs(pooled) if self.variant == "learned" else self.pairs(field, groups)
            marginals = self.mean_field(unary, pairs * occupied[:, None])
        if self.floor:
            marginals = (1 - self.floor) * marginals + self.floor / self.capsules
        return marginals * occupied[..., None]


def uniform_routing(occupied: Tensor, capsules: int) -> Tensor:
    return ops.repeat(occupied[..., None], capsules, axis=-1) / capsules


def propagate_field(routing: Tensor, field: Tensor) -> Tensor:
    """Eq. 5, C′ = Rᵀ C: how much of each word each capsule above has taken in, [b, j, n]."""
    return ops.einsum("bij,bin->bjn", routing, field)
