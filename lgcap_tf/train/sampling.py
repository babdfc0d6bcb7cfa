"""The training batches. Each depends on the seed and its step alone, so a run can resume at any step."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import tensorflow as tf

from lgcap_tf.data.augment import drop_out, jitter
from lgcap_tf.data.batches import Batch, Batches
from lgcap_tf.data.length_bands import LengthBands, spread_picks
from lgcap_tf.data.store import Store
from lgcap_tf.settings import ClassifierTraining, QuestionTraining

_BY_WORD = ("word_ids", "occupied", "groups")


def count_steps(store: Store, settings: QuestionTraining | ClassifierTraining) -> int:
    """An epoch is a pass over the questions. One that a batch repeats, its image having few, counts once."""
    if not settings.epochs:
        return settings.steps
    counts = store.image_table["count"][store.images]
    an_epoch = counts.sum() / (
        settings.images_per_batch * np.minimum(counts, settings.questions_per_image).mean()
    )
    return min(settings.warmup_steps + math.ceil(settings.epochs * an_epoch), settings.steps)


class Sampler:
    """Batches of one shape, or of one for each band of lengths."""

    def __init__(self, batches: Batches, settings: QuestionTraining | ClassifierTraining, seed: int) -> None:
        self._batches, self._settings, self._seed, store = batches, settings, seed, batches.store
        self._images = store.images[store.image_table["count"][store.images] > 0]
        self._order = lru_cache(maxsize=2)(
            lambda epoch: np.random.default_rng([seed, 0, epoch]).permutation(self._images)
        )
        self._bands = None
        if isinstance(settings, QuestionTraining) and settings.length_bands:
            short_steps = round(settings.short_share * settings.steps)
            self._bands = LengthBands(store, settings.length_bands, short_steps)

    def stream(self, first_step: int, shares: Sequence[range]) -> Iterator[Sequence[Batch]]:
        """`at` for each step in turn, read ahead."""
        example = self.at(first_step, shares)
        dtypes = [array.dtype for array in tf.nest.flatten(example)]

        def read(step: tf.Tensor) -> Sequence[Batch]:
            tensors = tf.numpy_function(
                lambda step: tf.nest.flatten(self.at(int(step), shares)), [step], dtypes, stateful=False
            )
            return tf.nest.pack_sequence_as(example, tensors)

        # Not `from_generator`, which retunes malloc so that every step's buffers are faulted in afresh.
        return iter(tf.data.Dataset.counter(first_step).map(read).prefetch(4))

    def at(self, step: int, shares: Sequence[range]) -> tuple[Batch, ...]:
        """Some of a batch. Each share names whole groups of its images, and no other image is read."""
        store, size, each = (
            self._batches.store,
            self._settings.images_per_batch,
            self._settings.questions_per_image,
        )
        places = (divmod(step * size + row, len(self._images)) for row in range(size))
        images = np.array([self._order(epoch)[place] for epoch, place in places])
        rng, table = np.random.default_rng([self._seed, 1, step]), store.image_table[images]
        if self._bands:
            rows = self._bands.draw(images, each, step, rng)
        else:
            rows = spread_picks(table["first"], table["count"], each, rng)

        def read(share: range) -> Batch:
            questions = store.question_table[rows[share.start * each : share.stop * each]]
            batch = self._batches.gather(images[share], questions, np.arange(len(share)).repeat(each))
            if self._bands:
                width = self._bands.width(rows)
                batch.inputs.update({name: batch.inputs[name][..., -width:] for name in _BY_WORD})
            self._augment(batch.inputs, step, share)
            return batch

        return tuple(map(read, shares))

    def _augment(self, inputs: dict[str, np.ndarray], step: int, share: range) -> None:
        """Group by group, so that an image is changed alike in whichever share it falls."""
        settings, size = self._settings, self._settings.group_size
        for start in range(0, len(share), size):
            group, entropy = slice(start, start + size), [self._seed, 2, step, share[start]]
            if isinstance(settings, ClassifierTraining):
                rng, pixels = np.random.default_rng(entropy), inputs["pixels"]
                pixels[group] = jitter(pixels[group], rng, settings.shift, settings.mirror)
            elif settings.feature_dropout:
                features = inputs["features"] = inputs["features"].astype("float32", copy=False)
                drop_out(features[group], np.random.default_rng(entropy), settings.feature_dropout)
