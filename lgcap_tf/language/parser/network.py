"""A BiLSTM tagger and biaffine dependency parser, after Dozat and Manning (2017).

Axes: b batch, n word, d dependent, h head, o offset from dependent to head, w way (forwards, backwards),
c channel.
"""

from typing import Any, NamedTuple

import keras
import tensorflow as tf
import tensorflow_text as text

from lgcap_tf.language.parser import features
from lgcap_tf.language.parser.treebank import RELATIONS, TAGS

MAX_OFFSET = 8


class Analysis(NamedTuple):
    """int32 [b, n] each, and 0 at padding. Heads count from 1, and the root's head is 0."""

    heads: tf.Tensor
    tags: tf.Tensor
    relations: tf.Tensor


class BiLSTM(keras.layers.Layer):
    """Both ways in one loop, with the inputs projected before it, which is faster than Keras's on a CPU."""

    def __init__(self, channels: int, units: int) -> None:
        super().__init__(dtype="float32")
        self.units = units
        uniform = keras.initializers.RandomUniform(-(units**-0.5), units**-0.5)
        self.kernel = self.add_weight(name="kernel", shape=(channels, 2 * 4 * units), initializer=uniform)
        self.recurrent = self.add_weight(name="recurrent", shape=(2, units, 4 * units), initializer=uniform)
        self.bias = self.add_weight(name="bias", shape=(2 * 4 * units,), initializer="zeros")
        self.built = True

    def call(self, inputs: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        recurrent = tf.unstack(self.recurrent)

        def step(state: tuple[tf.Tensor, tf.Tensor], gates: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            output, cell = state  # [w, b, c]
            # For one question, oneDNN takes several times as long over a batched product.
            own = tf.stack(
                [way @ kernel for way, kernel in zip(tf.unstack(output, 2), recurrent, strict=True)]
            )
            write, forget, read, content = tf.split(gates + own, 4, axis=-1)
            cell = tf.sigmoid(forget + 1) * cell + tf.sigmoid(write) * tf.tanh(content)
            return tf.sigmoid(read) * tf.tanh(cell), cell

        # With no input a zero state stays zero, so the backward pass crosses the padding unchanged.
        gates = (tf.tensordot(inputs, self.kernel, 1) + self.bias) * present[..., None]
        forwards, backwards = tf.split(tf.transpose(gates, [1, 0, 2]), 2, axis=-1)
        zeros = tf.zeros([2, tf.shape(inputs)[0], self.units])
        outputs, _ = tf.scan(step, tf.stack([forwards, tf.reverse(backwards, [0])], axis=1), (zeros, zeros))
        forwards, backwards = tf.unstack(outputs, 2, axis=1)
        return tf.transpose(tf.concat([forwards, tf.reverse(backwards, [0])], axis=-1), [1, 0, 2])


@keras.saving.register_keras_serializable(package="lgcap")
class Parser(keras.layers.Layer):
    """Tags words and arranges them in a tree. Its config and weights are all that it needs."""

    def __init__(
        self,
        vocabulary_size: int,
        embedding_size: int = 64,
        units: int = 120,
        depth: int = 3,
        arc_size: int = 112,
        relation_size: int = 64,
        *,
        trainable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.sizes = {
            "vocabulary_size": vocabulary_size,
            "embedding_size": embedding_size,
            "units": units,
            "depth": depth,
            "arc_size": arc_size,
            "relation_size": relation_size,
        }
        self.vocabulary = self.add_weight(
            name="vocabulary", shape=(vocabulary_size,), dtype="int64", initializer="zeros", trainable=False
        )
        self.embeddings = self.add_weight(
            name="embeddings",
            shape=(1 + vocabulary_size, embedding_size),
            initializer=keras.initializers.RandomNormal(stddev=0.02),
        )
        width = 2 * units
        self.lstms = [BiLSTM(width if level else 2 * embedding_size, units) for level in range(depth)]
        self.dropout = keras.layers.Dropout(0.25, noise_shape=(None, 1, None), dtype="float32")
        self.tagger = _dense(width, len(TAGS))
        self.as_dependent = _dense(width, arc_size, "leaky_relu")
        self.as_head = _dense(width, arc_size, "leaky_relu")
        self.biaffine = _dense(arc_size, arc_size, kernel_initializer="zeros")
        self.offsets = _dense(arc_size, 2 * MAX_OFFSET + 1)
        self.as_pair = _dense(2 * width, relation_size, "leaky_relu")
        self.labeller = _dense(relation_size, len(RELATIONS))
        self.built = True
        self.trainable = trainable  # set last, so that it reaches the layers made above

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.sizes}

    def call(self, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.parse(words)

    def parse(self, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The heads and tags of words [b, n], which are normalised and padded on the right with ""."""
        heads, tags, _ = self.analyse(words)
        return heads, tags

    def analyse(self, words: tf.Tensor) -> Analysis:
        """Like `parse`, with each word's relation to its head."""
        # The loop and the decoder need at least one column, and one node a row.
        words = tf.pad(tf.convert_to_tensor(words, tf.string), [[0, 0], [0, 1]], constant_values="")
        present = words != ""
        lengths = tf.math.count_nonzero(present, axis=1, dtype=tf.int32)
        states = self.encode(self.feature_ids(words), present)
        _, sources = text.max_spanning_tree(tf.maximum(lengths, 1), self.score_arcs(states), forest=False)
        sources = tf.maximum(sources, 0)
        heads = tf.where(sources == tf.range(tf.shape(words)[1]), 0, sources + 1)
        tags = tf.argmax(self.tagger(states), axis=-1, output_type=tf.int32)
        # "root" comes first in RELATIONS, and belongs to the root alone.
        others = 1 + tf.argmax(self.score_relations(states, sources)[..., 1:], axis=-1, output_type=tf.int32)
        relations = tf.where(heads == 0, 0, others)
        return Analysis(*(tf.where(present, column, 0)[:, :-1] for column in (heads, tags, relations)))

    def feature_ids(self, words: tf.Tensor) -> tf.Tensor:
        return features.look_up(tf.convert_to_tensor(self.vocabulary), features.hash_features(words))

    def encode(self, feature_ids: tf.Tensor, present: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Each word in its context, [b, n, c]."""
        known = tf.cast(feature_ids != features.UNKNOWN, tf.float32)
        # Scaled up, the embeddings learn faster, which words that are seldom seen need.
        vectors = 4 * tf.gather(tf.convert_to_tensor(self.embeddings), feature_ids) * known[..., None]
        states = tf.concat([vectors[:, :, 0], tf.reduce_sum(vectors[:, :, 1:], axis=2) / 2], axis=-1)
        for level, lstm in enumerate(self.lstms):
            update = lstm(self.dropout(states, training=training), tf.cast(present, tf.float32))
            states = states + update if level else update
        return self.dropout(states, training=training)

    def score_arcs(self, states: tf.Tensor) -> tf.Tensor:
        """Scores [b, d, h]. As in the decoder, a word that is its own head is the root."""
        dependents = self.as_dependent(states)
        positions = tf.range(tf.shape(states)[1])
        offsets = tf.clip_by_value(positions - positions[:, None], -MAX_OFFSET, MAX_OFFSET)  # [d, h]
        by_content = tf.einsum("bdc,bhc->bdh", self.biaffine(dependents), self.as_head(states))
        by_offset = tf.einsum(
            "bdo,dho->bdh", self.offsets(dependents), tf.one_hot(offsets + MAX_OFFSET, 2 * MAX_OFFSET + 1)
        )
        return by_content + by_offset

    def score_relations(self, states: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
        """Scores [b, d, relations], given the position of each word's head."""
        heads = tf.one_hot(sources, tf.shape(states)[1]) @ states
        return self.labeller(self.as_pair(tf.concat([states, heads], axis=-1)))


def _dense(channels: int, units: int, activation: str | None = None, **kwargs: Any) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, activation, dtype="float32", **kwargs)
    layer.build((None, None, channels))
    return layer
