"""For speed.py: each feature, on a small and a large input that no recipe uses.

A command that is not marked "from start-up" runs in this process, which has already imported TensorFlow.
"""

import io
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import tensorflow as tf
from PIL import Image
from serving_setup import LGCAP, local_server, through_saved_model
from timing import Row, duration, rate, seconds, warm_seconds

import lgcap_tf
from lgcap_tf import cli
from lgcap_tf.data.datasets import DATASETS
from lgcap_tf.data.records import Split
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.deploy.client import Client
from lgcap_tf.deploy.export import export
from lgcap_tf.language.tokenizer import tokenize
from lgcap_tf.settings import ClassifierRecipe, QuestionRecipe
from lgcap_tf.tasks import Classifier, Preprocessor
from lgcap_tf.tasks.image_preprocessor import ImagePreprocessor
from lgcap_tf.tasks.preprocessor import new_preprocessor
from lgcap_tf.train.blueprints import ClassifierBlueprint
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.runs import Provenance

COLUMNS = ("feature", "interface", "input", "time", "rate")
COUNTS = {"figureqa": (20, 400), "clevr": (2, 15), "images": (1, 8)}  # for `lgcap generate --count`
SEED, BATCH, LARGE_SIDE, TURNS = 7, 200, 2000, 5


def rows(folder: Path) -> Iterator[Row]:
    cache = folder / "cache"
    data = {name: [folder / f"{name}-{count}" for count in counts] for name, counts in COUNTS.items()}
    for name, counts in COUNTS.items():
        for count, out in zip(counts, data[name], strict=True):
            taken = _lgcap("generate", "--dataset", name, "--count", count, "--seed", SEED, "--out", out)
            yield _row(f"generate {name}", "`lgcap generate`", len([*out.rglob("*.png")]), "image", taken)

    scenes, objects = load_recipe("clevr", "fast"), load_recipe("images", "fast")
    assert isinstance(scenes, QuestionRecipe) and isinstance(objects, ClassifierRecipe)
    preset = lgcap_tf.load("figureqa")
    blueprint = ClassifierBlueprint(objects, _split("images", data["images"][0]), None, None, SEED)
    yield from _stores("figureqa", data["figureqa"], preset.preprocessor, cache)
    yield from _stores("clevr", data["clevr"], new_preprocessor(scenes), cache)
    yield from _stores("images", data["images"], blueprint.preprocessor, cache)
    for name in ("figureqa", "clevr"):
        yield from _parsing(name, _split(name, data[name][-1]), preset.preprocessor)
    yield _cold("parse", "parse", "Is Teal greater than Dark Khaki?")

    # Untrained weights are as fast as trained ones.
    store = open_store(_split("images", data["images"][0]), blueprint.preprocessor, cache)
    classifier = folder / "classifier.keras"
    provenance = Provenance("images", False, {}, store.answers[0])
    blueprint.build(store, msgspec.to_builtins(provenance)).save(classifier)
    for name, model in (("figureqa", "figureqa"), ("images", str(classifier))):
        yield from _evaluating(name, model, data[name], cache)
        yield from _asking(model, _split(name, data[name][-1]), folder / f"{name}-export")


def _stores(name: str, folders: list[Path], preprocessor: ImagePreprocessor, cache: Path) -> Iterator[Row]:
    for split in (_split(name, folder) for folder in folders):
        taken = seconds(partial(open_store, split, preprocessor, cache))
        yield _row(f"build the {name} store", "`open_store`", split.read().size, "image", taken)


