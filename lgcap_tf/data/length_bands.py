"""Batches of questions that are about equally long, so that little padding is computed."""

from collections.abc import Sequence

import numpy as np

from lgcap_tf.data.store import Store


class LengthBands:
    """Sorts each image's questions into bands, which end at `limits` and at the model's longest question.

    The first `short_steps` draw from the shortest band. Later steps take each band as often as its share.
    """

    def __init__(self, store: Store, limits: Sequence[int], short_steps: int) -> None:
        width, table = store.word_ids.shape[1], store.image_table
        self._limits = np.array([*sorted({limit for limit in limits if limit < width}), width])
        self._short_steps = short_steps
        band_of_text = np.searchsorted(self._limits, np.count_nonzero(store.word_ids, axis=1))
        self._band = band_of_text[store.question_table["text"]]
        shelf = np.repeat(np.arange(len(table)), table["count"]) * len(self._limits) + self._band
        self._rows = np.argsort(shelf, kind="stable")
        counts = np.bincount(shelf, minlength=len(table) * len(self._limits))
        self._first, self._count = (v.reshape(len(table), -1) for v in (np.cumsum(counts) - counts, counts))
        self._shares = self._count[store.images].sum(axis=0) / self._count[store.images].sum()

    def draw(self, images: np.ndarray, each: int, step: int, rng: np.random.Generator) -> np.ndarray:
        """`each` rows of the question table for every image. One with none in the band gives any it has."""
        band = 0 if step < self._short_steps else rng.choice(len(self._limits), p=self._shares)
        first, count = self._first[images], self._count[images]
        present = count[:, band] > 0
        first = np.where(present, first[:, band], first[:, 0])
        count = np.where(present, count[:, band], count.sum(axis=1))
        return self._rows[spread_picks(first, count, each, rng)]

    def width(self, rows: np.ndarray) -> int:
        """The narrowest limit that holds these questions."""
        return int(self._limits[self._band[rows].max()])


def spread_picks(first: np.ndarray, count: np.ndarray, each: int, rng: np.random.Generator) -> np.ndarray:
    """`each` places from every range. Evenly spaced from a random start, they cover its question types."""
    first, count = first[:, None], count[:, None]
    return (first + (rng.integers(count) + np.arange(each) * count // each) % count).ravel()
