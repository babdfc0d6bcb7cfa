"""A model's answers for a store, and the scores and files that are made of them."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lgcap_tf.data.batches import NO_LABEL
from lgcap_tf.data.records import NO_TYPE, UNKNOWN
from lgcap_tf.data.store import Store
from lgcap_tf.files import replacing
from lgcap_tf.plots.confusion import plot_confusion

_CODE = re.compile(r"0\d+|\d+([/:-]\d+)+")
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")


@dataclass(frozen=True)
class Predictions:
    """One entry a question, in the order of `store.questions()`."""

    store: Store
    labels: Sequence[str]
    predicted: np.ndarray
    truth: np.ndarray

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.predicted == self.truth))

    def scores(self, majority_answer: str) -> dict[str, Any]:
        store, (questions, _) = self.store, self.store.questions()
        scores = {"split": store.title, "generated": store.generated, "count": len(questions)}
        if not store.answered:
            return scores | {"accuracy": None, "by_type": {}}
        unseen = np.unique(store.answers[questions["answer"]][self.truth == NO_LABEL], return_counts=True)
        return scores | {
            "accuracy": self.accuracy,
            "majority_answer": majority_answer,
            "majority_accuracy": float(np.mean(self.truth == self.labels.index(majority_answer))),
            **self._breakdown(),
            "unseen_answers": {answer: int(count) for answer, count in zip(*unseen, strict=True)},
        }

    def write(self, path: Path, dataset: str) -> None:
        """A line for each question, in the split's order: the bare answer in a .txt file, or a CSV row."""
        order = np.argsort(self.store.questions()[0]["number"])
        if path.suffix.lower() == ".txt":
            with replacing(path) as partial:
                partial.write_text("".join(f"{self.labels[i]}\n" for i in self.predicted[order]), "utf-8")
            return
        columns = self._columns(dataset)
        encoding = "utf-8-sig" if dataset == "vqa" else "utf-8"  # without the mark, Excel garbles accents
        with replacing(path) as partial, partial.open("w", encoding=encoding, newline="") as file:
            csv.writer(file).writerows(
                [columns, *zip(*(column[order] for column in columns.values()), strict=True)]
            )

    def _breakdown(self) -> dict[str, Any]:
        raise NotImplementedError

    def _columns(self, dataset: str) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def _accuracy_by(self, groups: np.ndarray, names: Sequence[str] | np.ndarray) -> dict[str, float]:
        correct = self.predicted == self.truth
        named = (group for group in np.unique(groups) if group != NO_TYPE and names[group] != UNKNOWN)
        return {names[group]: float(correct[groups == group].mean()) for group in named}


@dataclass(frozen=True)
class QuestionPredictions(Predictions):
    agreeing: np.ndarray  # [batch, layer]: see `parse_agreement`
    pairs: np.ndarray
    grounded: np.ndarray | None = None

    def scores(self, majority_answer: str) -> dict[str, Any]:
        flags = {} if self.grounded is None else {"ungrounded_share": float(np.mean(~self.grounded))}
        return super().scores(majority_answer) | flags

    def agreement(self) -> dict[str, Any]:
        """None where the layout neither merges nor separates any words."""
        totals = ([count.sum(), *count.sum(axis=0)] for count in (self.agreeing, self.pairs))
        counts = zip(*totals, strict=True)
        overall, *by_layer = (float(agreeing / pairs) if pairs else None for agreeing, pairs in counts)
        return {"parse_agreement": overall, "parse_agreement_by_layer": by_layer}

    def _breakdown(self) -> dict[str, Any]:
        store, (questions, owner) = self.store, self.store.questions()
        return {
            "by_type": self._accuracy_by(questions["type"], store.question_types),
            "by_figure_type": self._accuracy_by(store.image_table["kind"][store.images[owner]], store.kinds),
        }

    def _columns(self, dataset: str) -> dict[str, np.ndarray]:
        if dataset == "figureqa":
            return self._figureqa_columns()
        store, (questions, owner) = self.store, self.store.questions()
        images = store.images[owner]
        if dataset == "vqa":
            columns = {"row": questions["number"], "image": inert(store.names())[images]}
        else:
            columns = {
                "question_index": questions["number"],
                "image_index": store.image_table["number"][images],
            }
        columns["question"] = inert(store.texts)[questions["text"]]
        if (questions["type"] != NO_TYPE).any():
            columns["type"] = inert([*store.question_types, UNKNOWN])[questions["type"]]
        columns["answer"] = inert(self.labels)[self.predicted]
        if self.grounded is not None:
            columns["grounded"] = self.grounded
        if store.answered:
            columns["expected"] = inert(store.answers)[questions["answer"]]
        return columns

    def _figureqa_columns(self) -> dict[str, np.ndarray]:
        """Those of FigureQA's own answer files."""
        store, (questions, owner) = self.store, self.store.questions()
        return {
            "question_index": questions["number"],
            "image_index": store.image_table["number"][store.images[owner]],
            "question_id": questions["type"],
            "question_string": inert(store.texts)[questions["text"]],
            "answer": np.array([int(label == "yes") for label in self.labels])[self.predicted],
        }


class ClassPredictions(Predictions):
    def plot_confusion(self, path: Path) -> None:
        plot_confusion(self._confusion(), self.labels, f"{self.store.title}: {self.accuracy:.1%}", path)

    def _confusion(self) -> np.ndarray:
        counts, known = np.zeros((len(self.labels),) * 2, int), self.truth != NO_LABEL
        np.add.at(counts, (self.truth[known], self.predicted[known]), 1)
        return counts

    def _breakdown(self) -> dict[str, Any]:
        by_class = self._accuracy_by(self.store.questions()[0]["answer"], self.store.answers)
        mistakes = {
            label: {self.labels[other]: int(row[other]) for other in np.flatnonzero(row).tolist()}
            for label, row in zip(self.labels, self._confusion(), strict=True)
        }
        return {"by_type": dict(sorted(by_class.items())), "confusion": mistakes}

    def _columns(self, dataset: str) -> dict[str, np.ndarray]:
        store = self.store
        return {
            "image": inert(store.names()[store.images]),
            "class": inert(store.answers)[store.questions()[0]["answer"]],
            "answer": inert(self.labels)[self.predicted],
        }


def inert(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """A spreadsheet would run a cell that starts like a formula, and change one like 3-4 or 007."""
    marked = (f"'{text}" if _FORMULA.match(text) or _CODE.fullmatch(text) else text for text in texts)
    # Where the separator is a semicolon, a new cell starts after one.
    return np.array([re.sub(r";(?=\s*[=+@-])", ";'", text) for text in marked], object)
