"""An image as its commonest colours, each with the outline of the area that it covers.

The outline is taken at full resolution, so a dotted line two pixels wide survives, and is summed up in
strips: first columns from left to right, then rows from top to bottom.
"""

from typing import NamedTuple

import tensorflow as tf

from lgcap_tf.images.curves import trace_curves

STATISTICS = ("share", "along", "across", "first", "last")

_NOMINAL_PIXELS = 240_000  # larger images are read at every second pixel, every third, and so on
_PAPER = 208  # a pixel with every channel this light is background
_SLOPE = 36  # the step in R + G + B that marks an edge
_BIN_MASK = 0xFCFCFC  # colours are counted at 6 bits a channel
_CANDIDATES = 192
_SAME_COLOUR = 10.0  # candidates this close in RGB are one colour
_CATCHMENT = 28.0  # a pixel this close to a palette colour belongs to it


class Regions(NamedTuple):
    """Horizontal runs of pixels that belong to a palette colour. No run leaves its column strip."""

    colours: tf.Tensor  # [slot, 3] from 0 to 255; unused slots are white
    slot: tf.Tensor  # [run]
    row: tf.Tensor  # [run]
    column: tf.Tensor  # [run], of the first pixel
    length: tf.Tensor  # [run]
    height: tf.Tensor
    width: tf.Tensor


def describe(pixels: tf.Tensor, slots: int, strips: int) -> dict[str, tf.Tensor]:
    """Opaque RGBA pixels to `colours` [slot, 3], `outlines` [slot, 2, strip, statistic] and `curves`.

    In each strip that a colour touches, the statistics are the share of the strip that it covers, its centre
    along the row of strips and across it, and its first and last pixel across. Positions run from -1 to 1.
    """
    regions = find_regions(pixels, slots, strips)
    row, column, length, height, width = (tf.cast(value, tf.float32) for value in regions[2:])
    x, y = (2 * column + length) / width - 1, (2 * row + 1) / height - 1
    share = length * strips / (height * width)

    def outline(strip: tf.Tensor, along: tf.Tensor, across: tf.Tensor, reach: tf.Tensor) -> tf.Tensor:
        cell, cells = regions.slot * strips + strip, slots * strips
        covered = tf.math.unsorted_segment_sum(share, cell, cells)
        centre = [tf.math.unsorted_segment_sum(share * at, cell, cells) / covered for at in (along, across)]
        first = tf.math.unsorted_segment_min(across - reach, cell, cells)
        last = tf.math.unsorted_segment_max(across + reach, cell, cells)
        statistics = tf.where(covered[:, None] > 0, tf.stack([covered, *centre, first, last], axis=-1), 0.0)
        return tf.reshape(statistics, [slots, strips, len(STATISTICS)])

    columns = outline(regions.column * strips // regions.width, x, y, 1 / height)
    rows = outline(regions.row * strips // regions.height, y, x, length / width)
    return {
        "colours": tf.cast(regions.colours, tf.uint8),
        "outlines": tf.cast(tf.stack([columns, rows], axis=1), tf.float16),
        "curves": tf.cast(trace_curves(columns), tf.float16),
    }


def find_regions(pixels: tf.Tensor, slots: int, strips: int) -> Regions:
    # One integer a pixel, and then one entry a run, make a chart some hundred times less data.
    packed = tf.bitcast(pixels, tf.int32)
    stride = tf.cast(tf.round(tf.sqrt(tf.size(packed) / _NOMINAL_PIXELS)), tf.int32)
    packed = tf.cond(stride > 1, lambda: packed[::stride, ::stride], lambda: packed)
    height, width = tf.unstack(tf.shape(packed), 2)
    flat = tf.reshape(packed, [-1])

    start, length = _runs(flat, width, strips)
    ink = tf.where(tf.reduce_min(_channels(tf.gather(flat, start)), axis=0) < _PAPER)[:, 0]
    start, length = tf.gather(start, ink), tf.gather(length, ink)
    solid = tf.where(~_is_blend(flat, start + length // 2, width))[:, 0]
    start, length = tf.gather(start, solid), tf.gather(length, solid)

    colours, slot = _palette(tf.gather(flat, start), tf.cast(length, tf.float32), slots)
    kept = tf.where(slot >= 0)[:, 0]
    slot, start, length = (tf.gather(values, kept) for values in (slot, start, length))
    return Regions(colours, slot, start // width, start % width, length, height, width)


def masks(regions: Regions, slots: int) -> tf.Tensor:
    """[height, width, slot]: 1 where a pixel belongs to the slot."""
    columns = tf.ragged.range(regions.column, regions.column + regions.length)
    run = columns.value_rowids()
    places = tf.stack([tf.gather(regions.row, run), columns.values, tf.gather(regions.slot, run)], axis=1)
    return tf.scatter_nd(places, tf.ones_like(run, tf.float32), [regions.height, regions.width, slots])


def _channels(packed: tf.Tensor) -> list[tf.Tensor]:
    return [tf.bitwise.right_shift(packed, shift) & 0xFF for shift in (0, 8, 16)]


def _runs(flat: tf.Tensor, width: tf.Tensor, strips: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The start and length of each run of equal pixels within one row of one strip."""
    strip = tf.range(width) * strips // width
    new_strip = tf.concat([[True], strip[1:] != strip[:-1]], axis=0)
    changed = flat != tf.concat([flat[:1], flat[:-1]], axis=0)
    starts = changed | tf.reshape(tf.tile(new_strip[None], [tf.size(flat) // width, 1]), [-1])
    start = tf.cast(tf.where(starts)[:, 0], tf.int32)
    return start, tf.concat([start[1:], [tf.size(flat)]], axis=0) - start


def _is_blend(flat: tf.Tensor, index: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
    """Whether a pixel has both a lighter and a darker neighbour, as anti-aliasing leaves it."""
    around = index + tf.stack([0, -1, 1, -width, width])[:, None]
    light = tf.add_n(_channels(tf.gather(flat, tf.clip_by_value(around, 0, tf.size(flat) - 1))))
    return (tf.reduce_max(light, axis=0) > light[0] + _SLOPE) & (
        tf.reduce_min(light, axis=0) < light[0] - _SLOPE
    )


def _palette(packed: tf.Tensor, weight: tf.Tensor, slots: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The commonest colours, and for each entry of `packed` its slot, or -1."""
    bins, bin_of = tf.unique(packed & _BIN_MASK)
    size = tf.size(bins) + _CANDIDATES  # spare bins, which stay empty and white, keep the shapes static
    count = tf.math.unsorted_segment_sum(weight, bin_of, size)
    ink = [
        tf.math.unsorted_segment_sum(weight * (255 - tf.cast(c, tf.float32)), bin_of, size)
        for c in _channels(packed)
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
