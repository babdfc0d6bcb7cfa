"""What the `fast` recipe knows of each colour: its shape and place, and how it stands among the others."""

from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.batch_norm import BatchNormalization
from lgcap_tf.layers.common import Block, Linear, Tensor, serializable


@serializable
class OutlineEncoder(Block):
    """Outlines [m, s, 2, strip, 5] and curves [m, s, strip, ...] to a vector a colour, [m, s, width].

    `lgcap_tf.images` describes the inputs. The colours themselves are not among them, so what is learned
    about a shape holds in any colour.
    """

    def __init__(self, width: int, strip_width: int = 32, comparisons: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.column_pairs, self.column_fours, self.row_fours = (
            Linear(strip_width, relu=True) for _ in range(3)
        )
        self.project_strips, self.strips_norm = Linear(width, bias=False), BatchNormalization()
        self.summary_norm, self.project_summary = BatchNormalization(), Linear(width)
        self.comparisons = [PeerComparison(width) for _ in range(comparisons)]
        self.norm = keras.layers.LayerNormalization()

    def call(self, outlines: Tensor, curves: Tensor, training: bool = False) -> Tensor:
        outlines, curves = ops.cast(outlines, self.compute_dtype), ops.cast(curves, self.compute_dtype)
        share, along, across, first, last = ops.split(outlines, 5, axis=-1)
        touched = ops.cast(share > 0, self.compute_dtype)
        strips = [touched, 3 * ops.sqrt(share), along, 2 * across, 2 * first, 2 * last, 2 * (last - first)]
        columns, rows = ops.unstack(ops.concatenate(strips, axis=-1), axis=2)
        columns = self.column_pairs(_join_strips(ops.concatenate([columns, curves], axis=-1), 2))
        columns, rows = self.column_fours(_join_strips(columns, 2)), self.row_fours(_join_strips(rows, 4))
        placed = ops.concatenate([columns, rows], axis=-1)  # [m, s, strip / 4, c]

        area, out_of_reach = ops.mean(share[:, :, 0], axis=2), 2 * (1 - touched)
        centre = ops.mean(share * across, axis=(3, 4)) / (area + 1e-9)
        bounds = ops.min(first + out_of_reach, axis=(3, 4)), ops.max(last - out_of_reach, axis=(3, 4))
        measures = ops.concatenate([4 * ops.sqrt(area), centre, *bounds], axis=-1)  # [m, s, 7]
        summary = [
            measures,
            ops.log(area + 1e-5),
            area / (ops.max(area, axis=1, keepdims=True) + 1e-6),
            ops.mean(touched, axis=(3, 4)),
            ops.mean(curves, axis=2),
            ops.mean(columns, axis=2),
            ops.max(placed, axis=2),
        ]
        cells = self.project_summary(self.summary_norm(ops.concatenate(summary, axis=-1), training=training))
        detail = self.project_strips(_join_strips(placed, placed.shape[2])[:, :, 0])
        cells += 0.5 * self.strips_norm(detail, training=training)
        for compare in self.comparisons:
            cells = compare(cells, measures)
        return self.norm(cells)


@serializable
class PeerComparison(Block):
    """A residual block on cells [m, s, width] in which each cell learns its rank among the others.

    For each trait, a cell counts the cells that it beats less those that beat it, and a learned gate says
    which cells count. Some traits are learned. The rest are `measures` [m, s, ...], compared to the pixel.
    """

    MEASURE_GAIN = 200.0  # the image spans 2, so this makes a pixel about 1

    def __init__(self, width: int, learned_traits: int = 24, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.learned_traits = learned_traits
        self.norm = keras.layers.LayerNormalization()
        self.traits, self.hidden, self.update = (
            Linear(learned_traits),
            Linear(width, relu=True),
            Linear(width),
        )

    def build(self, cells_shape: tuple[int, ...], measures_shape: tuple[int, ...]) -> None:
        self.gates = Linear(self.learned_traits + measures_shape[-1], dtype=self.dtype_policy)

    def call(self, cells: Tensor, measures: Tensor) -> Tensor:
        normed = self.norm(cells)
        learned, gates = 2 * self.traits(normed), ops.sigmoid(self.gates(normed))
        traits = ops.concatenate([learned, self.MEASURE_GAIN * measures], axis=-1)
        rank = ops.sum(ops.tanh(traits[:, :, None] - traits[:, None]) * gates[:, None], axis=2)
        best = ops.max(learned * gates[..., : self.learned_traits], axis=1, keepdims=True)
        standing = [normed, rank / 2, ops.repeat(best / 4, cells.shape[1], axis=1)]
        return cells + self.update(self.hidden(ops.concatenate(standing, axis=-1)))


def _join_strips(strips: Tensor, count: int) -> Tensor:
    """[m, s, strip, c] to [m, s, strip / count, count·c]. A dense layer on that is a strided convolution."""
    cells, length, channels = strips.shape[1:]
    return ops.reshape(strips, (-1, cells, length // count, count * channels))
