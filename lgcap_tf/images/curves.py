"""The height, slope and bend of the thin parts of an outline, with the gaps between dots and dashes bridged.

A bend is a difference of differences, a hundredth the size of the positions that it comes from and taken
across gaps of any length. A small network does not find it from the positions in the time that it has.
"""

import tensorflow as tf

_THIN = 0.16  # the most that a curve spans across one strip, where the image spans 2
_REACHES = (0.5, 2.5)  # in strips: how far off the neighbours must be, for fine and for broad bends
_FAR = 9.0


def trace_curves(columns: tf.Tensor) -> tf.Tensor:
    """Column statistics [slot, strip, 5] (see `palette.describe`) to features [slot, strip, 9]."""
    share, x, y, first, last = tf.unstack(columns, axis=-1)
    strip_width = 2 / columns.shape[1]
    thin = (share > 0) & (last - first < _THIN)

    # A dot that straddles two strips is one point. A strip without a point stands for its own middle.
    weights = tf.cast(tf.abs(x[:, :, None] - x[:, None]) < strip_width / 2, tf.float32)
    weights *= tf.where(thin, share, 0.0)[:, None]
    points = tf.math.divide_no_nan(weights @ tf.stack([x, y], -1), tf.reduce_sum(weights, -1, keepdims=True))
    middles = (tf.range(columns.shape[1], dtype=tf.float32) + 0.5) * strip_width - 1
    x, y = tf.where(thin, points[..., 0], middles), points[..., 1]
    offsets = (x[:, None] - x[:, :, None]) * tf.cast(thin, tf.float32)[:, None]  # [slot, strip, neighbour]

    def nearest(distances: tf.Tensor, reach: float) -> tuple[tf.Tensor, tf.Tensor]:
        distances = tf.where(distances > tf.where(thin, reach * strip_width, 0.0)[..., None], distances, _FAR)
        neighbour = tf.argmin(distances, axis=-1, output_type=tf.int32)
        return tf.reduce_min(distances, axis=-1), tf.gather(y, neighbour, batch_dims=1)

    features: list[tf.Tensor] = []
    for reach in _REACHES:
        (left, left_y), (right, right_y) = nearest(-offsets, reach), nearest(offsets, reach)
        between = tf.cast(tf.maximum(left, right) < _FAR, tf.float32)
        chord = between * (left_y * right + right_y * left) / (left + right)
        if not features:
            slope = between * (right_y - left_y) / (left + right)
            features += [between, 2 * tf.where(thin, y, chord), tf.asinh(2 * slope)]
        bend = between * tf.where(thin, y - chord, 0.0)
        turn = tf.abs(bend) * (left + right) / (left * right)
        features += [tf.asinh(300 * bend) / 2, tf.asinh(30 * turn) / 2, tf.minimum(turn, 2.0)]
    return tf.stack(features, axis=-1)
