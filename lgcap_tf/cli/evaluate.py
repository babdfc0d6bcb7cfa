"""Score a model on a split, or write its predictions."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

import lgcap_tf
from lgcap_tf.cli import options
from lgcap_tf.data.datasets import DATASETS
from lgcap_tf.errors import InputError
from lgcap_tf.settings import RECIPE_TYPES, ClassifierRecipe
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.runs import Provenance, RunFolder, data_name

if TYPE_CHECKING:
    from lgcap_tf.data.store import Store
    from lgcap_tf.tasks import Task

_WORDS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--dataset", choices=options.DATASETS, help="default: the model's")
    options.add_data(parser, without_data_dir="the data that the run was given")
    parser.add_argument(
        "--split", metavar="NAME", help="default: the validation split, a classifier's test, or the only one"
    )
    parser.add_argument(
        "--predictions",
        type=options.path,
        metavar="FILE",
        help="write every answer: a .csv table, or a .txt file with one a line",
    )
    parser.add_argument(
        "--confusion", type=options.path, metavar="FILE.png", help="draw a classifier's confusion matrix"
    )
    options.add_stanza_dir(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.predictions:
        options.require_writable(args.predictions, (".csv", ".txt"))
    if args.confusion:
        options.require_writable(args.confusion, options.PICTURE_FORMATS)
    model = lgcap_tf.load(args.model)
    from lgcap_tf.train.evaluation import Examiner
    from lgcap_tf.train.predictions import ClassPredictions

    if model.provenance is None:
        raise InputError(f"{args.model} does not record what it was trained on: it was not made by fit")
    provenance = msgspec.convert(model.provenance, Provenance)
    dataset = args.dataset or provenance.dataset
    _check_options(args, provenance, dataset, model)
    if args.stanza_dir:
        model.preprocessor.stanza_dir = args.stanza_dir
    store, *beside = _open(args, provenance, dataset, model)
    if not store.answered and not args.predictions:
        raise InputError(
            f"{store.title} has no answers to score: add --predictions FILE.csv to write the model's"
        )
    examine = Examiner(model, provenance.majority_answer)
    predictions, scores = examine(store)
    others = [examine(other)[1] for other in beside if other.answered]
    if args.predictions:
        predictions.write(args.predictions, dataset)
    if isinstance(predictions, ClassPredictions) and args.confusion:
        predictions.plot_confusion(args.confusion)

    if args.json:
        print(json.dumps(scores | {"condition_b": others[0]} if others else scores))
        return
    if store.answered:
        for shown in (scores, *others):
            options.print_score(shown)
        (_print_question_scores if store.has_words else _print_class_scores)(scores, *others)
    if store.has_words:
        _print_doubts(scores)
    if args.predictions:
        print(f"Wrote {scores['count']:,} predictions for {store.title} to {args.predictions}")


def _check_options(args: argparse.Namespace, provenance: Provenance, dataset: str, model: Task) -> None:
    classifies = RECIPE_TYPES[provenance.dataset] is ClassifierRecipe
    if classifies != (RECIPE_TYPES[dataset] is ClassifierRecipe):
        raise InputError(f"{args.model} was trained on {provenance.dataset}, and cannot take {dataset}")
    if args.confusion and not classifies:
        raise InputError(f"--confusion is for classifiers, and {args.model} answers questions")
    if args.stanza_dir and (classifies or model.preprocessor.language.parser != "stanza"):
        raise InputError(f"--stanza-dir is unused, since {args.model} was not trained with stanza")


def _open(args: argparse.Namespace, provenance: Provenance, name: str, model: Task) -> list[Store]:
    """The data to score, and after it CoGenT's condition B, unless --split names one."""
    from lgcap_tf.data.store_builder import open_store

    dataset, folder = DATASETS[name], RunFolder(options.path(args.model))
    trained_from = (
        folder.read_info().data_dir if folder.info.is_file() and name == provenance.dataset else None
    )
    if name == provenance.dataset and not (args.data_dir or trained_from or provenance.generated):
        raise InputError(f"{args.model} was trained on files that only its run folder names: give --data-dir")
    given = args.data_dir or trained_from
    data_dir = dataset.locate(Path(given)) if given else None
    if data_dir and args.predictions and args.predictions.exists() and args.predictions.samefile(data_dir):
        raise InputError(f"--predictions would overwrite the table {data_dir}: choose another name")
    alike = RECIPE_TYPES[name] is RECIPE_TYPES[provenance.dataset]
    splits = dataset.find_splits(
        data_dir, msgspec.to_builtins(provenance if alike else load_recipe(name, "fast"))
    )

    store_of = partial(open_store, preprocessor=model.preprocessor, cache_dir=args.cache_dir)
    own_data = data_dir is not None and trained_from in (data_name(data_dir), str(data_dir.resolve()))
    may_hold_out = own_data and not args.split and dataset.validation not in splits
    store = None
    if not (may_hold_out and splits.keys().isdisjoint(dataset.evaluated)):
        store = store_of(dataset.named_split(splits, args.split))
    if store is None or (may_hold_out and not store.answered and not args.predictions):
        store = store_of(dataset.training_split(splits)).hold_out()[1]
    paired = dataset.side_by_side and not args.split and len(splits) > 1
    return [store, *(store_of(split) for split in splits.values() if paired and split.name == dataset.final)]


def _print_class_scores(scores: dict[str, Any]) -> None:
    print("\nBy class")
    for name, accuracy in scores["by_type"].items():
        others = {other: count for other, count in scores["confusion"].get(name, {}).items() if other != name}
        mistake = f"   most often taken for {max(others, key=others.__getitem__)}" if others else ""
        print(f"  {name:18}{accuracy:7.2%}{mistake}")


def _print_doubts(scores: dict[str, Any]) -> None:
    words = list(scores["unknown_words"])
    commonest = f" ({' '.join(words[:_WORDS_SHOWN])}{' ...' * (len(words) > _WORDS_SHOWN)})" if words else ""
    print(f"Words that the model has never seen: {scores['unknown_word_share']:.2%}{commonest}")
    if "ungrounded_share" in scores:
        print(f"Answers that are not grounded: {scores['ungrounded_share']:.2%}")


def _print_question_scores(scores: dict[str, Any], *others: dict[str, Any]) -> None:
    options.print_by_type(scores, *others)
    options.print_shares("By figure type", {scores["split"]: scores["by_figure_type"]})
    print()
    for check, key in (
        ("on a blank image", "blank_image"),
        ("with routing forced uniform", "uniform_routing"),
    ):
        beside = "".join(f" ({other['split']}: {other[f'{key}_accuracy']:.2%})" for other in others)
        print(f"Accuracy {check}: {scores[f'{key}_accuracy']:.2%}{beside}")
    if scores["parse_agreement"] is not None:
        print("Word pairs routed as the parse says, in all and by layer")
        for name, prefix in (("routing", ""), ("forced uniform", "uniform_")):
            shares = [scores[f"{prefix}parse_agreement"], *scores[f"{prefix}parse_agreement_by_layer"]]
            print(f"  {name:16}", *("   none" if share is None else f"{share:7.1%}" for share in shares))
