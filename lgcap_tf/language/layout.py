"""Section 3.2: from a dependency tree to the groups of words that each capsule layer should merge."""

from typing import NamedTuple

import tensorflow as tf

NO_GROUP = -1


class Layout(NamedTuple):
    groups: tf.Tensor  # [question, level, word]: the position of the head of the word's group, or NO_GROUP
    occupied: tf.Tensor  # [question, word]: false for padding and for pruned words


def tree_layout(heads: tf.Tensor, present: tf.Tensor, prunable: tf.Tensor, depth: int) -> Layout:
    """The layout for a network of `depth` capsule layers.

    `heads` [question, word] counts from 1, with 0 for the root, as in CoNLL-U. A leaf is pruned where
    `prunable`, in one pass before levels are counted. Level l's groups are the subtrees of height exactly l.
    A tree taller than the network keeps its top levels; above a shorter one, the root's group repeats.
    """
    words = heads.shape[1]
    child_of = tf.one_hot(tf.where(present, heads - 1, -1), words)  # [question, child, parent]
    is_leaf = tf.reduce_sum(child_of, axis=1) == 0
    occupied = present & ~(is_leaf & prunable & (heads > 0))
    child_of *= tf.cast(occupied, tf.float32)[..., None]

    # Doubling the reach each time finds every ancestor in log(words) products.
    within = child_of + tf.linalg.diag(tf.cast(occupied, tf.float32))  # [question, word, subtree]
    for _ in range((words - 1).bit_length()):
        within = tf.minimum(within @ within, 1.0)
    word_depth = tf.reduce_sum(within, axis=2)
    height = tf.reduce_max(within * word_depth[..., None], axis=1) - word_depth
    tree_height = tf.reduce_max(height, axis=1, keepdims=True)

    levels = tf.range(1.0, depth + 1) + tf.maximum(tree_height - depth, 0.0)
    levels = tf.minimum(levels, tree_height)  # [question, level]
    membership = within[:, None] * tf.cast(height[:, None] == levels[..., None], tf.float32)[:, :, None]
    head = tf.argmax(membership, axis=-1, output_type=tf.int32)
    return Layout(tf.where(tf.reduce_max(membership, axis=-1) > 0, head, NO_GROUP), occupied)
