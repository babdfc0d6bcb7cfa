"""Section 3.3: a vector for each word, in the context of its question."""

from typing import Any

import keras
from keras import ops

from lgcap_tf.layers.common import Block, Tensor, serializable

PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2


@serializable
class WordEncoder(Block):
    """An embedding and a bidirectional GRU: word ids [b, n], padded on the left, to [b, n, 2 * units]."""

    def __init__(
        self, vocabulary_size: int, embedding_size: int, units: int, unroll: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.embedding = keras.layers.Embedding(
            FIRST_WORD + vocabulary_size, embedding_size, keras.initializers.RandomNormal(stddev=1)
        )
        # cuDNN's GRU rejects left padding, blocks XLA, and once exported fails on a CPU server.
        self.forwards, self.backwards = (
            keras.layers.GRU(units, return_sequences=True, use_cudnn=False, unroll=unroll) for _ in range(2)
        )
        self.forwards.supports_masking = True  # Keras 3.16 applies the mask, but warns that it does not

    def embed(self, word_ids: Tensor) -> Tensor:
        """Training never meets an unknown word, so it gets zeros instead of an untrained vector."""
        return self.embedding(word_ids) * ops.cast(word_ids >= FIRST_WORD, self.compute_dtype)[..., None]

    def call(self, word_ids: Tensor) -> Tensor:
        present, vectors = word_ids != PADDING, self.embed(word_ids)
        # Unrolled, Keras's `Bidirectional` masks the wrong end of the backward outputs. Read from the right,
        # the padding comes last and needs no mask.
        backwards = ops.flip(self.backwards(ops.flip(vectors, axis=1)), axis=1)
        states = ops.concatenate([self.forwards(vectors, mask=present), backwards], axis=-1)
        return states * ops.cast(present, self.compute_dtype)[..., None]
