"""Stanza cannot run inside a graph, so its trees travel beside the question, as `heads` and `tags`.

Each is a string with an entry for every word, such as "0 1 1" and "AUX PRON ADJ".
"""

import sys
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import tensorflow as tf

from lgcap_tf.language.parser import TAGS
from lgcap_tf.tasks.words import MAX_WORDS, WordList, split_words

if TYPE_CHECKING:
    from lgcap_tf.language.stanza_parser import StanzaParser

TREE_INPUTS = ("heads", "tags")


def write_trees(
    stanza: StanzaParser, questions: Sequence[bytes], limit: int = MAX_WORDS
) -> list[list[bytes]]:
    """The questions' `heads` and their `tags`. Both are empty for a question that the model will refuse."""
    distinct = list(dict.fromkeys(questions))
    rows = split_words(tf.constant(distinct, tf.string), limit)[0].numpy()
    sentences = {
        question: [word.decode() for word in row if word]
        for question, row in zip(distinct, rows, strict=True)
        if row[0]
    }
    trees = dict(zip(sentences, stanza.parse(list(sentences.values())), strict=True))
    found = [trees.get(question, ([], [])) for question in questions]
    return [
        [" ".join(map(str, heads)).encode() for heads, _ in found],
        [" ".join(TAGS[tag] for tag in tags).encode() for _, tags in found],
    ]


def read_trees(words: tf.Tensor, heads: tf.Tensor, tags: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Heads and tags as numbers shaped like `words`, and for each row an error message or ""."""
    present = words != ""
    counts = tf.math.count_nonzero(present, axis=1, dtype=tf.int32)
    with tf.init_scope():  # not on import, which would fix TensorFlow's devices
        numbers, names = WordList([str(head) for head in range(MAX_WORDS + 1)]), WordList(TAGS)
    heads, tags = _entries(heads, numbers, present), _entries(tags, names, present)

    each = "for each of the question's " + tf.strings.as_string(counts) + " words"
    in_range = tf.reduce_all((heads >= 0) & (heads <= counts[:, None]), axis=1)
    heads = tf.where(in_range[:, None], heads, 0)
    errors = tf.where(tf.reduce_all(tags >= 0, axis=1), "", "tags must have a universal POS tag " + each)
    errors = tf.where(_is_tree(heads, present), errors, "heads must form a tree with one root")
    errors = tf.where(in_range, errors, "heads must have a word's number, or 0, " + each)
    good = (errors == "")[:, None]
    return tf.where(good, heads, 0), tf.where(good, tags, 0), errors


@cache  # once is enough
def note_other_models(trained_with: str, found: str) -> None:
    if found != trained_with:
        print(
            f"The model was trained with other stanza models ({trained_with}) than these ({found}), "
            "so it may see other trees and answer less well",
            file=sys.stderr,
        )


def _entries(rows: tf.Tensor, choices: WordList, present: tf.Tensor) -> tf.Tensor:
    """Each entry's place in `choices`, or -1. A row with too few or too many entries is -1 throughout."""
    limit = present.shape[1]
    # What is past the limit stays one entry, so that a huge row costs no more than its bytes.
    entries = tf.strings.split(rows, maxsplit=limit)
    fits = entries.row_lengths() == tf.math.count_nonzero(present, axis=1)
    places = tf.where(present, choices.find(entries.to_tensor("", shape=[None, limit])), 0)
    return tf.where(fits[:, None], places, -1)


def _is_tree(heads: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    ancestors = tf.pad(heads, [[0, 0], [1, 0]])  # 0 is its own head
    for _ in range(present.shape[1].bit_length()):
        ancestors = tf.gather(ancestors, ancestors, batch_dims=1)
    roots = tf.math.count_nonzero(present & (heads == 0), axis=1)
    return tf.reduce_all(ancestors == 0, axis=1) & (roots == 1)
