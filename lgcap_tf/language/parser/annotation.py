"""Running the parser on sentences that are already split into words, and scoring what it finds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lgcap_tf.language.parser.network import Parser
from lgcap_tf.language.parser.treebank import RELATIONS, TAGS, Tree, Word
from lgcap_tf.language.tokenizer import normalize

WORDS_PER_BATCH = 2000


class Scores(NamedTuple):
    """The share of all words, punctuation included, with the right head; head and relation; and tag."""

    uas: float
    las: float
    upos: float

    def __str__(self) -> str:
        return f"UAS {self.uas:.2%}, LAS {self.las:.2%}, UPOS {self.upos:.2%}"


def normalize_forms(forms: Sequence[str]) -> list[str]:
    """The forms as the tokenizer would spell them. None comes out empty, which would read as padding."""
    return [form.decode() or "_" for form in normalize(tf.constant(forms, tf.string)).numpy()]


class Annotator:
    """Parses lists of word forms, in batches of similar length."""

    def __init__(self, parser: Parser) -> None:
        self._analyse = tf.function(parser.analyse, input_signature=[tf.TensorSpec([None, None], tf.string)])

    def __call__(self, sentences: Sequence[Sequence[str]]) -> list[Tree]:
        trees: list[Tree] = [[] for _ in sentences]
        waiting = sorted(range(len(sentences)), key=lambda index: -len(sentences[index]))
        while waiting:
            size = 1 + WORDS_PER_BATCH // (1 + len(sentences[waiting[0]]))
            batch, waiting = waiting[:size], waiting[size:]
            words = tf.RaggedTensor.from_row_lengths(
                normalize_forms([form for index in batch for form in sentences[index]]),
                [len(sentences[index]) for index in batch],
            )
            rows = np.stack(self._analyse(words.to_tensor("")), axis=-1).tolist()
            for index, row in zip(batch, rows, strict=True):
                trees[index] = [
                    Word(form, TAGS[tag], head, RELATIONS[relation])
                    for form, (head, tag, relation) in zip(sentences[index], row, strict=False)
                ]
        return trees

    def score(self, gold: Sequence[Tree]) -> Scores:
        found = self([[word.form for word in tree] for tree in gold])
        matches = [
            (a.head == b.head, (a.head, a.relation) == (b.head, b.relation), a.tag == b.tag)
            for trees in zip(gold, found, strict=True)
            for a, b in zip(*trees, strict=True)
        ]
        return Scores(*np.mean(matches, axis=0).tolist())
