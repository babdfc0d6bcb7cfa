"""Train a model.

The run folder gets the resolved recipe, the best model, metrics, a plot of the curves and TensorBoard logs.
The same command resumes a run that was cut off.
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from lgcap_tf.cli import options
from lgcap_tf.data.datasets import DATASETS, NOT_GENERATED
from lgcap_tf.errors import InputError
from lgcap_tf.settings import RECIPE_TYPES, ClassifierRecipe, QuestionRecipe, Recipe
from lgcap_tf.startup import start_tensorflow
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.resuming import require_usable
from lgcap_tf.train.runs import RunFolder

if TYPE_CHECKING:
    from lgcap_tf.tasks import QuestionAnswerer
    from lgcap_tf.train.devices import Devices

_MOST_REPLICAS = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dataset", required=True, choices=options.DATASETS)
    options.add_data(parser, without_data_dir="generate the data")
    parser.add_argument(
        "--recipe", default="fast", help="fast (the default), paper, tiny, figureqa's best, or a YAML file"
    )
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="such as training.steps=100",
    )
    parser.add_argument(
        "--out", type=options.path, metavar="RUN", help="the run's folder (default: runs/DATASET)"
    )
    parser.add_argument(
        "--seed", type=options.whole_number, default=0, help="for the weights and the batches"
    )
    parser.add_argument(
        "--parser", choices=("builtin", "stanza"), help="the dependency parser (default: the recipe's)"
    )
    options.add_stanza_dir(parser)
    parser.add_argument(
        "--init", metavar="MODEL", help="fine-tune this question model, adding words and answers"
    )
    parser.add_argument(
        "--strategy",
        choices=("auto", "mirrored", "multi-worker"),
        default="auto",
        help="auto takes all the GPUs, or else the CPU; multi-worker reads TF_CONFIG",
    )
    parser.add_argument("--replicas", type=_replica_count, metavar="N", help="train on N logical CPU devices")
    classifier = parser.add_argument_group("classifiers", "For --dataset shapenet and images.")
    classifier.add_argument(
        "--vectors", metavar="SOURCE", help="glove, minilm or a GloVe file (default: the recipe's)"
    )
    classifier.add_argument("--parts", type=options.path, metavar="FILE", help="such as a run's parts.yaml")
    classifier.add_argument(
        "--wordnet", type=options.path, metavar="DIR", help="default: nltk's data, or Debian's"
    )


def _replica_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST_REPLICAS:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 to {_MOST_REPLICAS}")
    return int(text)


def run(args: argparse.Namespace, only_check: bool = False) -> None:
    dataset, folder = DATASETS[args.dataset], RunFolder(args.out or Path("runs") / args.dataset)
    if args.data_dir is None and dataset.generate is None:
        raise InputError(NOT_GENERATED)
    data_dir = args.data_dir and dataset.locate(args.data_dir)
    is_classifier = RECIPE_TYPES[args.dataset] is ClassifierRecipe
    recipe, start = (_classifier_recipe(args), None) if is_classifier else _question_recipe(args)
    if args.strategy != "multi-worker":  # there the folder is the chief's, and it must tell the others
        require_usable(folder, args.dataset, recipe, args.seed)
    starting = f", from {args.init} and with its image, language and model settings" if args.init else ""
    print(
        f"Recipe {args.recipe}, on {data_dir or 'generated data'}, into {folder.path}{starting}",
        file=sys.stderr,
    )
    devices = _devices(args)
    from lgcap_tf.train.fit import Job, fit

    job = Job(
        args.dataset,
        recipe,
        folder,
        data_dir,
        args.cache_dir,
        args.seed,
        args.parts,
        args.wordnet,
        args.stanza_dir,
        start,
        devices,
        only_check,
    )
    metrics = fit(job)
    if only_check or not devices.is_chief:
        return
    print(f"The best model, from step {metrics['best_step']:,}, is {folder.model} ({metrics['seconds']} s)")
    for scores in metrics["scores"]:
        options.print_score(scores)
    if dataset.side_by_side:
        options.print_by_type(*metrics["scores"])
    chosen_on = metrics["scores"][0]
    # Two standard errors: a smaller lead is what guessing gives now and then.
    if chosen_on["accuracy"] <= chosen_on["majority_accuracy"] + 1 / math.sqrt(chosen_on["count"]):
        print("The model has not beaten the majority answer by more than chance: try more steps or data.")


def _devices(args: argparse.Namespace) -> Devices:
    start_tensorflow()
    from lgcap_tf.train.devices import choose_devices

    return choose_devices(args.strategy, args.replicas)


def _classifier_recipe(args: argparse.Namespace) -> Recipe:
    if args.init or args.parser or args.stanza_dir:
        raise InputError(
            f"--init, --parser and --stanza-dir are for question models: {args.dataset} trains a classifier"
        )
    vectors = [f"knowledge.vectors={json.dumps(args.vectors, ensure_ascii=False)}"] if args.vectors else []
    return load_recipe(args.dataset, args.recipe, [*args.set, *vectors])


def _question_recipe(args: argparse.Namespace) -> tuple[Recipe, QuestionAnswerer | None]:
    """With it, the model that --init names."""
    if args.vectors or args.parts or args.wordnet:
        raise InputError(f"--vectors, --parts and --wordnet are for classifiers, not for {args.dataset}")
    changes = [*args.set, f"language.parser={args.parser}"] if args.parser else args.set
    if args.init:
        _devices(args)  # loading a model would fix them
        from lgcap_tf.train.fine_tuning import inherited_recipe, load_start

        start = load_start(args.init)
        recipe = inherited_recipe(start, args.dataset, args.recipe, changes)
    else:
        recipe, start = load_recipe(args.dataset, args.recipe, changes), None
    if args.stanza_dir and isinstance(recipe, QuestionRecipe) and recipe.language.parser != "stanza":
        raise InputError(
            "--stanza-dir goes with --parser stanza, and this model's parser is the built-in one"
        )
    return recipe, start
