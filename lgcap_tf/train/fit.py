"""One training run, from data to a finished run folder."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import msgspec
import numpy as np

from lgcap_tf.data.batches import Batches
from lgcap_tf.data.datasets import DATASETS
from lgcap_tf.data.records import Split
from lgcap_tf.data.store import Store
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.errors import InputError
from lgcap_tf.files import digest
from lgcap_tf.settings import QuestionRecipe, Recipe
from lgcap_tf.tasks import Classifier, QuestionAnswerer, Task
from lgcap_tf.train.blueprints import ClassifierBlueprint, QuestionBlueprint
from lgcap_tf.train.devices import Devices
from lgcap_tf.train.fine_tuning import FineTuningBlueprint
from lgcap_tf.train.loop import Loop
from lgcap_tf.train.predictions import ClassPredictions
from lgcap_tf.train.resuming import Plan, claim
from lgcap_tf.train.runs import Provenance, RunFolder
from lgcap_tf.train.sampling import Sampler, count_steps
from lgcap_tf.train.trainer import Trainer

type Blueprint = QuestionBlueprint | FineTuningBlueprint | ClassifierBlueprint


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
    devices: Devices = field(default_factory=Devices)
    only_check: bool = False  # that the folder holds this run, without training


def fit(job: Job) -> dict[str, Any]:
    """Trains into the job's run folder, or goes on there. The chief gets what is in its metrics.json."""
    started, run, devices = time.monotonic(), job.run, job.devices
    sections = msgspec.to_builtins(job.recipe)
    # All the data is read first, so that a bad file stops the run before it has a folder.
    with devices.explaining_failures():
        blueprint, stores = _prepare(job, sections)
    answers = stores[0].questions()[0]["answer"]
    majority_answer = stores[0].answers[np.bincount(answers).argmax()]
    provenance = Provenance(
        job.dataset,
        stores[0].generated,
        sections.get("generator", {}),
        majority_answer,
        sections.get("shapenet"),
    )
    keras.utils.set_random_seed(job.seed)
    model = blueprint.build(stores[0], msgspec.to_builtins(provenance))
    plan = Plan(
        job.dataset,
        job.recipe,
        job.seed,
        count_steps(stores[0], job.recipe.training),
        digest(store.fingerprint() for store in stores),
        digest(_starting_point(job, model)),
    )

    with ExitStack() as held, devices.explaining_failures():
        if devices.largest(plan.fingerprint() != devices.ask_chief(plan.fingerprint)):
            raise InputError("the workers differ in their recipe, seed or data: give each the same")
        claiming = claim(run, plan, job.data_dir, blueprint.parts_text)
        first_steps = devices.ask_chief(lambda: held.enter_context(claiming))
        if job.only_check:
            return {}
        if first_steps is None:
            print(f"{run.path} is already finished. A higher training.steps would continue it.")
            return run.read_metrics() if devices.is_chief else {}
        training, validation, *others = (Batches(store, model.preprocessor, model.labels) for store in stores)
        loop = _train(job, plan.steps, first_steps, model, training, validation, started)
        if not devices.is_chief:
            return {}
        scored = [loop.best(), *map(loop.evaluate, others)]
        if isinstance(scored[-1], ClassPredictions):
            scored[-1].plot_confusion(run.confusion)
        metrics = loop.metrics() | {"scores": [predictions.scores(majority_answer) for predictions in scored]}
        run.write_metrics(metrics)
        return metrics


def _train(
    job: Job,
    steps: int,
    first_steps: int,
    model: Task,
    training: Batches,
    validation: Batches,
    started: float,
) -> Loop:
    store, settings = training.store, msgspec.structs.replace(job.recipe.training, steps=steps)
    trainer = Trainer(model.backbone, settings, job.devices)
    questions = f" and {len(store.questions()[0]):,} questions" if store.has_words else ""
    print(
        f"Training {model.backbone.count_params():,} weights on {len(store.images):,} images{questions} "
        f"of {store.title}\nDevices: {trainer}",
        file=sys.stderr,
    )
    loop = Loop(model, trainer, job.run, training, validation, started)
    if step := loop.restore():
        print(f"Resuming from step {step:,} of {steps:,}", file=sys.stderr)
    # By the first length, or more steps could send a run back to the short questions.
    loop.train(Sampler(training, msgspec.structs.replace(settings, steps=first_steps), job.seed))
    if loop.progress.step < steps:
        print(f"Stopped after {settings.patience} validations without a better score", file=sys.stderr)
    return loop


def _starting_point(job: Job, model: Task) -> Iterator[str | bytes]:
    """What shapes a model beside its recipe, seed and data: all that comes pretrained, and the parts."""
    pretrained = [model.preprocessor, *([job.start.backbone] if job.start else [])]
    yield from (weight.tobytes() for layer in pretrained for weight in layer.get_weights())
    if isinstance(model, Classifier):
        yield from (repr(model.parts), model.backbone.word_vectors.numpy().tobytes())
    else:
        yield model.preprocessor.stanza_models


def _blueprint(job: Job, training: Split) -> Blueprint:
    if not isinstance(job.recipe, QuestionRecipe):
        return ClassifierBlueprint(job.recipe, training, job.parts_file, job.wordnet_dir, job.seed)
    if job.start is not None:
        return FineTuningBlueprint(job.start, job.recipe.model.grounded, job.stanza_dir)
    return QuestionBlueprint(job.recipe, job.stanza_dir)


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
