"""Whether all that a question names is in the image."""

from typing import Any

from keras import ops

from lgcap_tf.layers.common import Block, Linear, Tensor, serializable

_NO_SHORTFALL = -1e4


@serializable
class Presence(Block):
    """The log-odds [b, rivals] that each question is grounded in each image of its group.

    Takes the cells' keys and values [m, s, ...], the words and their queries [b, n, ...], and which of them
    are occupied. Each word learns how good a match to expect, and one that names nothing expects none.
    A question is as grounded as the word that falls furthest short.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.expectation = Linear(1, silent=True)
        self.salience = Linear(1, bias=False, silent=True)  # an axis is black too, but is no series

    def call(
        self, keys: Tensor, values: Tensor, words: Tensor, queries: Tensor, occupied: Tensor, rivals: int = 1
    ) -> Tensor:
        keys = ops.concatenate([keys, self.salience(values)], axis=-1)
        queries = ops.concatenate([queries, ops.ones_like(queries[..., :1])], axis=-1)
        shortfall = self.expectation(words) - ops.max(match_in_groups(keys, queries, rivals), axis=3)
        shortfall = ops.where(ops.cast(occupied, "bool")[..., None], shortfall, _NO_SHORTFALL)
        return -ops.logsumexp(shortfall, axis=1)


def match_in_groups(keys: Tensor, queries: Tensor, rivals: int) -> Tensor:
    """Each word against each cell of its own group of `rivals` neighbouring images: [b, n, rivals, s].

    The images have equally many questions, one after another.
    """
    (cells, channels), words = keys.shape[1:], queries.shape[1]
    grouped_keys = ops.reshape(keys, (-1, rivals * cells, channels))
    grouped_queries = ops.reshape(queries, (ops.shape(grouped_keys)[0], -1, channels))
    matches = ops.matmul(grouped_queries, ops.swapaxes(grouped_keys, 1, 2))
    return ops.reshape(matches, (-1, words, rivals, cells))
