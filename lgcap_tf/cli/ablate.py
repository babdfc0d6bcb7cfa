"""Compare a model's variants over seeds, or search for its best settings.

Each trial is a run of `fit`, whose options this takes. The study folder gets the runs, a Markdown table, CSV
files and a plot. The same command again resumes a study; more seeds, variants or trials extend it.
"""

import argparse
import io
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from lgcap_tf.ablation.plan import (
    ABLATION_SEEDS,
    SEARCH_SEEDS,
    SEARCH_TRIALS,
    Plan,
    Trial,
    as_options,
    variants,
)
from lgcap_tf.ablation.roles import find_role
from lgcap_tf.ablation.study import StudyFolder
from lgcap_tf.cli import fit
from lgcap_tf.data.datasets import DATASETS, NOT_GENERATED
from lgcap_tf.errors import Diverged, InputError
from lgcap_tf.files import write_text
from lgcap_tf.startup import start_tensorflow
from lgcap_tf.train.recipe_files import recipe_text
from lgcap_tf.train.runs import RunFolder

_MOST = 1000
_OWN_HELP = {
    "out": "the study's folder (default: runs/DATASET-ablation, or runs/DATASET-search)",
    "seed": "the first seed; a search also draws its trials with it",
    "init": argparse.SUPPRESS,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    fit.add_arguments(parser)
    for action in parser._actions:
        action.help = _OWN_HELP.get(action.dest, action.help)
    study = parser.add_argument_group("the study")
    study.add_argument(
        "--seeds",
        type=_count,
        metavar="N",
        help=f"runs of each variant or trial (default: {ABLATION_SEEDS}; in a search, {SEARCH_SEEDS})",
    )
    study.add_argument(
        "--variants",
        nargs="+",
        metavar="NAME",
        help=f"some of {', '.join(variants('figureqa'))}; for a classifier, {', '.join(variants('images'))}",
    )
    study.add_argument(
        "--search", action="store_true", help="tune the recipe's `search:` section, and write best.yaml"
    )
    study.add_argument(
        "--trials", type=_count, metavar="N", help=f"settings that a search tries (default: {SEARCH_TRIALS})"
    )


def run(args: argparse.Namespace) -> None:
    _check_options(args)
    role = find_role()
    start_tensorflow()
    from lgcap_tf.ablation.design import design_study
    from lgcap_tf.ablation.report import write_report
    from lgcap_tf.ablation.tables import markdown
    from lgcap_tf.ablation.tuner import StudyTuner
    from lgcap_tf.train.devices import choose_devices

    choose_devices(args.strategy, args.replicas)  # now, since a study uses TensorFlow before its first run
    design = design_study(args)
    study = StudyFolder(args.out or Path(f"runs/{args.dataset}-{'search' if args.search else 'ablation'}"))

    def train(trial: Trial) -> float | None:
        accuracy = _train(args, study, design.plan, trial)
        if role == "alone":
            write_report(study, design, args.dataset)
        return accuracy

    if role == "worker":
        StudyTuner(study, design.plan, train).run_as_worker(design.basis)
        print(f"No runs are left for this worker. The chief writes {study.table}", file=sys.stderr)
        return
    with study.held(design.basis, recipe_text(design.recipe), partial(_check_data, args)):
        tuner = StudyTuner(study, design.plan, train)
        if role == "chief":
            tuner.run_as_chief()
        else:
            tuner.run_alone()
        results = write_report(study, design, args.dataset)
    print(markdown(results))
    print(f"The table, its CSV files and its plot are in {study.path}", file=sys.stderr)
    if args.search:
        if results.best is None:
            raise InputError("no trial finished with every seed, so there is no best recipe")
        print(f"The best is {results.best.name}. Give `fit` --recipe {study.best}")


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 to {_MOST}")
    return int(text)


def _check_options(args: argparse.Namespace) -> None:
    if args.data_dir is None and DATASETS[args.dataset].generate is None:
        raise InputError(NOT_GENERATED)
    if args.search and args.variants:
        raise InputError("--variants is for an ablation: a search takes the recipe's, or one from --set")
    if args.trials and not args.search:
        raise InputError("--trials goes with --search")
    if args.init:
        raise InputError("--init fixes the model's settings, and a study changes them: it trains new models")
    if args.strategy == "multi-worker":
        raise InputError(
            "a study shares out whole runs, not batches: in place of --strategy multi-worker, "
            "set KERASTUNER_TUNER_ID, KERASTUNER_ORACLE_IP and KERASTUNER_ORACLE_PORT"
        )


def _train(args: argparse.Namespace, study: StudyFolder, plan: Plan, trial: Trial) -> float | None:
    """The validation accuracy, or None if the run diverges."""
    print(f"Run {plan.trials.index(trial) + 1} of {len(plan.trials)}: {trial.name}", file=sys.stderr)
    try:
        # The study's copy of the recipe, since the user's file may be edited while it runs.
        _fit(args, study.run(trial), study.recipe, as_options(plan.candidates[trial.candidate]), trial.seed)
    except Diverged as error:
        write_text(study.divergence(trial), f"{error}\n")
        print(f"{trial.name} diverged: {error}", file=sys.stderr)
        return None
    finished = study.finished(trial)
    assert finished, "fit returns only when its run has scores"
    score = finished.scores[0]
    print(f"{trial.name}: {score.accuracy:.2%} on {score.split}", file=sys.stderr)
    return score.accuracy


def _check_data(args: argparse.Namespace, run: RunFolder) -> None:
    """`fit` compares the data by content before it takes up a run, even a finished one."""
    print(f"The data's files have changed or moved: comparing them with {run.path}", file=sys.stderr)
    _fit(args, run, run.recipe, [], run.read_info().seed, only_check=True)


def _fit(
    args: argparse.Namespace,
    run: RunFolder,
    recipe: Path,
    changes: list[str],
    seed: int,
    only_check: bool = False,
) -> None:
    import keras

    own = {"out": run.path, "recipe": str(recipe), "set": changes, "seed": seed}
    try:
        with redirect_stdout(io.StringIO()):  # `fit` prints the final split's score, which a search hides
            fit.run(argparse.Namespace(**vars(args) | own), only_check)
    finally:
        keras.utils.clear_session()  # or every trial's model stays in memory
