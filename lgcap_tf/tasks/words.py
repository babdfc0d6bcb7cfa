"""Questions as rows of words, and finding words in a list, in TensorFlow ops."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from lgcap_tf.language.tokenizer import tokenize

MAX_QUESTION_BYTES = 4096
MAX_WORDS = 128  # the most that `language.max_words` can be


def split_words(questions: tf.Tensor, limit: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Words [question, limit], padded on the right, and each row's error or "". A refused row has none."""
    oversized = tf.strings.length(questions) > MAX_QUESTION_BYTES
    ragged = tokenize(tf.where(oversized, "", questions))
    counts = ragged.row_lengths()
    errors = tf.where(counts == 0, "the question is empty", "")
    too_long = (
        "the question has " + tf.strings.as_string(counts) + f" words; this model takes at most {limit}"
    )
    errors = tf.where(counts > limit, too_long, errors)
    errors = tf.where(oversized, f"the question is longer than {MAX_QUESTION_BYTES} bytes", errors)

    return tf.where((errors == "")[:, None], ragged.to_tensor("", shape=[None, limit]), ""), errors


class WordList:
    """Finds words by their hashes, which unlike a lookup table needs no resource in the SavedModel."""

    _BUCKETS = 2**62

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        # A last entry above every hash gives each search somewhere to land.
        hashes = np.append(self._hash(tf.constant(self.words, tf.string)), self._BUCKETS)
        self._order = np.argsort(hashes).astype(np.int32)
        self._sorted = hashes[self._order]

    def find(self, words: tf.Tensor) -> tf.Tensor:
        """Each word's index, or -1."""
        hashes = self._hash(words)
        at = tf.reshape(tf.searchsorted(self._sorted, tf.reshape(hashes, [-1])), tf.shape(hashes))
        return tf.where(tf.gather(self._sorted, at) == hashes, tf.gather(self._order, at), -1)

    def _hash(self, words: tf.Tensor) -> tf.Tensor:
        return tf.strings.to_hash_bucket_fast(words, self._BUCKETS)
