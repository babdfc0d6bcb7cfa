"""How each model family gets from a recipe and its training data to an untrained model."""

import sys
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lgcap_tf.data.objects import listed
from lgcap_tf.data.records import Split
from lgcap_tf.data.store import Store
from lgcap_tf.errors import InputError
from lgcap_tf.knowledge.parts import find_parts
from lgcap_tf.knowledge.vectors import word_vectors
from lgcap_tf.settings import ClassifierRecipe, QuestionRecipe
from lgcap_tf.tasks import Classifier, QuestionAnswerer, SquarePreprocessor
from lgcap_tf.tasks.preprocessor import new_preprocessor

MAX_CLASSES = 2000
_STRICT = 10  # above this gamma, a part sends other classes under a ten-thousandth of its vote


class QuestionBlueprint:
    def __init__(self, recipe: QuestionRecipe, stanza_dir: Path | None) -> None:
        self.recipe, self.preprocessor = recipe, new_preprocessor(recipe, stanza_dir)
        self.parts_text = None

    def build(self, training: Store, provenance: dict[str, Any]) -> QuestionAnswerer:
        """The words and the answers are the training data's."""
        return QuestionAnswerer(
            self.preprocessor.with_vocabulary(training.vocabulary()),
            msgspec.to_builtins(self.recipe.model),
            answers_in(training),
            provenance,
        )


def answers_in(store: Store) -> list[str]:
    return sorted(store.answers[np.unique(store.questions()[0]["answer"])])


class ClassifierBlueprint:
    """Finds the parts and their vectors at once, so that a mistake shows before anything is rendered."""

    def __init__(
        self,
        recipe: ClassifierRecipe,
        training: Split,
        parts_file: Path | None,
        wordnet_dir: Path | None,
        seed: int,
    ) -> None:
        self.recipe, self.preprocessor = recipe, SquarePreprocessor(recipe.image.size)
        classes = training.classes
        if len(classes) > MAX_CLASSES:
            raise InputError(f"{training.title} has {len(classes):,} classes; the limit is {MAX_CLASSES:,}")
        if not training.generated:
            print(f"Classes ({len(classes)}): {listed(classes, 30)}", file=sys.stderr)
        if len(classes) == 1:
            print("With only one class, the model will always name it", file=sys.stderr)
        self.parts: dict[str, list[str]] = {name: [] for name in classes}
        self.vectors: dict[str, np.ndarray] = {}
        self.parts_text: str | None = None
        if recipe.model.variant != "capsnet":
            self._learn_parts(training, parts_file, wordnet_dir)
            if recipe.knowledge.shuffle_parts:
                ring = np.random.default_rng(seed).permutation(list(classes)).tolist()
                takes_from = dict(zip(ring, [*ring[1:], ring[0]], strict=True))
                self.parts = {name: self.parts[takes_from[name]] for name in classes}
        elif parts_file or wordnet_dir:
            print("The capsnet variant has no parts, so --parts and --wordnet are unused", file=sys.stderr)

    def build(self, _: Store, provenance: dict[str, Any]) -> Classifier:
        size = len(next(iter(self.vectors.values()), []))
        settings = msgspec.to_builtins(self.recipe.model)
        model = Classifier(
            self.preprocessor, settings, list(self.parts), list(self.parts.values()), size, provenance
        )
        if self.vectors:
            model.backbone.set_word_vectors(np.stack([self.vectors[word] for word in model.part_words]))
        return model

    def _learn_parts(self, training: Split, parts_file: Path | None, wordnet_dir: Path | None) -> None:
        knowledge, model = self.recipe.knowledge, self.recipe.model
        table = find_parts(list(self.parts), training.synsets, knowledge.max_parts, parts_file, wordnet_dir)
        self.vectors = word_vectors(knowledge.vectors, table.words) if table.words else {}
        if missing := [word for word in table.words if word not in self.vectors]:
            print(
                f"Left out, since {knowledge.vectors} has no vector for them: {', '.join(missing)}",
                file=sys.stderr,
            )
        self.parts_text = table.text()  # with those words, which other vectors may have
        table = table.without(missing)
        advice = "list some in a file, as `CLASS: [PART, PART]`, and give --parts FILE"
        bare = ", ".join(name for name, words in table.parts.items() if not words)
        if not table.words:
            raise InputError(f"no class has any parts ({bare}): {advice}, or --set variant=capsnet")
        if bare and model.variant == "attention" and model.gamma > _STRICT:
            raise InputError(
                f"with so high a gamma, nothing is routed to a class without parts ({bare}): {advice}"
            )
        for note in table.notes:
            print(note, file=sys.stderr)
        self.parts = table.parts
