"""One training run, from data to a finished run folder."""

import math
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras
import msgspec
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from lgcap_tf.data.augment import jitter
from lgcap_tf.data.batches import Batches
from lgcap_tf.data.datasets import DATASETS
from lgcap_tf.data.length_bands import LengthBands
from lgcap_tf.data.records import Split
from lgcap_tf.data.store import Store
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.errors import InputError
from lgcap_tf.files import replacing
from lgcap_tf.plots.curves import plot_curves
from lgcap_tf.settings import ClassifierTraining, QuestionRecipe, QuestionTraining, Recipe
from lgcap_tf.tasks import QuestionAnswerer, Task
from lgcap_tf.train.blueprints import ClassifierBlueprint, QuestionBlueprint
from lgcap_tf.train.evaluation import Evaluator
from lgcap_tf.train.fine_tuning import FineTuningBlueprint
from lgcap_tf.train.predictions import ClassPredictions, Predictions
from lgcap_tf.train.recipe_files import recipe_text
from lgcap_tf.train.runs import Provenance, RunFolder
from lgcap_tf.train.trainer import Trainer

Blueprint = QuestionBlueprint | FineTuningBlueprint | ClassifierBlueprint


@dataclass(frozen=True)
class Job:
    dataset: str
    recipe: Recipe
    run: RunFolder
    data_dir: Path | None
    cache_dir: Path
    seed: int
    parts_file: Path | None = None
    wordnet_dir: Path | None = None
    stanza_dir: Path | None = None
    start: QuestionAnswerer | None = None  # the model to fine-tune


def fit(job: Job) -> dict[str, Any]:
    """Trains a model into the job's run folder, and returns what it writes to metrics.json."""
    started, run = time.monotonic(), job.run
    sections = msgspec.to_builtins(job.recipe)
    # All the data is read first, so that a bad file stops the run before it has a folder.
    blueprint, stores = _prepare(job, sections)
    training = stores[0]
    answers = training.questions()[0]["answer"]
    majority_answer = training.answers[np.bincount(answers).argmax()]
    provenance = Provenance(
        job.dataset,
        training.generated,
        sections.get("generator", {}),
        majority_answer,
        sections.get("shapenet"),
    )
    keras.utils.set_random_seed(job.seed)
    model = blueprint.build(training, msgspec.to_builtins(provenance))
    run.start(recipe_text(job.recipe), job.data_dir, job.seed)
    if blueprint.parts_text:
        run.parts.write_text(blueprint.parts_text, "utf-8")
    questions = f" and {len(answers):,} questions" if training.has_words else ""
    print(
        f"Training {model.backbone.count_params():,} weights on {len(training.images):,} images{questions} "
        f"of {training.title}",
        file=sys.stderr,
    )

    evaluate = Evaluator(model)
    batches, validation, *others = (Batches(store, model.preprocessor, model.labels) for store in stores)
    metrics, best = _train(model, job, batches, validation, evaluate)
    scored = [best, *map(evaluate, others)]
    metrics["scores"] = [predictions.scores(majority_answer) for predictions in scored]
    if isinstance(scored[-1], ClassPredictions):
        scored[-1].plot_confusion(run.confusion)
    metrics["seconds"] = round(time.monotonic() - started)
    run.write_metrics(metrics)
    return metrics


def _blueprint(job: Job, training: Split) -> Blueprint:
    if job.start is not None:
        return FineTuningBlueprint(job.start, job.stanza_dir)
    if isinstance(job.recipe, QuestionRecipe):
        return QuestionBlueprint(job.recipe, job.stanza_dir)
    return ClassifierBlueprint(job.recipe, training, job.parts_file, job.wordnet_dir)


