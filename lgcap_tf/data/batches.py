"""From a store to the backbone's batches: images, each with several of its questions."""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lgcap_tf.data.store import Store, by_length
from lgcap_tf.language.layout import NO_GROUP
from lgcap_tf.layers.word_encoder import FIRST_WORD, PADDING
from lgcap_tf.models.lg_capsule import INPUT_DTYPES
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.tasks.preprocessor import Preprocessor, Tree

NO_LABEL = -1
_TREES_AT_ONCE = 1024


class Batch(NamedTuple):
    inputs: dict[str, np.ndarray]
    labels: np.ndarray  # NO_LABEL where the answer is not given, or is not one of the model's


class Batches:
    """A store as one model sees it: in its vocabulary, its layout and its labels."""

    def __init__(self, store: Store, preprocessor: Preprocessor, labels: Sequence[str]) -> None:
        self.store, self._preprocessor, self._features = store, preprocessor, store.features
        exact = {label: place for place, label in enumerate(labels)}
        places = {label.casefold(): place for label, place in exact.items()} | exact
        self._label_of = np.array(
            [places.get(answer, places.get(answer.casefold(), NO_LABEL)) for answer in store.answers],
            np.int32,
        )
        self._encoded = _encode_trees(store, preprocessor) if store.has_words else {}

    def blank(self) -> Batches:
        """The same questions, each about a plain grey image: what a model scores without seeing."""
        grey = {name: values.numpy() for name, values in self._preprocessor.blank_features().items()}
        blank = copy.copy(self)
        blank._features = lambda images: {name: one.repeat(len(images), 0) for name, one in grey.items()}
        return blank

    def in_order(self, questions_per_batch: int) -> Iterator[Batch]:
        """Every question once, in the order of `store.questions()`."""
        questions, owner = self.store.questions()
        for start in range(0, len(questions), questions_per_batch):
            some = slice(start, start + questions_per_batch)
            places, image = np.unique(owner[some], return_inverse=True)
            yield self.gather(self.store.images[places], questions[some], image)

    def gather(self, images: np.ndarray, questions: np.ndarray, owner: np.ndarray) -> Batch:
        """`questions` are rows of the store's table, and question i is about images[owner[i]]."""
        rows = {name: values[questions["text"]] for name, values in self._encoded.items()}
        inputs = {name: values.astype(INPUT_DTYPES[name]) for name, values in rows.items()}
        if self.store.has_words:
            inputs["image"] = owner.astype(np.int32)
        return Batch(inputs | self._features(images), self._label_of[questions["answer"]])


def _encode_trees(store: Store, preprocessor: Preprocessor) -> dict[str, np.ndarray]:
    """The backbone's inputs for each distinct question, in the smallest types that hold them."""
    count, width = store.word_ids.shape
    id_type = np.min_scalar_type(FIRST_WORD + len(preprocessor.vocabulary.words))
    encoded = {
        "word_ids": np.full((count, width), PADDING, id_type),
        "occupied": np.zeros((count, width), bool),
        "groups": np.full((count, preprocessor.levels, width), NO_GROUP, np.int8),
    }
    spellings = tf.constant(store.spellings)

    def encode(texts: np.ndarray) -> tuple[np.ndarray, dict[str, tf.Tensor]]:
        longest = np.count_nonzero(store.word_ids[texts[-1]])
        columns = (store.word_ids, store.heads, store.tags)
        ids, heads, tags = (tf.constant(column[texts, :longest].astype(np.int32)) for column in columns)
        return texts, preprocessor.encode_trees(Tree(tf.gather(spellings, ids), heads, tags))

    for texts, parts in map_on_all_cores(encode, by_length(store.word_ids, store.asked(), _TREES_AT_ONCE)):
        for name, part in parts.items():
            encoded[name][texts, ..., -part.shape[-1] :] = part.numpy()
    return encoded
