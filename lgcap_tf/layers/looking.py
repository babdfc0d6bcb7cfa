"""Capsules for scenes and photos on a CPU: each is a vector that reads its words and looks at the image."""

from typing import Any

import numpy as np
from keras import ops

from lgcap_tf.layers.batch_norm import BatchNormalization
from lgcap_tf.layers.common import Block, Linear, Tensor, serializable

_SIDES = 4


@serializable
class CellEncoder(Block):
    """A feature map [m, y, x, c] to a key and a value for each cell. Only the values say where it is."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keys, self.keys_norm, self.values = (
            Linear(width, bias=False),
            BatchNormalization(),
            Linear(width),
        )

    def call(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        rows, columns, channels = features.shape[1:]
        cells = ops.reshape(with_coordinates(features), (-1, rows * columns, channels + 2))
        # Centred and not of unit length: the many background cells get short keys, and so draw no gaze.
        keys = self.keys_norm(self.keys(cells[..., :channels]), training=training)
        return keys / (2 * keys.shape[-1] ** 0.5), self.values(cells)


def with_coordinates(maps: Tensor) -> Tensor:
    """Appends each cell's row and column, from -1 to 1, to maps [m, y, x, c]."""
    lines = (np.linspace(-1, 1, size, dtype="float32") for size in maps.shape[1:3])
    grid = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    return ops.concatenate([maps, ops.zeros_like(maps[..., :1]) + grid], axis=-1)


@serializable
class WordReader(Block):
    """Each capsule [b, j, d] attends to the words [b, n, d] that its perception field [b, j, n] holds."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query = Linear(width)

    def call(self, capsules: Tensor, words: Tensor, field: Tensor) -> Tensor:
        matches = ops.einsum("bjd,bnd->bjn", self.query(capsules), words) / words.shape[-1] ** 0.5
        weights = ops.softmax(matches) * field
        return ops.matmul(weights / (ops.sum(weights, axis=-1, keepdims=True) + 1e-6), words)


@serializable
class Look(Block):
    """Capsules [b, j, d] attend to the cells, steered by their `control` [b, j, d], and take in the sight.

    A cell scores by its key, and by whether it lies on, or to one side of, what the capsules of the layer
    below looked at: their `gaze` [b, j, y, x]. Returns the capsules and their own gaze.
    The cells are [m, s, c], and b is m images of equally many questions.
    """

    def __init__(self, width: int, key_width: int, capsules: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query, self.relate = (
            Linear(outputs, silent=True) for outputs in (key_width + 1, capsules * (_SIDES + 1))
        )
        self.seen_norm = BatchNormalization()
        self.lift, self.hidden, self.update = Linear(width), Linear(2 * width, relu=True), Linear(width)

    def call(
        self,
        capsules: Tensor,
        control: Tensor,
        sought: Tensor,
        keys: Tensor,
        values: Tensor,
        gaze: Tensor,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        (count, rows, columns), (cells, channels) = gaze.shape[1:], keys.shape[1:]
        intent = ops.concatenate([capsules, control], axis=-1)
        query = self.query(intent)
        by_image = ops.reshape(query[..., 1:] + sought, (ops.shape(keys)[0], -1, channels))
        scores = ops.reshape(ops.einsum("mqc,msc->mqs", by_image, keys), (-1, count, cells))
        scores = scores + query[..., :1] + relate(self.relate(intent), gaze)

        attention = ops.softmax(scores)
        seen = ops.matmul(ops.reshape(attention, (ops.shape(keys)[0], -1, cells)), values)
        # Attention forgets how much matched, which is what counting needs.
        amount = ops.sum(ops.sigmoid(scores - 3), axis=-1, keepdims=True)
        seen = [ops.reshape(seen, (-1, count, channels)), ops.tanh(amount / np.array([1, 4, 16], "float32"))]
        seen = self.lift(self.seen_norm(ops.concatenate(seen, axis=-1), training=training))
        change = self.update(
            self.hidden(ops.concatenate([capsules + control, seen, seen * control], axis=-1))
        )
        return capsules + change, ops.reshape(attention, (-1, count, rows, columns))


def relate(weights: Tensor, gaze: Tensor) -> Tensor:
    """Scores [b, j, s] from weights [b, j, 5 i] on gaze i's share on each side of a cell, and on the cell."""
    count, rows, columns = gaze.shape[1:]
    down, across, on = (weights[..., start * count : end * count] for start, end in ((0, 2), (2, 4), (4, 5)))
    by_row = ops.matmul(down, _shares_beside(ops.sum(gaze, axis=3)))[..., None]
    by_column = ops.matmul(across, _shares_beside(ops.sum(gaze, axis=2)))[:, :, None]
    here = ops.matmul(on, ops.sqrt(ops.reshape(gaze, (-1, count, rows * columns)) + 1e-4))
    return 3 * (ops.reshape(by_row + by_column, (-1, count, rows * columns)) + here)


def _shares_beside(shares: Tensor) -> Tensor:
    """From shares [b, i, x] along a line, how much lies before each place and how much after: [b, 2 i, x]."""
    before = np.triu(np.ones((shares.shape[-1],) * 2, "float32"), 1)
    sides = [ops.matmul(shares, ops.cast(side, shares.dtype)) for side in (before, before.T)]
    return ops.concatenate(sides, axis=1)
