"""What the parser sees of a word: the word, its shape, its prefixes and its suffixes.

A vocabulary is a sorted tensor of the features' hashes, so it is saved like any other weight.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

PREFIXES = (2, 3)
SUFFIXES = (1, 2, 3, 4)
UNKNOWN = 0


def hash_features(words: tf.Tensor) -> tf.Tensor:
    """Hashes words [...] to int64 [..., features]. The first feature is the whole word."""
    words = tf.strings.regex_replace(words, r"\pN", "0")
    shape = tf.strings.regex_replace(tf.strings.regex_replace(words, r"\pL+", "a"), "0+", "0")
    margin = " " * max(SUFFIXES)
    features = [
        "word " + words,
        "shape " + shape,
        *(f"prefix{size} " + tf.strings.substr(words, 0, size) for size in PREFIXES),
        *(f"suffix{size} " + tf.strings.substr(margin + words, -size, size) for size in SUFFIXES),
    ]
    return tf.strings.to_hash_bucket_fast(tf.stack(features, axis=-1), 2**62)


def look_up(vocabulary: tf.Tensor, hashes: tf.Tensor) -> tf.Tensor:
    """Each hash's place in the vocabulary, counted from 1, or UNKNOWN."""
    places = tf.reshape(tf.searchsorted(vocabulary[:-1], tf.reshape(hashes, [-1])), tf.shape(hashes))
    return tf.where(tf.gather(vocabulary, places) == hashes, places + 1, UNKNOWN)


def choose_vocabulary(words: Sequence[str], max_words: int = 5200, max_affixes: int = 2000) -> np.ndarray:
    """The commonest words, and the shapes and affixes that the most distinct words share."""
    hashes = hash_features(tf.constant(words)).numpy()
    affixes = np.unique(hashes, axis=0)[:, 1:]
    return np.union1d(_commonest(hashes[:, 0], max_words), _commonest(affixes, max_affixes))


def _commonest(hashes: np.ndarray, limit: int) -> np.ndarray:
    distinct, counts = np.unique(hashes, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:limit]]
