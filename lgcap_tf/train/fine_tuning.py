"""`fit --init`: a new model that starts as a trained one, with more words and answers."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

import lgcap_tf
from lgcap_tf.data.store import Store
from lgcap_tf.errors import InputError
from lgcap_tf.settings import Recipe, flat_settings
from lgcap_tf.tasks import QuestionAnswerer
from lgcap_tf.train.blueprints import answers_in
from lgcap_tf.train.recipe_files import load_recipe, shipped

_GENTLER = 0.5  # a shipped recipe's learning rate is meant for random weights


def load_start(name: str) -> QuestionAnswerer:
    model = lgcap_tf.load(name)
    if not isinstance(model, QuestionAnswerer):
        raise InputError(f"--init takes a model that answers questions, and {name} is a classifier")
    return model


def inherited_recipe(start: QuestionAnswerer, dataset: str, name: str, changes: Sequence[str]) -> Recipe:
    """Recipe `name` with the settings that shaped `start`, which `changes` may not contradict."""
    image, language = start.preprocessor.image, start.preprocessor.language
    fixed = flat_settings({"image": image, "language": language, "model": start.backbone.sizes})
    del fixed["model.grounded"]  # it rests on the new data's questions naming what they ask about
    defaults: dict[str, Any] = {"training.short_share": 0}  # or it would forget the long questions
    if not start.backbone.sizes.looks:
        defaults["training.length_bands"] = []
        if image.stem != "colour":
            defaults["training.grounding"] = 0
    if not start.backbone.presence:  # a short run would leave a new one saying yes to everything
        defaults["model.grounded"] = False
    if image.stem != "resnet":
        defaults["training.feature_dropout"] = 0
    if name in shipped(dataset):
        defaults["training.learning_rate"] = _GENTLER * load_recipe(dataset, name).training.learning_rate
    inherited = [
        f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in (fixed | defaults).items()
    ]
    recipe = load_recipe(dataset, name, [*inherited, *changes])
    chosen = flat_settings(recipe)
    for key, value in fixed.items():
        if chosen[key] != value:
            option = "--parser" if key == "language.parser" else "--set"
            raise InputError(f"{option} cannot make {key} {chosen[key]}: --init keeps the model's, {value}")
    return recipe


class FineTuningBlueprint:
    def __init__(self, start: QuestionAnswerer, grounded: bool, stanza_dir: Path | None) -> None:
        self.grounded = grounded
        self.start, self.preprocessor, self.parts_text = start, start.preprocessor, None
        if stanza_dir:
            self.preprocessor.stanza_dir = stanza_dir

    def build(self, training: Store, provenance: dict[str, Any]) -> QuestionAnswerer:
        return extended(self.start, training.vocabulary(), answers_in(training), provenance, self.grounded)


def extended(
    start: QuestionAnswerer,
    words: Sequence[str],
    answers: Sequence[str],
    provenance: dict[str, Any],
    grounded: bool = False,
) -> QuestionAnswerer:
    """New words and answers follow the old ones, which keep their places and so their weights."""
    model = QuestionAnswerer(
        start.preprocessor.with_vocabulary(_appended(start.preprocessor.vocabulary.words, words)),
        msgspec.to_builtins(start.backbone.sizes) | {"grounded": grounded},
        _appended(start.labels, answers),
        provenance,
    )
    embedding = model.backbone.word_encoder.embedding.embeddings
    # Only the last weights, those of the presence layer, may be missing from either.
    for new, old in zip(model.backbone.weights, start.backbone.weights, strict=False):
        values = old.numpy()
        if new is embedding:
            values = np.concatenate([values, new.numpy()[len(values) :]])
        elif new.shape != old.shape:
            # A new answer's logit starts as the mean of the old ones, so it displaces none of them.
            added = new.shape[-1] - old.shape[-1]
            values = np.concatenate([values, values.mean(-1, keepdims=True).repeat(added, -1)], -1)
        new.assign(values)
    return model


def _appended(old: Sequence[str], new: Sequence[str]) -> list[str]:
    return [*old, *sorted(set(new) - set(old))]