def _parsing(name: str, split: Split, preprocessor: Preprocessor) -> Iterator[Row]:
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def parse(questions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        assert preprocessor.parser
        return preprocessor.parser.parse(tokenize(questions).to_tensor(""))

    texts = [*dict.fromkeys(asked.text for example in split.read().items for asked in example.questions)]
    for some in (texts[:1], texts[:BATCH]):
        taken = warm_seconds(partial(parse, tf.constant(some)), TURNS)
        yield _row(f"parse {name}", "`Parser.parse`", len(some), "question", taken)


def _evaluating(name: str, model: str, folders: list[Path], cache: Path) -> Iterator[Row]:
    for folder in folders:
        split = _split(name, folder)
        taken = _lgcap("evaluate", model, "--data-dir", folder, "--split", split.name, "--cache-dir", cache)
        count = sum(len(example.questions) for example in split.read().items)
        unit = "image" if split.classes else "question"
        yield _row(f"evaluate {name}, store ready", "`lgcap evaluate`", count, unit, taken)


def _asking(source: str, split: Split, root: Path) -> Iterator[Row]:
    """One image, one large image and a batch of images, each with one question unless they are classified."""
    model, examples = lgcap_tf.load(source), list(split.read().items)[:BATCH]
    classifies = isinstance(model, Classifier)
    verb = "classify" if classifies else "answer"
    paths = [example.image for example in examples if isinstance(example.image, Path)]
    texts = [] if classifies else [[example.questions[-1].text for example in examples]]
    batch: list[list[Any]] = [[path.read_bytes() for path in paths], *texts]
    one = [column[:1] for column in batch]
    singles = {"image": one, f"image of {LARGE_SIDE:,} pixels a side": [[_enlarged(paths[0])], *one[1:]]}
    inputs = [*singles.items(), ("image", batch)]
    words = [paths[0], *(column[0] for column in texts)]

    for unit, columns in singles.items():
        explain = partial(model.explain, *(column[0] for column in columns))
        yield _row(f"{verb} and explain", "`model.explain`", 1, unit, warm_seconds(explain, TURNS))
    taken = warm_seconds(partial(explain().plot, root.with_suffix(".png")), 1)
    yield _row(f"{verb} and explain", "`plot`", 1, "explanation", taken)
    yield _row(f"export, to {verb}", "`export`", 1, "model", seconds(partial(export, model, root)))

    start = time.perf_counter()
    with local_server(root) as server, Client(server.address) as client:
        getattr(client, verb)(*one)
        yield _row(verb, "`lgcap serve`, from start-up", 1, "image", time.perf_counter() - start)
        yield _cold(verb, "client", "--address", server.address, *words)
        routes = {
            f"`model.{verb}`": getattr(model, verb),
            "`model.predict`": lambda *columns: model.predict(
                dict(zip(("image_bytes", "question"), columns, strict=False))
            ),
            "SavedModel": through_saved_model(root / "1"),
            "gRPC": getattr(client, verb),
        }
        for route, ask in routes.items():
            for unit, columns in inputs:
                yield _row(verb, route, len(columns[0]), unit, warm_seconds(partial(ask, *columns), TURNS))
    yield _cold(verb, "predict", source, *words)


def _split(name: str, folder: Path) -> Split:
    return DATASETS[name].training_split(DATASETS[name].find_splits(folder, {}))


def _enlarged(path: Path) -> bytes:
    file = io.BytesIO()
    with Image.open(path) as image:
        image.resize((LARGE_SIDE, LARGE_SIDE)).save(file, "PNG")
    return file.getvalue()


def _lgcap(*arguments: object) -> float:
    start = time.perf_counter()
    with redirect_stdout(sys.stderr):
        if status := cli.main(list(map(str, arguments))):
            raise SystemExit(status)
    return time.perf_counter() - start


def _cold(feature: str, command: str, *arguments: object) -> Row:
    run = partial(subprocess.run, [*LGCAP, command, *map(str, arguments)], stdout=sys.stderr, check=True)
    unit = "question" if command == "parse" else "image"
    return _row(feature, f"`lgcap {command}`, from start-up", 1, unit, seconds(run))


def _row(feature: str, interface: str, count: int, unit: str, taken: float) -> Row:
    if count == 1:
        return feature, interface, f"1 {unit}", duration(taken), ""
    return feature, interface, f"{count:,} {unit}s", duration(taken), rate(count, taken)
