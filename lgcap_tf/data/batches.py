"""From a store to the backbone's batches: images, each with several of its questions."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lgcap_tf.data.store import Store
from lgcap_tf.tasks.preprocessor import Preprocessor, Tree

NO_LABEL = -1
_TREES_AT_ONCE = 4096

Augment = Callable[[np.ndarray, np.random.Generator], np.ndarray]


class Batch(NamedTuple):
    inputs: dict[str, np.ndarray]
    labels: np.ndarray  # NO_LABEL where the answer is not given, or is not one of the model's


class Batches:
    """A store as one model sees it: in its vocabulary, its layout and its labels."""

    def __init__(self, store: Store, preprocessor: Preprocessor, labels: Sequence[str]) -> None:
        self.store = store
        exact = {label: place for place, label in enumerate(labels)}
        places = {label.casefold(): place for label, place in exact.items()} | exact
        self._label_of = np.array(
            [places.get(answer, places.get(answer.casefold(), NO_LABEL)) for answer in store.answers],
            np.int32,
        )
        self._encoded = _encode_trees(store, preprocessor) if store.has_words else {}

    def in_order(self, questions_per_batch: int) -> Iterator[Batch]:
        """Every question once, in the order of `store.questions()`."""
        images = self.store.images
        asked = np.cumsum(self.store.image_table["count"][images])
        for some in np.split(images, np.flatnonzero(np.diff(asked // questions_per_batch)) + 1):
            yield self._batch(some, *self.store.questions(some))

    def shuffled(
        self, images_per_batch: int, questions_per_image: int, seed: int, augment: Augment | None = None
    ) -> tf.data.Dataset:
        """Endless batches of one shape. Each depends on the seed and its step alone."""
        images = self.store.images

        @lru_cache(maxsize=2)
        def order(epoch: int) -> np.ndarray:
            return np.random.default_rng([seed, 0, epoch]).permutation(images)

        def batch_at(step: int) -> Batch:
            places = (divmod(step * images_per_batch + row, len(images)) for row in range(images_per_batch))
            chosen = np.array([order(epoch)[place] for epoch, place in places])
            table = self.store.image_table[chosen, None]
            # Evenly spaced from a random start, the picks cover an image's question types.
            rng = np.random.default_rng([seed, 1, step])
            start = rng.integers(table["count"])
            picks = (start + np.arange(questions_per_image) * table["count"] // questions_per_image) % table[
                "count"
            ]
            questions = self.store.question_table[(table["first"] + picks).ravel()]
            batch = self._batch(
                chosen, questions, np.repeat(np.arange(images_per_batch), questions_per_image)
            )
            if augment:
                batch.inputs["pixels"] = augment(batch.inputs["pixels"], rng)
            return batch

        first = batch_at(0)
        arrays = tf.nest.flatten(first)

        def read(step: tf.Tensor) -> Batch:
            dtypes = [array.dtype for array in arrays]
            tensors = tf.numpy_function(lambda step: tf.nest.flatten(batch_at(int(step))), [step], dtypes)
            shaped = [
                tf.ensure_shape(tensor, array.shape) for tensor, array in zip(tensors, arrays, strict=True)
            ]
            return tf.nest.pack_sequence_as(first, shaped)

        # Not `from_generator`, which retunes malloc so that every step's buffers are faulted in afresh.
        return tf.data.Dataset.counter().map(read).prefetch(4)

    def _batch(self, images: np.ndarray, questions: np.ndarray, owner: np.ndarray) -> Batch:
        inputs = {name: values[questions["text"]] for name, values in self._encoded.items()}
        if self.store.has_words:
            inputs["image"] = owner.astype(np.int32)
        return Batch(inputs | self.store.features(images), self._label_of[questions["answer"]])


def _encode_trees(store: Store, preprocessor: Preprocessor) -> dict[str, np.ndarray]:
    columns = (store.words, store.heads, store.tags)
    parts = [
        preprocessor.encode_trees(
            Tree(*(tf.constant(column[start : start + _TREES_AT_ONCE]) for column in columns))
        )
        for start in range(0, len(store.words), _TREES_AT_ONCE)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
