"""A split after preprocessing, in three HDF5 files, so that a change of parser keeps the images' features.

images    features/*        what the stem reads of each image, read on demand
          hashes            of each image's content
tables    image_table       number, kind, group and first question of each image
          question_table    number, text, type and answer of each question, grouped by image
          names             what the user knows each image by
          texts, kinds, answers    the strings that the tables point to
parses    word_ids, heads, tags    a row for each text; a classifier's store has no such file
          spellings         the words that the ids point to, after "" for padding
"""

import copy
import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np

from lgcap_tf.data.records import UNKNOWN, Split
from lgcap_tf.errors import InputError
from lgcap_tf.files import digest

FORMAT_VERSION = 2
BY_CONTENT = -1  # the group of an image whose reader gave none
IMAGE_ROW = np.dtype([("number", "i8"), ("kind", "i2"), ("group", "i8"), ("first", "i8"), ("count", "i4")])
QUESTION_ROW = np.dtype([("number", "i8"), ("text", "i4"), ("type", "i2"), ("answer", "i4")])


class Store:
    """Reads a store. The images and the questions' texts stay on disk."""

    def __init__(self, split: Split, images: Path, tables: Path, parses: Path | None) -> None:
        self.title, self.generated = split.title, split.generated
        self.question_types = tuple(split.question_types)
        pictures, file = h5py.File(images, "r"), h5py.File(tables, "r")
        self._features, self._names, self._texts = dict(pictures["features"]), file["names"], file["texts"]
        self.image_table, self.question_table = file["image_table"][:], file["question_table"][:]
        self.kinds, self.answers = file["kinds"].asstr()[:], file["answers"].asstr()[:]
        groups = self.image_table["group"]
        self._contents = pictures["hashes"][:]
        self._hashes = np.where(groups == BY_CONTENT, self._contents, groups)
        self.has_words = parses is not None
        if self.has_words:
            with h5py.File(parses, "r") as file:
                self.word_ids, self.heads, self.tags = file["word_ids"][:], file["heads"][:], file["tags"][:]
                self.spellings = file["spellings"].asstr()[:]
        self.images = np.arange(len(self.image_table))  # the ones that this view covers

    @cached_property
    def texts(self) -> np.ndarray:
        """The distinct questions, as they were written."""
        return self._texts.asstr()[:]

    @property
    def answered(self) -> bool:
        return UNKNOWN not in self.answers

    def fingerprint(self) -> str:
        """A digest of the content, wherever it lies. Not of generated pixels, which vary with the CPU."""
        tables = (self.images, self.question_table, self.image_table["count"])
        pictures = b"" if self.generated else self._contents.tobytes()
        return digest([pictures, *(table.tobytes() for table in tables), *self.answers, *self._texts[:]])

    def names(self) -> np.ndarray:
        return self._names.asstr()[:]

    def features(self, images: np.ndarray) -> dict[str, np.ndarray]:
        places = images.tolist()
        return {name: np.stack([column[at] for at in places]) for name, column in self._features.items()}

    def questions(self, images: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The rows of every question about `images` (by default, all), and each one's place in `images`."""
        table = self.image_table[self.images if images is None else images]
        owner = np.repeat(np.arange(len(table)), table["count"])
        skipped = table["first"] - (np.cumsum(table["count"]) - table["count"])
        return self.question_table[np.arange(len(owner)) + skipped[owner]], owner

    def asked(self) -> np.ndarray:
        """The numbers of the distinct texts among this view's questions."""
        return np.flatnonzero(np.bincount(self.questions()[0]["text"]))

    def vocabulary(self) -> list[str]:
        """The words of this view's questions, sorted."""
        used = np.zeros(len(self.spellings), bool)
        used[self.word_ids[self.asked()]] = True
        return sorted(self.spellings[1:][used[1:]])

    def hold_out(self) -> tuple[Store, Store]:
        """Nine tenths of the images and the rest, by hash, so that copies and views stay together."""
        held = self._tenth_of_all() if self.has_words else self._tenth_of_each_class()
        if held.all() or not held.any():
            advice = "it needs two that differ" if self.has_words else "no class has two objects to train on"
            raise InputError(f"{self.title} has too few images to hold out a tenth: {advice}")
        rest, tenth = copy.copy(self), copy.copy(self)
        rest.images, tenth.images = np.flatnonzero(~held), np.flatnonzero(held)
        tenth.title = f"the held-out tenth of {self.title}"
        return rest, tenth

    def _tenth_of_all(self) -> np.ndarray:
        held = self._hashes % 10 == 0
        if 0 < held.mean() <= 0.5:
            return held
        # Among a few images, chance may pick none or most.
        return np.isin(self._hashes, _first_tenth(np.unique(self._hashes)))

    def _tenth_of_each_class(self) -> np.ndarray:
        """Class by class, since some may be small. One with a single object keeps it for training."""
        hashes, classes = self._hashes, self.question_table["answer"]
        objects = [np.unique(hashes[classes == label]) for label in range(len(self.answers))]
        held = np.concatenate([_first_tenth(its) for its in objects])
        alone = [its[0] for its in objects if len(its) == 1]
        return np.isin(hashes, np.setdiff1d(held, alone))


def by_length(word_ids: np.ndarray, texts: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """`texts` in batches of `size`, shortest first, so that a batch needs little padding."""
    ordered = texts[np.argsort(np.count_nonzero(word_ids, axis=1)[texts], kind="stable")]
    return (ordered[start : start + size] for start in range(0, len(ordered), size))


def revision_of(path: Path) -> str | None:
    """What one of a store's files was made from, or None if it is missing or damaged."""
    try:
        with h5py.File(path, "r") as file:
            return file.attrs.get("revision")
    except OSError:
        return None


def _first_tenth(hashes: np.ndarray) -> np.ndarray:
    return hashes[: math.ceil(len(hashes) / 10)]
