"""The ink of an image as horizontal runs of one colour, with soft edges given to the area that they border.

One integer a pixel, and then one entry a run, make a chart some hundred times less data.
"""

from typing import NamedTuple

import tensorflow as tf

_NOMINAL_PIXELS = 240_000  # larger images are read at every second pixel, every third, and so on
_PAPER = 208  # a pixel with every channel this light is background
_SLOPE = 36  # the step in R + G + B that marks an edge
_FRINGE = 4  # in pixels: how far anti-aliasing, rescaling and JPEG's colour bleeding reach into an area
_FLAT = 30  # the most that R, G and B together vary within an area
_OFF_HUE = 0.3  # how far a fringe may stray from its area's hue, as a share of the area's ink


class Runs(NamedTuple):
    """All but the last two are [run]."""

    colour: tf.Tensor  # packed as 0xBBGGRR
    coverage: tf.Tensor  # how much of each pixel the colour fills, from 0 to 1
    row: tf.Tensor
    column: tf.Tensor  # of the first pixel
    length: tf.Tensor
    height: tf.Tensor
    width: tf.Tensor

    def where(self, condition: tf.Tensor) -> Runs:
        chosen = tf.where(condition)[:, 0]
        return Runs._make([*(tf.gather(values, chosen) for values in self[:-2]), self.height, self.width])


def channels(packed: tf.Tensor) -> list[tf.Tensor]:
    return [packed & 0xFF, *(tf.bitwise.right_shift(packed, shift) & 0xFF for shift in (8, 16))]


def find_runs(pixels: tf.Tensor, strips: int) -> Runs:
    """The runs of opaque RGBA pixels. No run leaves its row, or its one of `strips` columns."""
    packed = tf.bitcast(pixels, tf.int32)
    stride = tf.cast(tf.round(tf.sqrt(tf.size(packed) / _NOMINAL_PIXELS)), tf.int32)
    packed = tf.cond(stride > 1, lambda: packed[::stride, ::stride], lambda: packed)
    height, width = tf.unstack(tf.shape(packed), 2)
    flat = tf.reshape(packed, [-1])

    strip = tf.range(width) * strips // width
    new_strip = tf.reshape(tf.tile(tf.concat([[True], strip[1:] != strip[:-1]], 0)[None], [height, 1]), [-1])
    start = tf.cast(tf.where(new_strip | (flat != tf.concat([flat[:1], flat[:-1]], 0)))[:, 0], tf.int32)
    length = tf.concat([start[1:], [tf.size(flat)]], 0) - start
    ink = tf.where(~_is_paper(tf.gather(flat, start)))[:, 0]
    start, length = tf.gather(start, ink), tf.gather(length, ink)

    def look(offsets: tf.Tensor) -> tf.Tensor:
        """The pixels at `offsets` [place, 1 or run] from the middle of each run."""
        return tf.gather(flat, tf.clip_by_value(start + length // 2 + offsets, 0, tf.size(flat) - 1))

    sides = tf.stack([-1, 1, -width, width])[:, None]
    inwards = -tf.reduce_sum(sides * tf.cast(_is_paper(look(_FRINGE * sides)), tf.int32), axis=0)
    path = look(tf.constant([[0], [_FRINGE], [_FRINGE + 2]]) * inwards)
    own, deep = path[0], path[1]
    is_fringe, coverage = _fringe(path)
    is_fringe &= inwards != 0

    # Any other pixel with both a lighter and a darker neighbour is a blend of unknown colours.
    light, around = tf.add_n(channels(own)), tf.add_n(channels(look(sides)))
    is_blend = (tf.reduce_max(around, 0) > light + _SLOPE) & (tf.reduce_min(around, 0) < light - _SLOPE)

    colour, coverage = tf.where(is_fringe, deep, own), tf.where(is_fringe, coverage, 1.0)
    return Runs(colour, coverage, start // width, start % width, length, height, width).where(
        is_fringe | ~is_blend
    )


def _is_paper(packed: tf.Tensor) -> tf.Tensor:
    """All channels at once: each needs its top bit, and low bits that carry once 256 - _PAPER is added."""
    carried = (packed & 0x7F7F7F) + (256 - _PAPER) * 0x010101
    return carried & packed & 0x808080 == 0x808080


def _fringe(path: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Of pixels [3, run] on a way inwards: whether the first is the others' colour faded, and how far."""
    ink = 255 - tf.cast(tf.stack(channels(path), axis=1), tf.float32)  # [3, channel, run]
    own, deep, deeper = tf.unstack(ink, 3)
    strength = tf.reduce_sum(deep * deep, axis=0)
    share = tf.math.divide_no_nan(tf.reduce_sum(own * deep, axis=0), strength)
    same_hue = tf.reduce_sum(tf.square(own - share * deep), axis=0) < _OFF_HUE**2 * strength
    solid = (tf.reduce_sum(tf.abs(deep - deeper), axis=0) < _FLAT) & (
        tf.reduce_max(deep, axis=0) > 255 - _PAPER
    )
    return solid & same_hue & (share < 1 + _OFF_HUE), tf.minimum(share, 1.0)
