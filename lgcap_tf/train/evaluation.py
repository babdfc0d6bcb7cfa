"""Runs a model over a store. Every question is counted once."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from lgcap_tf.data.batches import Batches
from lgcap_tf.data.store import Store
from lgcap_tf.models.diagnostics import parse_agreement
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.tasks import Classifier, Task
from lgcap_tf.train.predictions import ClassPredictions, Predictions, QuestionPredictions


class Evaluator:
    """`options` go to the backbone."""

    def __init__(self, model: Task, **options: bool) -> None:
        classifies = isinstance(model, Classifier)

        def forward(inputs: dict[str, tf.Tensor]) -> tuple[tf.Tensor, ...]:
            outputs = model.backbone(inputs, **options)
            predicted = tf.argmax(outputs["logits"], axis=1)
            if classifies:
                return (predicted,)
            counts = parse_agreement(outputs["fields"], inputs["groups"])
            flags = (outputs["grounded"],) if "grounded" in outputs else ()
            return predicted, *(count[None] for count in counts), *flags

        self._labels, self._batch_size = list(model.labels), model.batch_size
        self._kind: type[Predictions] = ClassPredictions if classifies else QuestionPredictions
        self._forward = tf.function(forward, autograph=False).get_concrete_function(model.backbone_spec())

    def __call__(self, batches: Batches) -> Predictions:
        results = map_on_all_cores(
            lambda batch: (batch.labels, *self._forward(tf.nest.map_structure(tf.constant, batch.inputs))),
            batches.in_order(self._batch_size),
            at_most=3,  # each batch already spreads over the cores
        )
        truth, predicted, *others = map(np.concatenate, zip(*results, strict=True))
        return self._kind(batches.store, self._labels, predicted, truth, *others)


class Examiner:
    """All that `evaluate` reports: the scores and, for questions, the checks on what they rest on."""

    def __init__(self, model: Task, majority_answer: str) -> None:
        self._model, self._majority_answer, self._evaluate = model, majority_answer, Evaluator(model)

    def __call__(self, store: Store) -> tuple[Predictions, dict[str, Any]]:
        batches = Batches(store, self._model.preprocessor, self._model.labels)
        predictions = self._evaluate(batches)
        scores = predictions.scores(self._majority_answer)
        if isinstance(predictions, QuestionPredictions):
            scores |= predictions.agreement() | unknown_words(
                store, self._model.preprocessor.vocabulary.words
            )
            uniform = self._evaluate_uniform(batches) if store.answered else None
            if isinstance(uniform, QuestionPredictions):
                scores["blank_image_accuracy"] = self._evaluate(batches.blank()).accuracy
                scores["uniform_routing_accuracy"] = uniform.accuracy
                scores |= {f"uniform_{name}": value for name, value in uniform.agreement().items()}
        return predictions, scores

    @cached_property
    def _evaluate_uniform(self) -> Evaluator:
        return Evaluator(self._model, uniform=True)


def unknown_words(store: Store, vocabulary: Sequence[str]) -> dict[str, Any]:
    """The words that `vocabulary` lacks, commonest first, and their share of all the questions' words."""
    repeats = np.bincount(store.questions()[0]["text"], minlength=len(store.word_ids))
    counts = sum(np.bincount(column, repeats, len(store.spellings)) for column in store.word_ids.T)
    # The first spelling is the padding.
    found = Counter(dict(zip(store.spellings[1:], np.asarray(counts, int)[1:].tolist(), strict=True)))
    known = set(vocabulary)
    unknown = {word: count for word, count in found.most_common() if count and word not in known}
    return {"unknown_word_share": sum(unknown.values()) / found.total(), "unknown_words": unknown}
