"""Everything between raw inputs and the backbone. The store, `predict` and the SavedModel all use this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import msgspec
import numpy as np
import tensorflow as tf

from lgcap_tf.images import palette
from lgcap_tf.images.decode import decode_each
from lgcap_tf.language.layout import tree_layout
from lgcap_tf.language.parser import TAGS, Parser
from lgcap_tf.language.tokenizer import tokenize
from lgcap_tf.layers.common import serializable
from lgcap_tf.layers.word_encoder import FIRST_WORD, PADDING, UNKNOWN
from lgcap_tf.settings import ImageSettings, LanguageSettings

MAX_QUESTION_BYTES = 4096
_NOUNS = [TAGS.index("NOUN"), TAGS.index("PROPN")]


class Tree(NamedTuple):
    """Parsed questions, each field [question, word] and padded on the right."""

    words: tf.Tensor
    heads: tf.Tensor
    tags: tf.Tensor


@serializable
class Preprocessor(keras.Layer):
    """`levels` is the number of capsule layers. `kept_words` are never pruned."""

    def __init__(
        self,
        image: dict[str, Any],
        language: dict[str, Any],
        levels: int,
        parser: Parser,
        vocabulary: Sequence[str] = (),
        kept_words: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.image = msgspec.convert(image, ImageSettings)
        self.language = msgspec.convert(language, LanguageSettings)
        self.levels, self.parser = levels, parser
        self.vocabulary, self.kept_words = _WordList(vocabulary), _WordList(kept_words)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "image": msgspec.to_builtins(self.image),
            "language": msgspec.to_builtins(self.language),
            "levels": self.levels,
            "parser": keras.saving.serialize_keras_object(self.parser),
            "vocabulary": self.vocabulary.words,
            "kept_words": self.kept_words.words,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Preprocessor":
        return cls(**config | {"parser": keras.saving.deserialize_keras_object(config["parser"])})

    def fingerprint(self) -> list[str | bytes]:
        """All that a store's content depends on, beside the data and the code."""
        weights = (weight.tobytes() for weight in self.parser.get_weights())
        return [repr(self.image), str(self.language.max_words), *weights]

    def encode_pixels(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        """What the stem reads of one image, given as opaque RGBA."""
        if self.image.stem == "colour":
            return palette.describe(pixels, self.image.colours, self.image.strips)
        resized = tf.image.resize(pixels, [self.image.size] * 2, "area")[..., :3]
        return {"pixels": tf.cast(tf.round(resized), tf.uint8)}

    def encode_files(self, image_bytes: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """`encode_pixels` of each file's image, stacked, and for each an error message or ""."""
        return decode_each(image_bytes, self.encode_pixels)

    def parse(self, questions: tf.Tensor) -> tuple[Tree, tf.Tensor]:
        """The questions' trees, and for each an error message or "". A refused question has no words."""
        limit = self.language.max_words
        oversized = tf.strings.length(questions) > MAX_QUESTION_BYTES
        ragged = tokenize(tf.where(oversized, "", questions))
        counts = ragged.row_lengths()
        errors = tf.where(counts == 0, "the question is empty", "")
        too_long = (
            "the question has " + tf.strings.as_string(counts) + f" words; this model takes at most {limit}"
        )
        errors = tf.where(counts > limit, too_long, errors)
        errors = tf.where(oversized, f"the question is longer than {MAX_QUESTION_BYTES} bytes", errors)

        words = tf.where((errors == "")[:, None], ragged.to_tensor("", shape=[None, limit]), "")
        heads, tags = (tf.ensure_shape(column, words.shape) for column in self.parser.parse(words))
        return Tree(words, heads, tags), errors

    def encode_trees(self, tree: Tree) -> dict[str, tf.Tensor]:
        """The backbone's `word_ids`, `occupied` and `groups`, padded on the left."""
        present = tree.words != ""
        is_noun = tf.reduce_any(tree.tags[..., None] == _NOUNS, axis=-1)
        prunable = ~is_noun & (self.kept_words.find(tree.words) < 0) & self.language.prune
        groups, occupied = tree_layout(tree.heads, present, prunable, self.levels)
        places = self.vocabulary.find(tree.words)
        word_ids = tf.where(present, tf.where(places < 0, UNKNOWN, FIRST_WORD + places), PADDING)

        lengths = tf.math.count_nonzero(present, axis=1, keepdims=True, dtype=tf.int32)
        rotation = (tf.range(self.language.max_words) + lengths) % self.language.max_words
        encoded = {"word_ids": word_ids, "occupied": occupied, "groups": groups}
        return {
            name: tf.gather(values, rotation, axis=values.shape.rank - 1, batch_dims=1)
            for name, values in encoded.items()
        }

    def unknown_words(self, words: tf.Tensor) -> tf.Tensor:
        """Each question's words that are not in the vocabulary, joined by spaces."""
        unknown = (words != "") & (self.vocabulary.find(words) < 0)
        return tf.strings.reduce_join(tf.ragged.boolean_mask(words, unknown), axis=1, separator=" ")


class _WordList:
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
