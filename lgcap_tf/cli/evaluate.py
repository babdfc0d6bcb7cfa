"""Score a model on a split, or write its predictions."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

import lgcap_tf
from lgcap_tf.cli import options
from lgcap_tf.errors import InputError
from lgcap_tf.settings import RECIPE_TYPES
from lgcap_tf.train.runs import Provenance, RunFolder

if TYPE_CHECKING:
    from lgcap_tf.data.store import Store
    from lgcap_tf.tasks import Task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--dataset", choices=options.DATASETS, help="default: the model's")
    options.add_data(parser, without_data_dir="the data that the run was given")
    parser.add_argument(
        "--split", metavar="NAME", help="default: validation1, or for a classifier test, or the only split"
    )
    parser.add_argument("--predictions", type=options.path, metavar="FILE.csv", help="write every answer")
    parser.add_argument(
        "--confusion", type=options.path, metavar="FILE.png", help="draw a classifier's confusion matrix"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.predictions:
        options.require_writable(args.predictions, (".csv",))
    if args.confusion:
        options.require_writable(args.confusion, options.PICTURE_FORMATS)
    model = lgcap_tf.load(args.model)
    from lgcap_tf.data.batches import Batches
    from lgcap_tf.tasks import Classifier
    from lgcap_tf.train.evaluation import Evaluator
    from lgcap_tf.train.predictions import ClassPredictions, QuestionPredictions

    if args.confusion and not isinstance(model, Classifier):
        raise InputError(f"--confusion is for classifiers, and {args.model} answers questions")
    provenance = msgspec.convert(model.provenance, Provenance)
    store = _open(args, provenance, model)
    if not store.answered and not args.predictions:
        raise InputError(
            f"{store.title} has no answers to score: add --predictions FILE.csv to write the model's"
        )
    batches = Batches(store, model.preprocessor, model.labels)
    predictions = Evaluator(model)(batches)
    scores = predictions.scores(provenance.majority_answer)
    if args.predictions:
        predictions.write_csv(args.predictions)
    if isinstance(predictions, ClassPredictions) and args.confusion:
        predictions.plot_confusion(args.confusion)
    if isinstance(predictions, QuestionPredictions):
        scores |= predictions.agreement()
        uniform = Evaluator(model, uniform=True)(batches) if store.answered else None
        if isinstance(uniform, QuestionPredictions):
            scores["uniform_routing_accuracy"] = uniform.accuracy
            scores |= {f"uniform_{name}": value for name, value in uniform.agreement().items()}

    if args.json:
        print(json.dumps(scores))
        return
    if store.answered:
        options.print_score(scores)
        (_print_question_scores if store.has_words else _print_class_scores)(scores)
    if args.predictions:
        print(f"Wrote {scores['count']:,} predictions for {store.title} to {args.predictions}")


def _open(args: argparse.Namespace, provenance: Provenance, model: "Task") -> "Store":
    from lgcap_tf.data.datasets import DATASETS
    from lgcap_tf.data.store_builder import open_store

    name = args.dataset or provenance.dataset
    if RECIPE_TYPES[name] is not RECIPE_TYPES[provenance.dataset]:
        raise InputError(f"{args.model} was trained on {provenance.dataset}, and cannot take {name}")
    folder = RunFolder(options.path(args.model))
    trained_from = folder.read_info().data_dir if folder.info.is_file() else None
    if not (args.data_dir or trained_from or provenance.generated):
        raise InputError(f"{args.model} was trained on files that only its run folder names: give --data-dir")
    data_dir, dataset = args.data_dir or (Path(trained_from) if trained_from else None), DATASETS[name]
    splits = dataset.find_splits(data_dir, msgspec.to_builtins(provenance))
    own_data = data_dir is not None and str(data_dir.resolve()) == trained_from
    if own_data and not args.split and splits.keys().isdisjoint(dataset.evaluated):
        return open_store(dataset.training_split(splits), model.preprocessor, args.cache_dir).hold_out()[1]
    return open_store(dataset.named_split(splits, args.split), model.preprocessor, args.cache_dir)


def _print_class_scores(scores: dict[str, Any]) -> None:
    print("\nBy class")
    for name, accuracy in scores["by_type"].items():
        others = {other: count for other, count in scores["confusion"].get(name, {}).items() if other != name}
        mistake = f"   most often taken for {max(others, key=others.__getitem__)}" if others else ""
        print(f"  {name:18}{accuracy:7.2%}{mistake}")


def _print_question_scores(scores: dict[str, Any]) -> None:
    for heading, key in (("question type", "by_type"), ("figure type", "by_figure_type")):
        if scores[key]:
            print(
                f"\nBy {heading}",
                *(f"  {name:18}{value:7.2%}" for name, value in scores[key].items()),
                sep="\n",
            )
    print(f"\nAccuracy with routing forced uniform: {scores['uniform_routing_accuracy']:.2%}")
    if scores["parse_agreement"] is not None:
        print("Word pairs routed as the parse says, in all and by layer")
        for name, prefix in (("routing", ""), ("forced uniform", "uniform_")):
            shares = [scores[f"{prefix}parse_agreement"], *scores[f"{prefix}parse_agreement_by_layer"]]
            print(f"  {name:16}", *("   none" if share is None else f"{share:7.1%}" for share in shares))
