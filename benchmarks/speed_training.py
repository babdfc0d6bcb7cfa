"""For speed.py: training steps, and whole runs."""

import multiprocessing
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import msgspec
import numpy as np
from paper_step import compare
from random_training import random_objects, random_questions
from serving_setup import megabytes
from timing import Row, duration, rate, seconds, warm_seconds

from lgcap_tf import cli
from lgcap_tf.data.datasets import DATASETS
from lgcap_tf.data.records import Split
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.settings import QuestionRecipe
from lgcap_tf.tasks.preprocessor import new_preprocessor
from lgcap_tf.train.devices import Devices
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.sampling import Sampler
from lgcap_tf.train.trainer import Trainer

STEP_COLUMNS = ("recipe", "random input", "first step", "a later step", "rate")
PRESET_RECIPE = "best"
RECIPES = [
    (name, recipe) for name in ("figureqa", "clevr", "vqa", "shapenet") for recipe in ("fast", "paper")
]
FIGURES, SCENES, OBJECTS, RUN_STEPS = 2000, 1000, 20, 200
_MOST_PIECES = 2  # every further piece takes as long again


class Watched(NamedTuple):
    waiting: float  # seconds
    training: float  # seconds, the waiting among them
    peak: int  # megabytes


def steps() -> Iterator[Row]:
    for dataset, name in [("figureqa", PRESET_RECIPE), *RECIPES]:
        recipe = load_recipe(dataset, name)
        asks = isinstance(recipe, QuestionRecipe)
        network, piece = random_questions(recipe) if asks else random_objects(recipe)
        whole, pieces = recipe.training, min(recipe.training.pieces, _MOST_PIECES)
        images = whole.images_per_batch // whole.pieces * pieces
        settings = msgspec.structs.replace(whole, images_per_batch=images, pieces=pieces)
        step = partial(Trainer(network, settings, Devices()).step, [piece] * pieces)
        first, later = seconds(step), warm_seconds(step, 2 if name == "paper" else 30)

        count = images * whole.questions_per_image
        batch = f"{images} images"
        if asks:
            batch = f"{count} questions of {piece.inputs['word_ids'].shape[1]} words, on {batch}"
        if pieces < whole.pieces:
            batch += f" of the recipe's {whole.images_per_batch}"
        yield f"{dataset} `{name}`", batch, duration(first), duration(later), rate(count, later)


def paper() -> Iterator[Row]:
    literal, ours, difference = compare("figureqa", images=8, questions=8)
    work = f"a FigureQA step, 8 questions on each of 8 images (the logits agree to {difference:.0e})"
    yield work, duration(ours), duration(literal), f"{literal / ours:.1f}×", "3× or more"


def runs(folder: Path) -> Iterator[Row]:
    builds, figures = [], []
    recipe, split = generated_figures("fast", ["train_figures=20"])
    open_store(split, new_preprocessor(recipe), folder / "warm-up")
    for count in (FIGURES, 10 * FIGURES):
        changes = [f"train_figures={count}", "validation_figures=20"]
        recipe, split = generated_figures("fast", changes)
        builds.append(seconds(partial(open_store, split, new_preprocessor(recipe), folder / str(count))))
        figures.append(_fit("figureqa", changes, folder / str(count)))
    changes = [f"train_objects={OBJECTS}", "validation_objects=1", "test_objects=1"]
    objects = _fit("shapenet", changes, folder / "objects")
    scenes = _fit("clevr", [f"train_scenes={SCENES}", "validation_scenes=5"], folder / "scenes")

    for name, (waiting, training, _) in (("figureqa", figures[1]), ("clevr", scenes), ("shapenet", objects)):
        work = f"{name} `fast`: waiting for input, against {RUN_STEPS} steps in all"
        yield work, duration(waiting), duration(training), f"{waiting / training:.1%}", "under 10%"
    sizes = f"{10 * FIGURES:,} figures against {FIGURES:,}"
    small, large = builds
    yield (
        f"building the store, {sizes}",
        duration(large),
        duration(small),
        f"{large / small:.1f}×",
        "11× at most",
    )
    small, large = (run.peak for run in figures)
    yield f"peak memory of `fit`, {sizes}", f"{large:,} MB", f"{small:,} MB", f"{large / small:.2f}×", "flat"


def generated_figures(name: str, changes: list[str]) -> tuple[QuestionRecipe, Split]:
    recipe = load_recipe("figureqa", name, changes)
    assert isinstance(recipe, QuestionRecipe)
    return recipe, DATASETS["figureqa"].find_splits(None, msgspec.to_builtins(recipe))["train1"]


def _fit(dataset: str, changes: list[str], cache: Path) -> Watched:
    """`lgcap fit`, in a new process, whose peak memory is its own. No validation comes between the steps."""
    length = [f"steps={RUN_STEPS + 2}", f"validate_every={RUN_STEPS + 2}"]
    places = ["--cache-dir", str(cache), "--out", str(cache / "run")]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(
            _watch, ["fit", "--dataset", dataset, *places, "--set", *changes, *length]
        ).result()


def _watch(command: list[str]) -> Watched:
    stream, times = Sampler.stream, []

    def timed_stream(*arguments: Any) -> Iterator[Any]:
        batches = stream(*arguments)
        while True:
            asked, batch = time.perf_counter(), next(batches)
            times.append((asked, time.perf_counter()))
            yield batch

    with mock.patch.object(Sampler, "stream", timed_stream), redirect_stdout(sys.stderr):
        if status := cli.main(command):
            raise SystemExit(status)
    asked, given = np.transpose(times[1:])  # the first step compiles
    return Watched((given - asked).sum(), given[-1] - asked[0], megabytes(os.getpid(), "VmHWM"))
