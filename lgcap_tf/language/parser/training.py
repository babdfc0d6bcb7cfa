"""Training the parser: batches of a few fixed shapes, so that XLA compiles each step once."""

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from lgcap_tf.errors import InputError
from lgcap_tf.language.parser import features, questions, weights
from lgcap_tf.language.parser.annotation import Annotator, Scores, normalize_forms
from lgcap_tf.language.parser.network import Parser
from lgcap_tf.language.parser.treebank import RELATIONS, TAGS, Tree

BUCKETS = (4, 7, 9, 11, 14, 17, 21, 26, 33, 44, 64)  # Longer sentences are left out.
WORDS_PER_BATCH = 640
LEARNING_RATE = 4e-3
FINE_TUNING_RATE = 1e-3
WEIGHT_DECAY = 0.04
WORD_DROPOUT = 0.15
FINAL_PUNCTUATION_DROPOUT = 0.4  # The tokenizer drops it; treebanks keep it.


class Batch(NamedTuple):
    """Arrays [b, n, ...]. `sources` holds the position of each word's head, and the root's own."""

    feature_ids: np.ndarray
    sources: np.ndarray
    tags: np.ndarray
    relations: np.ndarray
    present: np.ndarray


def train(
    treebank: list[Tree], dev: list[Tree], out: Path, epochs: int, seed: int, init: Parser | None = None
) -> Iterator[Scores]:
    """Yields each epoch's scores on `dev`, and keeps the parser with the best UAS in `out`."""
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    treebank, constructed = training_trees(treebank, seed)
    trees = treebank + constructed
    words = normalize_forms([word.form for tree in trees for word in tree])
    vocabulary = features.choose_vocabulary(words)
    if init is None:
        parser = Parser(len(vocabulary))
        parser.vocabulary.assign(vocabulary)
    else:
        parser = extended(init, vocabulary)
    examples = _encode(trees, parser.feature_ids(tf.constant(words)).numpy())

    steps = epochs * len(_draw_batches(examples, rng))
    step = _make_step(parser, steps, LEARNING_RATE if init is None else FINE_TUNING_RATE)
    annotator = Annotator(parser)
    best = -1.0
    for _ in range(epochs):
        for batch in _draw_batches(examples, rng):
            step(batch)
        scores = annotator.score(dev)
        if scores.uas > best:
            best = scores.uas
            weights.save(parser, out)
        yield scores


def training_trees(treebank: list[Tree], seed: int) -> tuple[list[Tree], list[Tree]]:
    """The treebank's sentences that fit a batch, and the constructed questions that go with them."""
    fitting = [tree for tree in treebank if len(tree) <= BUCKETS[-1]]
    if not fitting:
        raise InputError(f"every training sentence has more than {BUCKETS[-1]} words")
    return fitting, questions.construct(fitting, seed)


def extended(parser: Parser, vocabulary: np.ndarray) -> Parser:
    """A trainable copy that also knows `vocabulary`. New features start at zero, as unknown ones read."""
    embeddings, known, *others = parser.get_weights()
    merged = np.union1d(known, vocabulary)
    widened = np.zeros((1 + len(merged), embeddings.shape[1]), embeddings.dtype)
    widened[1 + np.searchsorted(merged, known)] = embeddings[1:]
    copy = Parser(len(merged), *list(parser.sizes.values())[1:])
    copy.set_weights([widened, merged, *others])
    return copy


def _encode(trees: Sequence[Tree], feature_ids: np.ndarray) -> list[np.ndarray]:
    """An array for each tree, with a row for each word and the columns of Batch."""
    targets = [
        (word.head - 1 if word.head else index, TAGS.index(word.tag), RELATIONS.index(word.relation), 1)
        for tree in trees
        for index, word in enumerate(tree)
    ]
    return np.split(np.hstack([feature_ids, targets]), np.cumsum([len(tree) for tree in trees])[:-1])


def _without_final_punctuation(example: np.ndarray) -> np.ndarray:
    sources, tags = example[:, -4], example[:, -3]
    end = len(example)
    while tags[end - 1] == TAGS.index("PUNCT") and end - 1 not in sources[:end]:
        end -= 1
    return example[:end]


def _draw_batches(examples: Sequence[np.ndarray], rng: np.random.Generator) -> list[Batch]:
    """One epoch, shuffled."""
    buckets = defaultdict(list)
    for index in rng.permutation(len(examples)):
        example = examples[index]
        if rng.random() < FINAL_PUNCTUATION_DROPOUT:
            example = _without_final_punctuation(example)
        buckets[BUCKETS[bisect.bisect_left(BUCKETS, len(example))]].append(example)

    batches = []
    for length, members in buckets.items():
        size = WORDS_PER_BATCH // length
        count = math.ceil(len(members) / size)
        padded = np.zeros((count * size, length, members[0].shape[1]), np.int32)
        for row, example in zip(padded, members, strict=False):
            row[: len(example)] = example
        padded[rng.random(padded.shape[:2]) < WORD_DROPOUT, 0] = features.UNKNOWN
        batches += [
            Batch(rows[..., :-4], *np.moveaxis(rows[..., -4:], -1, 0)) for rows in np.split(padded, count)
        ]
    return [batches[index] for index in rng.permutation(len(batches))]


def _loss(parser: Parser, batch: Batch) -> tf.Tensor:
    cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits
    present = tf.cast(batch.present, tf.bool)
    states = parser.encode(batch.feature_ids, present, training=True)
    arcs = cross_entropy(batch.sources, tf.where(present[:, None], parser.score_arcs(states), -1e9))
    tags = cross_entropy(batch.tags, parser.tagger(states))
    relations = cross_entropy(batch.relations, parser.score_relations(states, batch.sources))
    return tf.reduce_sum(tf.where(present, arcs + (tags + relations) / 2, 0)) / WORDS_PER_BATCH


def _make_step(parser: Parser, steps: int, rate: float) -> Callable[[Batch], None]:
    warmup = steps // 50
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, alpha=0.01, warmup_target=rate, warmup_steps=warmup
    )
    optimizer = keras.optimizers.AdamW(schedule, WEIGHT_DECAY, beta_2=0.98, global_clipnorm=1.0)
    optimizer.build(parser.trainable_weights)

    @tf.function(jit_compile=True)
    def gradients(batch: Batch) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = _loss(parser, batch)
        return [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, parser.trainable_weights)]

    # The update is the same for every shape of batch, so it is compiled apart, once.
    update = tf.function(optimizer.apply, jit_compile=True)
    return lambda batch: update(gradients(batch))
