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
        present = word_ids != PADDING
        # Read from the right, the padding comes last and needs no mask.
        backwards = ops.flip(self._read(self.backwards, ops.flip(word_ids, axis=1), None), axis=1)
        states = ops.concatenate([self._read(self.forwards, word_ids, present), backwards], axis=-1)
        return states * ops.cast(present, self.compute_dtype)[..., None]

    def _read(self, gru: keras.layers.GRU, word_ids: Tensor, present: Tensor | None) -> Tensor:
        """What `gru` gives. Unrolled here, it can multiply all the words by its kernel at once."""
        if not (gru.unroll and gru.built):
            return gru(self.embed(word_ids), mask=present)
        (batch, words), known = word_ids.shape, self.embedding.input_dim
        kernel, recurrent_kernel, bias = (ops.cast(weight, self.compute_dtype) for weight in gru.cell.weights)
        input_bias, recurrent_bias = ops.unstack(bias)
        ids = ops.reshape(ops.transpose(word_ids), (-1,))
        if batch and batch * words > known:  # the vocabulary is the smaller product
            drives = ops.take(ops.matmul(self.embed(ops.arange(known)), kernel) + input_bias, ids, axis=0)
        else:
            drives = ops.matmul(self.embed(ids), kernel) + input_bias

        state, states = ops.zeros((ops.shape(word_ids)[0], gru.units), self.compute_dtype), []
        for word, drive in enumerate(ops.split(drives, words)):
            keep, reset, new = ops.split(drive, 3, axis=1)
            own = ops.split(ops.matmul(state, recurrent_kernel) + recurrent_bias, 3, axis=1)
            new = ops.tanh(new + ops.sigmoid(reset + own[1]) * own[2])
            state = new + ops.sigmoid(keep + own[0]) * (state - new)
            if present is not None:
                state *= ops.cast(present[:, word, None], state.dtype)
            states.append(state)
        return ops.stack(states, axis=1)
