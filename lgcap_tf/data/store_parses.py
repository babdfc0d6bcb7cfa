"""Writes a store's parses: the words, heads and tags of each distinct question."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from lgcap_tf.data.records import Split
from lgcap_tf.data.store import by_length, revision_of
from lgcap_tf.data.store_tables import Numbering
from lgcap_tf.errors import InputError
from lgcap_tf.files import replacing
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.tasks import Preprocessor
from lgcap_tf.tasks.words import split_words

if TYPE_CHECKING:
    from lgcap_tf.language.stanza_parser import StanzaParser

_TEXTS_A_TASK, _QUESTIONS_A_PARSE, _QUESTIONS_FOR_STANZA = 2048, 256, 512
_SAVE_SECONDS = 60

# Some texts' numbers, and their heads and tags.
type _Parsed = Generator[tuple[np.ndarray, Sequence[np.ndarray]]]


def number_words(
    texts: Sequence[str], questions: np.ndarray, limit: int, split: Split
) -> tuple[np.ndarray, list[str]]:
    """Word ids [text, limit] and their spellings. Raises on a question that a model would refuse."""

    def split_some(some: Sequence[str]) -> tuple[np.ndarray, ...]:
        words, errors = split_words(tf.constant(some), limit)
        distinct, places = tf.unique(tf.reshape(words, [-1]))
        return distinct.numpy(), places.numpy().reshape(-1, limit), errors.numpy()

    spellings, done = Numbering({"": 0}), 0
    parts = []
    for distinct, places, errors in map_on_all_cores(split_some, batched(texts, _TEXTS_A_TASK)):
        for refused in np.flatnonzero(errors != b"")[:1]:
            number = questions["number"][questions["text"] == done + refused].min()
            source = split.title if split.generated else split.origin
            raise InputError(f"{source}: question {number}: {errors[refused].decode()}")
        ids = [spellings[word.decode()] for word in distinct]
        parts.append(np.array(ids, np.min_scalar_type(len(spellings)))[places])
        done += len(places)
    return np.concatenate(parts), list(spellings)


def write_parses(
    path: Path,
    revision: str,
    tables: Path,
    split: Split,
    preprocessor: Preprocessor,
    stanza: StanzaParser | None,
) -> None:
    with h5py.File(tables, "r") as file:
        texts, questions = file["texts"][:], file["question_table"][:]
    word_ids, spellings = number_words(texts, questions, preprocessor.language.max_words, split)
    del texts
    unfinished = path.with_suffix(".unfinished")
    heads, tags = np.zeros((2, *word_ids.shape), np.uint8)
    done = np.zeros(len(word_ids), bool)
    if revision_of(unfinished) == revision:
        with h5py.File(unfinished, "r") as file:
            heads, tags, done = file["heads"][:], file["tags"][:], file["done"][:]

    def save(target: Path, **more: np.ndarray) -> float:
        with replacing(target) as partial, h5py.File(partial, "w") as file:
            file.update({"heads": heads, "tags": tags} | more)
            file.attrs["revision"] = revision
        return time.monotonic()

    left, saved_at = np.flatnonzero(~done), time.monotonic()
    parsed = (
        _by_stanza(word_ids, left, spellings, stanza)
        if stanza
        else _by_builtin(word_ids, left, spellings, preprocessor)
    )
    title = f"parsing {split.title}"
    with closing(parsed), tqdm(desc=title, total=len(left), unit=" questions", mininterval=1, delay=2) as bar:
        for some, columns in parsed:
            (heads[some], tags[some]), done[some] = columns, True
            bar.update(len(some))
            if time.monotonic() - saved_at > _SAVE_SECONDS:
                saved_at = save(unfinished, done=done)
    save(path, word_ids=word_ids, spellings=np.array(spellings, h5py.string_dtype()))
    unfinished.unlink(missing_ok=True)


def _by_builtin(
    word_ids: np.ndarray, texts: np.ndarray, spellings: list[str], preprocessor: Preprocessor
) -> _Parsed:
    words, spec = tf.constant(spellings), tf.TensorSpec([None, word_ids.shape[1]], tf.string)
    parse = tf.function(preprocessor.parse_words, autograph=False).get_concrete_function(spec)
    return map_on_all_cores(
        lambda some: (
            some,
            [part.numpy() for part in parse(tf.gather(words, word_ids[some].astype(np.int32)))],
        ),
        by_length(word_ids, texts, _QUESTIONS_A_PARSE),
    )


def _by_stanza(
    word_ids: np.ndarray, texts: np.ndarray, spellings: list[str], stanza: StanzaParser
) -> _Parsed:
    for some in by_length(word_ids, texts, _QUESTIONS_FOR_STANZA):
        sentences = [[spellings[word] for word in row if word] for row in word_ids[some].tolist()]
        columns = np.zeros((2, len(some), word_ids.shape[1]), np.uint8)
        for row, (heads, tags) in enumerate(stanza.parse(sentences)):
            columns[:, row, : len(heads)] = heads, tags
        yield some, list(columns)
