"""Work on a few rows at a time inside a graph, so that a server's memory does not follow a request's size."""

from collections.abc import Callable

import tensorflow as tf


def map_slices(function: Callable[[tf.Tensor], tf.Tensor], rows: tf.Tensor, size: int) -> tf.Tensor:
    """`function(rows)`, computed `size` rows at a time. Only its result's first axis may vary."""
    spec = tf.TensorSpec([None, *rows.shape[1:]], rows.dtype)
    traced = tf.function(function, autograph=False).get_concrete_function(spec)
    result = traced.structured_outputs

    def extend(done: tf.Tensor) -> list[tf.Tensor]:
        start = tf.shape(done)[0]
        return [tf.concat([done, traced(rows[start : start + size])], axis=0)]

    return tf.while_loop(
        lambda done: tf.shape(done)[0] < tf.shape(rows)[0],
        extend,
        [tf.zeros([0, *result.shape[1:]], result.dtype)],
        shape_invariants=[tf.TensorShape([None, *result.shape[1:]])],
    )[0]
