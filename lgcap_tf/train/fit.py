"""One training run, from data to a finished run folder."""

import sys
import time
from pathlib import Path
from typing import Any

import keras
import msgspec
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from lgcap_tf.data import datasets
from lgcap_tf.data.batches import Batches
from lgcap_tf.data.store import Store
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.errors import InputError
from lgcap_tf.files import replacing
from lgcap_tf.language.parser import Parser, load_builtin
from lgcap_tf.plots.curves import plot_curves
from lgcap_tf.settings import Recipe, TrainingSettings
from lgcap_tf.synthetic.figures.colours import COLOURS
from lgcap_tf.tasks import Preprocessor, QuestionAnswerer
from lgcap_tf.train.evaluation import Evaluator
from lgcap_tf.train.recipe_files import recipe_text
from lgcap_tf.train.runs import Provenance, RunFolder
from lgcap_tf.train.trainer import Trainer


def fit(
    dataset: str, recipe: Recipe, run: RunFolder, data_dir: Path | None, cache_dir: Path, seed: int
) -> dict[str, Any]:
    """Trains a model into `run`, and returns what it writes to metrics.json."""
    started, parser = time.monotonic(), load_builtin()
    # All the data is read first, so that a bad file stops the run before it has a folder.
    training, *validations = _open_stores(recipe, parser, data_dir, cache_dir)
    keras.utils.set_random_seed(seed)
    model, majority_answer = _new_model(dataset, recipe, parser, training)
    run.start(recipe_text(recipe), data_dir, seed)
    print(
        f"Training {model.backbone.count_params():,} weights on {len(training.images):,} images and "
        f"{len(training.questions()[0]):,} questions of {training.title}",
        file=sys.stderr,
    )

    evaluate = Evaluator(model)
    batches, *scored = (
        Batches(store, model.preprocessor, model.labels) for store in (training, *validations)
    )
    metrics = _train(model, recipe.training, batches, scored[0], evaluate, run, seed)
    metrics["scores"] = [evaluate(validation).scores(majority_answer) for validation in scored]
    metrics["seconds"] = round(time.monotonic() - started)
    run.write_metrics(metrics)
    return metrics


def make_preprocessor(recipe: Recipe, parser: Parser, vocabulary: list[str]) -> Preprocessor:
    colour_words = {word for colour in COLOURS for word in colour.name.lower().split()}
    kept_words = sorted(colour_words) if recipe.language.keep_colour_words else []
    image, language = msgspec.to_builtins((recipe.image, recipe.language))
    return Preprocessor(image, language, recipe.model.layers, parser, vocabulary, kept_words)


def _open_stores(recipe: Recipe, parser: Parser, data_dir: Path | None, cache_dir: Path) -> list[Store]:
    """The training data, the data that chooses the checkpoint, and any other data to report on."""
    splits, preprocessor = (
        datasets.find_splits(data_dir, recipe.generator),
        make_preprocessor(recipe, parser, []),
    )
    validations = [splits[name] for name in (datasets.VALIDATION, datasets.OTHER_SCHEME) if name in splits]
    used, stores = [datasets.training_split(splits), *validations], []
    if data_dir and (unused := [name for name, split in splits.items() if split not in used]):
        print(f"Not used in training: {', '.join(unused)}", file=sys.stderr)
    for split in used:
        stores.append(open_store(split, preprocessor, cache_dir))
        if not stores[-1].answered:
            raise InputError(f"{split.origin}: the questions have no `answer`")
    return stores if datasets.VALIDATION in splits else [*stores[0].hold_out(), *stores[1:]]


def _new_model(dataset: str, recipe: Recipe, parser: Parser, training: Store) -> tuple[QuestionAnswerer, str]:
    """An untrained model with the training data's words and answers, and the commonest of those answers."""
    questions, _ = training.questions()
    words = set(training.words[np.unique(questions["text"])].ravel()) - {b""}
    counts = np.bincount(questions["answer"], minlength=len(training.answers))
    majority_answer = training.answers[counts.argmax()]
    model = QuestionAnswerer(
        make_preprocessor(recipe, parser, sorted(word.decode() for word in words)),
        msgspec.to_builtins(recipe.model),
        sorted(training.answers[counts > 0]),
        msgspec.to_builtins(Provenance(dataset, training.generated, recipe.generator, majority_answer)),
    )
    return model, majority_answer


def _train(
    model: QuestionAnswerer,
    settings: TrainingSettings,
    training: Batches,
    validation: Batches,
    evaluate: Evaluator,
    run: RunFolder,
    seed: int,
) -> dict[str, Any]:
    """Saves the model whenever it is the best so far, and leaves it with those weights."""
    trainer, logs = Trainer(model.backbone, settings), tf.summary.create_file_writer(str(run.logs))
    batches = training.shuffled(settings.images_per_batch, settings.questions_per_image, seed)
    metrics: dict[str, Any] = {
        "training_data": training.store.title,
        "validation_data": validation.store.title,
    }
    history = metrics["history"] = []
    best_accuracy, best_weights, stale, shown = -1.0, [], 0, {}

    with tqdm(
        desc="training", total=settings.steps, unit=" steps", mininterval=1, smoothing=0.02
    ) as progress:
        for step, means in trainer.train(batches, progress):
            validated = trainer.validation_is_due(step)
            if validated:
                means["validation_accuracy"] = evaluate(validation).accuracy
                shown[validation.store.title] = f"{means['validation_accuracy']:.1%}"
            history.append({"step": step, **means})
            progress.set_postfix(shown | {"loss": f"{means['answer_loss']:.3f}"}, refresh=False)
            with logs.as_default(step):
                for name, value in means.items():
                    tf.summary.scalar(f"{'generated/' * training.store.generated}{name}", value)
            if not validated:
                continue

            stale += 1
            if means["validation_accuracy"] > best_accuracy:
                best_accuracy, best_weights, stale = (
                    means["validation_accuracy"],
                    model.backbone.get_weights(),
                    0,
                )
                metrics["best_step"] = step
                with replacing(run.model) as partial:
                    model.save(partial)
            run.write_metrics(metrics)
            plot_curves(metrics, run.curves)
            if stale == settings.patience:
                break
    logs.close()
    model.backbone.set_weights(best_weights)
    return metrics