def _prepare(job: Job, sections: dict[str, Any]) -> tuple[Blueprint, list[Store]]:
    """The stores are the training data, the data that chooses the checkpoint, and any other to report on."""
    dataset = DATASETS[job.dataset]
    splits = dataset.find_splits(job.data_dir, sections)
    training = dataset.training_split(splits)
    used = [training, *(splits[name] for name in (dataset.validation, dataset.final) if name in splits)]
    if job.data_dir and (unused := [name for name, split in splits.items() if split not in used]):
        print(f"Not used in training: {', '.join(unused)}", file=sys.stderr)
    blueprint, stores = _blueprint(job, training), []
    for split in used:
        store = open_store(split, blueprint.preprocessor, job.cache_dir)
        if store.answered:
            stores.append(store)
        elif split.name == dataset.final:
            print(f"Not scored, since it has no answers: {split.name}", file=sys.stderr)
        else:
            raise InputError(f"{split.origin}: the questions have no `answer`")
    return blueprint, stores if dataset.validation in splits else [*stores[0].hold_out(), *stores[1:]]


def _training_batches(
    training: Batches, settings: QuestionTraining | ClassifierTraining, seed: int
) -> tf.data.Dataset:
    images = settings.images_per_batch // settings.pieces
    if isinstance(settings, QuestionTraining):
        limits, short_steps = (
            settings.length_bands,
            round(settings.short_share * settings.steps) * settings.pieces,
        )
        bands = LengthBands(training.store, limits, short_steps) if limits else None
        return training.shuffled(images, settings.questions_per_image, seed, bands=bands)
    return training.shuffled(images, 1, seed, partial(jitter, shift=settings.shift, mirror=settings.mirror))


def steps_an_epoch(store: Store, settings: QuestionTraining | ClassifierTraining) -> float:
    """A pass over the questions. One that a batch repeats, since its image has few, counts once."""
    counts = store.image_table["count"][store.images]
    drawn = settings.questions_per_image if isinstance(settings, QuestionTraining) else 1
    return float(counts.sum() / (settings.images_per_batch * np.minimum(counts, drawn).mean()))


def _train(
    model: Task, job: Job, training: Batches, validation: Batches, evaluate: Evaluator
) -> tuple[dict[str, Any], Predictions]:
    """Saves the model whenever it is the best so far, and leaves it with those weights."""
    settings, run = job.recipe.training, job.run
    if settings.epochs:
        steps = settings.warmup_steps + math.ceil(settings.epochs * steps_an_epoch(training.store, settings))
        settings = msgspec.structs.replace(settings, steps=min(steps, settings.steps))
    trainer, logs = Trainer(model.backbone, settings), tf.summary.create_file_writer(str(run.logs))
    metrics: dict[str, Any] = {
        "training_data": training.store.title,
        "validation_data": validation.store.title,
    }
    history = metrics["history"] = []
    best_accuracy, best_weights, stale, shown = -1.0, [], 0, {}

    with tqdm(
        desc="training", total=settings.steps, unit=" steps", mininterval=1, smoothing=0.02
    ) as progress:
        for step, means in trainer.train(_training_batches(training, settings, job.seed), progress):
            predictions = evaluate(validation) if trainer.validation_is_due(step) else None
            if predictions:
                means["validation_accuracy"] = predictions.accuracy
                shown[validation.store.title] = f"{predictions.accuracy:.1%}"
            history.append({"step": step, **means})
            loss = means.get("answer_loss", means.get("margin_loss"))
            progress.set_postfix(shown | {"loss": f"{loss:.3f}"}, refresh=False)
            with logs.as_default(step):
                for name, value in means.items():
                    tf.summary.scalar(f"{'generated/' * training.store.generated}{name}", value)
            if not predictions:
                continue

            stale = 0 if predictions.accuracy > best_accuracy else stale + 1
            # A small validation set often ties, and then the model that has trained longer is the better bet.
            if predictions.accuracy >= best_accuracy:
                best, best_accuracy, best_weights = (
                    predictions,
                    predictions.accuracy,
                    model.backbone.get_weights(),
                )
                metrics["best_step"] = step
                with replacing(run.model) as partial_file:
                    model.save(partial_file)
            run.write_metrics(metrics)
            plot_curves(metrics, run.curves)
            if stale == settings.patience:
                break
    logs.close()
    model.backbone.set_weights(best_weights)
    return metrics, best
