"""A camera stores its pixels as the sensor lay, and notes in the EXIF data which way is up."""

import tensorflow as tf

from lgcap_tf.images.headers import cut, number

_ORIENTATION_TAG = 0x0112
_ENTRY_BYTES = 12
_MAX_ENTRIES = 256


def upright(pixels: tf.Tensor, exif: tf.Tensor) -> tf.Tensor:
    """RGBA pixels as they are meant to be seen. Missing or broken EXIF data leaves them as they are."""
    orientation = _orientation(exif)

    def is_one_of(*values: int) -> tf.Tensor:
        return tf.reduce_any(orientation == values)

    stored = tf.bitcast(pixels, tf.int32)
    turned = tf.cond(is_one_of(5, 6, 7, 8), lambda: tf.transpose(stored), lambda: stored)
    axes = tf.where([is_one_of(3, 4, 7, 8), is_one_of(2, 3, 6, 7)])[:, 0]
    return tf.bitcast(tf.cond(tf.size(axes) > 0, lambda: tf.reverse(turned, axes), lambda: turned), tf.uint8)


def _orientation(exif: tf.Tensor) -> tf.Tensor:
    big_endian = cut(exif, 0, 2) == b"MM"
    directory = number(exif, 4, 4, big_endian)
    end = directory + 2 + _ENTRY_BYTES * tf.minimum(number(exif, directory, 2, big_endian), _MAX_ENTRIES)
    (entry,) = tf.while_loop(
        lambda at: (at < end) & (number(exif, at, 2, big_endian) != _ORIENTATION_TAG),
        lambda at: [at + _ENTRY_BYTES],
        [directory + 2],
    )
    return tf.where(entry < end, number(exif, entry + 8, 2, big_endian), 1)
