"""A split after preprocessing, in one HDF5 file: each image once, and each distinct question's parse once.

images            one record of stem features an image, read on demand
image_table       number, kind, group hash and first question of each image
question_table    number, text, type and answer of each question, grouped by image
names             what the user knows each image by
texts, words, heads, tags     a row for each distinct question; a classifier's store has none
kinds, answers    the strings that the tables point to
"""

import copy
import math
from pathlib import Path

import h5py
import numpy as np

from lgcap_tf.data.records import UNKNOWN, Split
from lgcap_tf.errors import InputError

FORMAT_VERSION = 1
IMAGE_ROW = np.dtype([("number", "i8"), ("kind", "i2"), ("hash", "u4"), ("first", "i8"), ("count", "i4")])
QUESTION_ROW = np.dtype([("number", "i8"), ("text", "i4"), ("type", "i2"), ("answer", "i4")])


class Store:
    """Reads a store. Only the images stay on disk; the tables take under 20 bytes a question."""

    def __init__(self, path: Path, split: Split) -> None:
        self.title, self.generated = split.title, split.generated
        file = h5py.File(path, "r")
        self._features, self._names = file["images"], file["names"]
        self.image_table, self.question_table = file["image_table"][:], file["question_table"][:]
        self.kinds, self.answers = file["kinds"].asstr()[:], file["answers"].asstr()[:]
        self.has_words = "words" in file
        if self.has_words:
            self.texts = file["texts"].asstr()[:]
            self.words, self.heads, self.tags = file["words"][:], file["heads"][:], file["tags"][:]
        self.images = np.arange(len(self.image_table))  # the ones that this view covers

    @property
    def answered(self) -> bool:
        return UNKNOWN not in self.answers

    def names(self) -> np.ndarray:
        return self._names.asstr()[:]

    def features(self, images: np.ndarray) -> dict[str, np.ndarray]:
        records = np.empty(len(images), self._features.dtype)
        for row, image in enumerate(images.tolist()):
            records[row] = self._features[image]
        return {name: records[name] for name in records.dtype.names or ()}

    def questions(self, images: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The rows of every question about `images` (by default, all), and each one's place in `images`."""
        table = self.image_table[self.images if images is None else images]
        owner = np.repeat(np.arange(len(table)), table["count"])
        skipped = table["first"] - (np.cumsum(table["count"]) - table["count"])
        return self.question_table[np.arange(len(owner)) + skipped[owner]], owner

    def hold_out(self) -> tuple["Store", "Store"]:
        """Nine tenths of the images and the rest, by hash, so that copies and views stay together."""
        held = self.image_table["hash"] % 10 == 0 if self.has_words else self._tenth_of_each_class()
        if held.all() or not held.any():
            advice = "add a validation split" if self.has_words else "no class has two objects to train on"
            raise InputError(f"{self.title} has too few images to hold out a tenth: {advice}")
        rest, tenth = copy.copy(self), copy.copy(self)
        rest.images, tenth.images = np.flatnonzero(~held), np.flatnonzero(held)
        tenth.title = f"the held-out tenth of {self.title}"
        return rest, tenth

    def _tenth_of_each_class(self) -> np.ndarray:
        """Class by class, since some may be small. One with a single object keeps it for training."""
        hashes, classes = self.image_table["hash"], self.question_table["answer"]
        objects = [np.unique(hashes[classes == label]) for label in range(len(self.answers))]
        held = np.concatenate([its[: math.ceil(len(its) / 10)] for its in objects])
        alone = [its[0] for its in objects if len(its) == 1]
        return np.isin(hashes, np.setdiff1d(held, alone))
