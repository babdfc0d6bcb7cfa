"""An image as its commonest colours, each with the outline of the area that it covers.

The outline is taken at full resolution, so a dotted line two pixels wide survives, and is summed up in
strips: first columns from left to right, then rows from top to bottom.
"""

from typing import NamedTuple

import tensorflow as tf

from lgcap_tf.images.curves import trace_curves
from lgcap_tf.images.runs import Runs, channels, find_runs

_BIN_MASK = 0xFCFCFC  # colours are counted at 6 bits a channel
_CANDIDATES = 192
_SAME_COLOUR = 10.0  # candidates this close in RGB are one colour
_CATCHMENT = 28.0  # a pixel this close to a palette colour belongs to it


class Palette(NamedTuple):
    colours: tf.Tensor  # [slot, 3] from 0 to 255; unused slots are white
    runs: Runs  # those that belong to a slot, with the slot in place of the colour


def describe(pixels: tf.Tensor, slots: int, strips: int) -> dict[str, tf.Tensor]:
    """Opaque RGBA pixels to `colours` [slot, 3], `outlines` [slot, 2, strip, statistic] and `curves`.

    In each strip that a colour touches, the statistics are the share of the strip that it covers, its centre
    along the row of strips and across it, and its first and last pixel across. Positions run from -1 to 1.
    """
    colours, runs = find_palette(pixels, slots, strips)
    row, column, length, height, width = (tf.cast(value, tf.float32) for value in runs[2:])
    x, y = (2 * column + length) / width - 1, (2 * row + 1) / height - 1
    share = runs.coverage * length * strips / (height * width)
    shortfall = 2 * (1 - runs.coverage)  # places an edge within its pixel

    def outline(strip: tf.Tensor, along: tf.Tensor, across: tf.Tensor, reach: tf.Tensor) -> tf.Tensor:
        cell, cells = runs.colour * strips + strip, slots * strips
        covered = tf.math.unsorted_segment_sum(share, cell, cells)
        centre = [tf.math.unsorted_segment_sum(share * at, cell, cells) / covered for at in (along, across)]
        first = tf.math.unsorted_segment_min(across - reach, cell, cells)
        last = tf.math.unsorted_segment_max(across + reach, cell, cells)
        statistics = tf.where(covered[:, None] > 0, tf.stack([covered, *centre, first, last], axis=-1), 0.0)
        return tf.reshape(statistics, [slots, strips, 5])

    columns = outline(runs.column * strips // runs.width, x, y, (1 - shortfall) / height)
    rows = outline(runs.row * strips // runs.height, y, x, (length - shortfall) / width)
    return {
        "colours": tf.cast(colours, tf.uint8),
        "outlines": tf.cast(tf.stack([columns, rows], axis=1), tf.float16),
        "curves": tf.cast(trace_curves(columns), tf.float16),
    }


def find_palette(pixels: tf.Tensor, slots: int, strips: int) -> Palette:
    runs = find_runs(pixels, strips)
    colours, slot = _commonest_colours(runs.colour, runs.coverage * tf.cast(runs.length, tf.float32), slots)
    return Palette(colours, runs._replace(colour=slot).where(slot >= 0))


def masks(palette: Palette) -> tf.Tensor:
    """[height, width, slot]: how much of each pixel belongs to each slot."""
    runs = palette.runs
    columns = tf.ragged.range(runs.column, runs.column + runs.length)
    row, slot, coverage = (
        tf.gather(values, columns.value_rowids()) for values in (runs.row, runs.colour, runs.coverage)
    )
    shape = [runs.height, runs.width, palette.colours.shape[0]]
    return tf.scatter_nd(tf.stack([row, columns.values, slot], axis=1), coverage, shape)


def _commonest_colours(packed: tf.Tensor, weight: tf.Tensor, slots: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The commonest colours, and for each entry of `packed` its slot, or -1."""
    bins, bin_of = tf.unique(packed & _BIN_MASK)
    size = tf.size(bins) + _CANDIDATES  # spare bins, which stay empty and white, keep the shapes static
    count = tf.math.unsorted_segment_sum(weight, bin_of, size)
    ink = [
        tf.math.unsorted_segment_sum(weight * (255 - tf.cast(c, tf.float32)), bin_of, size)
        for c in channels(packed)
    ]
    colour = 255 - tf.math.divide_no_nan(tf.stack(ink, axis=-1), count[:, None])

    count, commonest = tf.math.top_k(count, _CANDIDATES)
    candidates = tf.gather(colour, commonest)
    near = tf.cast(_squared_distances(candidates, candidates) < _SAME_COLOUR**2, tf.float32)
    is_peak = tf.argmax(near, axis=1, output_type=tf.int32) == tf.range(_CANDIDATES)
    mass, peaks = tf.math.top_k(tf.where(is_peak, tf.linalg.matvec(near, count), 0.0), slots)
    colours = tf.where(mass[:, None] > 0, tf.round(tf.gather(candidates, peaks)), 255.0)

    distances = _squared_distances(colour, colours)
    nearest = tf.argmin(distances, axis=1, output_type=tf.int32)
    return colours, tf.gather(tf.where(tf.reduce_min(distances, axis=1) < _CATCHMENT**2, nearest, -1), bin_of)


def _squared_distances(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    squares = tf.reduce_sum(a * a, axis=1, keepdims=True) + tf.reduce_sum(b * b, axis=1)
    return squares - 2 * tf.matmul(a, b, transpose_b=True)
