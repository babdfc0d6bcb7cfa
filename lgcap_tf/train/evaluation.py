"""Scores a model on a store. Every question is counted once."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from lgcap_tf.data.batches import NO_LABEL, Batches
from lgcap_tf.data.figureqa import QUESTION_TYPES
from lgcap_tf.data.records import UNKNOWN
from lgcap_tf.data.store import Store
from lgcap_tf.files import replacing
from lgcap_tf.models.diagnostics import parse_agreement
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.tasks import QuestionAnswerer

_QUESTIONS_A_BATCH = 256


@dataclass(frozen=True)
class Predictions:
    """One entry a question, in the order of `store.questions()`."""

    store: Store
    labels: Sequence[str]
    predicted: np.ndarray
    truth: np.ndarray
    agreeing: np.ndarray  # [layer]: see `parse_agreement`
    pairs: np.ndarray

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.predicted == self.truth))

    def scores(self, majority_answer: str) -> dict[str, Any]:
        store, (questions, owner) = self.store, self.store.questions()
        scores = {"split": store.title, "generated": store.generated, "count": len(questions)}
        if not store.answered:
            return scores | {"accuracy": None, "by_type": {}}
        answers = store.answers[questions["answer"]]
        unseen = np.unique(answers[self.truth == NO_LABEL], return_counts=True)
        return scores | {
            "accuracy": self.accuracy,
            "majority_answer": majority_answer,
            "majority_accuracy": float(np.mean(answers == majority_answer)),
            "by_type": self._accuracy_by(questions["type"], QUESTION_TYPES),
            "by_figure_type": self._accuracy_by(store.image_table["kind"][store.images[owner]], store.kinds),
            "unseen_answers": {answer: int(count) for answer, count in zip(*unseen, strict=True)},
        }

    def agreement(self) -> dict[str, Any]:
        """None where the layout neither merges nor separates any words."""
        counts = zip([self.agreeing.sum(), *self.agreeing], [self.pairs.sum(), *self.pairs], strict=True)
        overall, *by_layer = (float(agreeing / pairs) if pairs else None for agreeing, pairs in counts)
        return {"parse_agreement": overall, "parse_agreement_by_layer": by_layer}

    def write_csv(self, path: Path) -> None:
        """In the columns of FigureQA's own answer files, and in the order of the split's questions."""
        store, (questions, owner) = self.store, self.store.questions()
        texts = np.array([_inert(text) for text in store.texts], object)
        columns = {
            "question_index": questions["number"],
            "image_index": store.image_table["number"][store.images[owner]],
            "question_id": questions["type"],
            "question_string": texts[questions["text"]],
            "answer": np.array([int(label == "yes") for label in self.labels])[self.predicted],
        }
        order = np.argsort(questions["number"])
        with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(
                [columns, *zip(*(column[order] for column in columns.values()), strict=True)]
            )

    def _accuracy_by(self, groups: np.ndarray, names: Sequence[str] | np.ndarray) -> dict[str, float]:
        correct = self.predicted == self.truth
        named = (group for group in np.unique(groups) if names[group] != UNKNOWN)
        return {names[group]: float(correct[groups == group].mean()) for group in named}


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


class Evaluator:
    """Runs a model's backbone over stores. With `uniform`, its routing is forced uniform."""

    def __init__(self, model: QuestionAnswerer, uniform: bool = False) -> None:
        def forward(inputs: dict[str, tf.Tensor]) -> tuple[tf.Tensor, ...]:
            outputs = model.backbone(inputs, uniform=uniform)
            return tf.argmax(outputs["logits"], axis=1), *parse_agreement(outputs["fields"], inputs["groups"])

        self._labels = list(model.labels)
        self._forward = tf.function(forward, autograph=False).get_concrete_function(model.backbone_spec())

    def __call__(self, batches: Batches) -> Predictions:
        results = map_on_all_cores(
            lambda batch: (batch.labels, *self._forward(tf.nest.map_structure(tf.constant, batch.inputs))),
            batches.in_order(_QUESTIONS_A_BATCH),
            at_most=3,  # each batch already spreads over the cores
        )
        truth, predicted, agreeing, pairs = zip(*results, strict=True)
        answers = np.concatenate(predicted), np.concatenate(truth)
        return Predictions(batches.store, self._labels, *answers, np.sum(agreeing, 0), np.sum(pairs, 0))
