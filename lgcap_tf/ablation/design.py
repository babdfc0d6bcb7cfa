"""From the command's options to a checked recipe, a plan, and the terms that a study must keep."""

import argparse
import sys
from dataclasses import dataclass

import msgspec

from lgcap_tf.ablation.plan import (
    ABLATION_SEEDS,
    SEARCH_SEEDS,
    SEARCH_TRIALS,
    Changes,
    Plan,
    as_options,
    as_text,
    variants,
)
from lgcap_tf.ablation.space import draw, read_space
from lgcap_tf.ablation.study import Basis
from lgcap_tf.data.datasets import DATASETS
from lgcap_tf.errors import InputError
from lgcap_tf.files import digest
from lgcap_tf.settings import ClassifierRecipe, Recipe, flat_settings
from lgcap_tf.train.recipe_files import full_key, load_recipe, load_search


@dataclass(frozen=True)
class Design:
    title: str
    recipe: Recipe  # before any candidate's changes
    plan: Plan
    basis: Basis


def design_study(args: argparse.Namespace) -> Design:
    recipe = load_recipe(args.dataset, args.recipe, args.set)
    if isinstance(recipe, ClassifierRecipe):
        options = [*args.set, *as_options({"knowledge.vectors": args.vectors} if args.vectors else {})]
    else:
        options = [*args.set, *as_options({"language.parser": args.parser} if args.parser else {})]
    fixed = {full_key(args.dataset, option.partition("=")[0].strip(), "--set") for option in options}
    seeds = range(args.seed, args.seed + (args.seeds or (SEARCH_SEEDS if args.search else ABLATION_SEEDS)))
    if seeds[-1] >= 2**32:
        raise InputError(f"the last seed would be {seeds[-1]}, and the largest is {2**32 - 1}")
    if not args.search:
        _require_a_length(args.dataset, recipe)
        options.append("training.patience=null")
    recipe = load_recipe(args.dataset, args.recipe, options)

    def resolve(changes: Changes) -> Changes:
        try:
            return flat_settings(load_recipe(args.dataset, args.recipe, [*options, *as_options(changes)]))
        except InputError as error:
            raise InputError(
                f"cannot try {' '.join(as_options(changes))}: {error.__cause__ or error}"
            ) from error

    terms = {"--dataset": args.dataset, "the purpose": "search" if args.search else "ablation"}
    terms |= {key: as_text(value) for key, value in flat_settings(recipe).items()}
    del terms["training.checkpoint_seconds"]  # no result depends on it
    if args.search:
        space = read_space(args.dataset, load_search(args.dataset, args.recipe), fixed, resolve)
        candidates = draw(space, wanted := args.trials or SEARCH_TRIALS, args.seed, resolve)
        if len(candidates) < wanted:
            print(f"The search space gave only {len(candidates)} different trials", file=sys.stderr)
        terms |= {"--seed": str(args.seed), "the search space": as_text(msgspec.to_builtins(space))}
    else:
        candidates = variants(args.dataset, args.variants)
        if clash := fixed & {"model.routing", "model.variant", "knowledge.shuffle_parts"}:
            raise InputError(f"the ablation sets {min(clash)} itself: choose among them with --variants")
        for changes in candidates.values():
            resolve(changes)
    terms |= {name: " ".join(as_options(changes)) for name, changes in candidates.items()}
    plan = Plan(candidates, seeds, args.search)
    return Design(_title(args, recipe, seeds), recipe, plan, Basis(terms, _data_stamp(args, recipe)))


def _require_a_length(dataset: str, recipe: Recipe) -> None:
    training, paper = recipe.training, load_recipe(dataset, "paper").training
    if training.patience and not training.epochs and training.steps == paper.steps:
        raise InputError(
            f"this recipe's {training.steps:,} steps rely on stopping early, and an ablation trains "
            "every variant for the same steps: give --set steps=N"
        )


def _data_stamp(args: argparse.Namespace, recipe: Recipe) -> str:
    dataset = DATASETS[args.dataset]
    splits = dataset.find_splits(args.data_dir and dataset.locate(args.data_dir), msgspec.to_builtins(recipe))
    scored = (splits[name] for name in (dataset.validation, dataset.final) if name in splits)
    revisions = (split.revision() for split in (dataset.training_split(splits), *scored))
    return digest([*revisions, args.parts.read_bytes() if args.parts else b""])


def _title(args: argparse.Namespace, recipe: Recipe, seeds: range) -> str:
    training = recipe.training
    length = f"{training.epochs:,} epochs at most" if training.epochs else f"{training.steps:,} steps"
    subject = "Search on" if args.search else f"Ablation at {length} on"
    which = f"seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}"
    return f"{subject} {'' if args.data_dir else 'generated '}{args.dataset}, {which}"
