"""Whether a command may write a run folder: as a new run, or as more of the same one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout

from lgcap_tf.errors import InputError
from lgcap_tf.files import digest, write_text
from lgcap_tf.settings import RECIPE_TYPES, Recipe, flat_settings
from lgcap_tf.train.checkpoint import load_checkpoint
from lgcap_tf.train.recipe_files import recipe_text
from lgcap_tf.train.runs import FORMAT_VERSION, Identity, RunFolder, RunInfo, data_name

# The length is checked once it is known in steps. Files are checked by their content, so they may move.
_MAY_CHANGE = {
    "training.steps",
    "training.epochs",
    "training.checkpoint_seconds",
    "image.resnet",
    "knowledge.vectors",
}
_ELSEWHERE = "choose another --out for a new run"


class Plan(NamedTuple):
    """All that a run's result depends on. The last two are digests."""

    dataset: str
    recipe: Recipe
    seed: int
    steps: int
    data: str
    starting_point: str

    def fingerprint(self) -> str:
        fixed = {key: value for key, value in flat_settings(self.recipe).items() if key not in _MAY_CHANGE}
        return digest([repr(self._replace(recipe=fixed))])  # type: ignore[arg-type]


def require_usable(run: RunFolder, dataset: str, recipe: Recipe, seed: int) -> RunInfo | None:
    """The checks that need no data. Returns what the folder says of its run, if it has one."""
    if not run.info.is_file():
        _require_empty(run.path)
        return None
    info = run.read_info()
    if info.identity is None or (
        run.model.exists() and not run.checkpoint.exists() and not run.is_finished()
    ):
        raise InputError(f"{run.path} has no checkpoint, and a run is never overwritten: {_ELSEWHERE}")
    theirs, ours = (
        {"--dataset": info.identity.dataset, "--seed": info.seed},
        {"--dataset": dataset, "--seed": seed},
    )
    if info.identity.dataset == dataset:
        theirs |= flat_settings(msgspec.yaml.decode(info.identity.recipe, type=RECIPE_TYPES[dataset]))
        ours |= flat_settings(recipe)
    changed = [key for key in ours if key not in _MAY_CHANGE and ours[key] != theirs[key]]
    if changed:
        listed = "; ".join(f"{key} {theirs[key]}, not {ours[key]}" for key in changed[:3])
        others = f"; and {len(changed) - 3} more differences" * (len(changed) > 3)
        raise InputError(
            f"{run.path} holds a run with {listed}{others}. It is never overwritten: {_ELSEWHERE}"
        )
    return info


@contextmanager
def claim(run: RunFolder, plan: Plan, data_dir: Path | None, parts_text: str | None) -> Iterator[bool]:
    """Holds the folder against other processes, and yields whether `plan` is already carried out."""
    require_usable(run, plan.dataset, plan.recipe, plan.seed)
    run.path.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(run.lock, blocking=False))
        except Timeout as error:
            raise InputError(
                f"another process is training in {run.path}: wait for it, or {_ELSEWHERE}"
            ) from error
        info = require_usable(run, plan.dataset, plan.recipe, plan.seed)
        before = info and info.identity
        if before:
            _require_same_run(run, plan, before)
        if before and before.steps == plan.steps and run.is_finished():
            yield True
            return
        if run.is_finished():
            run.write_metrics({key: value for key, value in run.read_metrics().items() if key != "scores"})
        text = recipe_text(plan.recipe)
        identity = Identity(plan.dataset, text, plan.steps, plan.data, plan.starting_point)
        run.write_info(
            RunInfo(FORMAT_VERSION, data_name(data_dir) if data_dir else None, plan.seed, identity)
        )
        write_text(run.recipe, text)
        if parts_text and not run.parts.exists():  # users edit it for their next run
            write_text(run.parts, parts_text)
        yield False


def _require_same_run(run: RunFolder, plan: Plan, before: Identity) -> None:
    if plan.data != before.data:
        raise InputError(f"{run.path} holds a run on other data, or its data has changed: {_ELSEWHERE}")
    if plan.starting_point != before.starting_point:
        raise InputError(
            f"{run.path} holds a run with another --init, parser, ResNet, parts or word vectors: {_ELSEWHERE}"
        )
    if plan.steps < before.steps:
        raise InputError(
            f"{run.path} holds a run of {before.steps:,} steps, which cannot be cut to {plan.steps:,}: "
            f"--set steps={before.steps}, or {_ELSEWHERE}"
        )
    if plan.steps > before.steps and run.model.exists():
        if not run.checkpoint.exists():
            raise InputError(f"{run.path} has no checkpoint to take more steps from: {_ELSEWHERE}")
        load_checkpoint(run.checkpoint, [])  # if it is damaged, a finished run should stay finished


def _require_empty(path: Path) -> None:
    """Apart from what a run leaves if it is killed as it starts."""
    ours = (".lock", ".partial-run.json")
    if path.exists() and (not path.is_dir() or any(entry.name not in ours for entry in path.iterdir())):
        raise InputError(
            f"{path} already exists and is not a run, and is never overwritten: choose another --out"
        )
    nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot make {path}: {nearest} is not a folder that can be written to")
