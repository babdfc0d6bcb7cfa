"""Train a model.

The run folder gets the resolved recipe, the best model, metrics, a plot of the curves and TensorBoard logs.
"""

import argparse
import math
import sys
from pathlib import Path

from msgspec.structs import replace

from lgcap_tf.cli import options
from lgcap_tf.errors import InputError
from lgcap_tf.settings import ClassifierRecipe
from lgcap_tf.startup import start_tensorflow
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.runs import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dataset", required=True, choices=options.DATASETS)
    options.add_data(parser, without_data_dir="generate the data")
    parser.add_argument("--recipe", default="fast", help="fast (the default), paper, tiny or a YAML file")
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="such as training.steps=100",
    )
    parser.add_argument(
        "--out", type=options.path, metavar="RUN", help="a new folder (default: runs/DATASET)"
    )
    parser.add_argument(
        "--seed", type=options.whole_number, default=0, help="for the weights and the batches"
    )
    parser.add_argument("--parser", choices=("builtin",), default="builtin", help="the dependency parser")
    classifier = parser.add_argument_group("classifiers", "For --dataset shapenet and images.")
    classifier.add_argument(
        "--vectors", metavar="SOURCE", help="glove, minilm or a GloVe file (default: the recipe's)"
    )
    classifier.add_argument("--parts", type=options.path, metavar="FILE", help="such as a run's parts.yaml")
    classifier.add_argument(
        "--wordnet", type=options.path, metavar="DIR", help="default: nltk's data, or Debian's"
    )


def run(args: argparse.Namespace) -> None:
    recipe = load_recipe(args.dataset, args.recipe, args.set)
    if not isinstance(recipe, ClassifierRecipe):
        if args.vectors or args.parts or args.wordnet:
            raise InputError(f"--vectors, --parts and --wordnet are for classifiers, not for {args.dataset}")
    elif args.vectors:
        recipe = replace(recipe, knowledge=replace(recipe.knowledge, vectors=args.vectors))
    folder = RunFolder(args.out or Path("runs") / args.dataset)
    folder.require_unused()
    print(
        f"Recipe {args.recipe}, on {args.data_dir or 'generated data'}, into {folder.path}", file=sys.stderr
    )
    start_tensorflow()
    from lgcap_tf.train.fit import Job, fit

    metrics = fit(
        Job(args.dataset, recipe, folder, args.data_dir, args.cache_dir, args.seed, args.parts, args.wordnet)
    )
    print(f"The best model, from step {metrics['best_step']:,}, is {folder.model} ({metrics['seconds']} s)")
    for scores in metrics["scores"]:
        options.print_score(scores)
    chosen_on = metrics["scores"][0]
    # Two standard errors: a smaller lead is what guessing gives now and then.
    if chosen_on["accuracy"] <= chosen_on["majority_accuracy"] + 1 / math.sqrt(chosen_on["count"]):
        print("The model has not beaten the majority answer by more than chance: try more steps or data.")
