"""Score a model on a split, or write its predictions."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

import lgcap_tf
from lgcap_tf.cli import options
from lgcap_tf.errors import InputError
from lgcap_tf.train.runs import Provenance, RunFolder

if TYPE_CHECKING:
    from lgcap_tf.data.store import Store
    from lgcap_tf.tasks import Preprocessor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--dataset", choices=options.DATASETS, help="default: the model's")
    options.add_data(parser, without_data_dir="the data that the run was given")
    parser.add_argument("--split", metavar="NAME", help="default: validation1, or the only split")
    parser.add_argument(
        "--predictions", type=options.path, metavar="FILE.csv", help="write each question's answer"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.predictions:
        options.require_writable(args.predictions, (".csv",))
    model = lgcap_tf.load(args.model)
    from lgcap_tf.data.batches import Batches
    from lgcap_tf.train.evaluation import Evaluator

    provenance = msgspec.convert(model.provenance, Provenance)
    store = _open(args, provenance, model.preprocessor)
    if not store.answered and not args.predictions:
        raise InputError(
            f"{store.title} has no answers to score: add --predictions FILE.csv to write the model's"
        )
    batches = Batches(store, model.preprocessor, model.labels)
    predictions = Evaluator(model)(batches)
    if args.predictions:
        predictions.write_csv(args.predictions)

    scores = predictions.scores(provenance.majority_answer) | predictions.agreement()
    if store.answered:
        uniform = Evaluator(model, uniform=True)(batches)
        scores["uniform_routing_accuracy"] = uniform.accuracy
        scores |= {f"uniform_{name}": value for name, value in uniform.agreement().items()}
    if args.json:
        print(json.dumps(scores))
        return
    if store.answered:
        _print_scores(scores)
    if args.predictions:
        print(f"Wrote {scores['count']:,} predictions for {store.title} to {args.predictions}")


def _open(args: argparse.Namespace, provenance: Provenance, preprocessor: "Preprocessor") -> "Store":
    from lgcap_tf.data import datasets
    from lgcap_tf.data.store_builder import open_store

    folder = RunFolder(options.path(args.model))
    trained_from = folder.read_info().data_dir if folder.info.is_file() else None
    if not (args.data_dir or trained_from or provenance.generated):
        raise InputError(f"{args.model} was trained on files that only its run folder names: give --data-dir")
    data_dir = args.data_dir or (Path(trained_from) if trained_from else None)
    splits = datasets.find_splits(data_dir, provenance.generator)
    own_data = data_dir is not None and str(data_dir.resolve()) == trained_from
    if own_data and not args.split and datasets.VALIDATION not in splits:
        return open_store(datasets.training_split(splits), preprocessor, args.cache_dir).hold_out()[1]
    return open_store(datasets.named_split(splits, args.split), preprocessor, args.cache_dir)


def _print_scores(scores: dict[str, Any]) -> None:
    options.print_score(scores)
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
