"""Whether a command may write a run folder: as a new run, or as more of the same one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from filelock import FileLock, Timeout

from lgcap_tf.errors import InputError
from lgcap_tf.files import digest, write_text
from lgcap_tf.settings import RECIPE_TYPES, Recipe, flat_settings
from lgcap_tf.train.checkpoint import load_checkpoint
from lgcap_tf.train.recipe_files import recipe_text
from lgcap_tf.train.runs import FORMAT_VERSION, Identity, RunFolder, RunInfo, data_name

_MAY_CHANGE = {
    *("training.steps", "training.epochs"),  # checked once the length is known in steps
    *("image.resnet", "knowledge.vectors"),  # checked by their content, so that files may move
    *("training.pieces", "training.xla", "training.checkpoint_seconds"),  # these suit a run to its devices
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
        settings = _fixed_settings(self.recipe)
        return digest(
            map(repr, [self.dataset, settings, self.seed, self.steps, self.data, self.starting_point])
        )


def _fixed_settings(recipe: Recipe) -> dict[str, Any]:
    fixed = {key: value for key, value in flat_settings(recipe).items() if key not in _MAY_CHANGE}
    return fixed | {"training.group_images": recipe.training.group_size}  # which `pieces` can cap


def require_usable(run: RunFolder, dataset: str, recipe: Recipe, seed: int) -> RunInfo | None:
    """The checks that need no data. Returns what the folder says of its run, if it has one."""
    if not run.info.is_file():
        _require_empty(run.path)
        return None
    info = run.read_info()
    lost_its_checkpoint = run.model.exists() and not run.checkpoint.exists() and not run.is_finished()
    if info.identity is None or lost_its_checkpoint:
        raise InputError(f"{run.path} has no checkpoint, and a run is never overwritten: {_ELSEWHERE}")
    theirs = {"--dataset": info.identity.dataset, "--seed": info.seed}
    ours = {"--dataset": dataset, "--seed": seed}
    if info.identity.dataset == dataset:
        theirs |= _fixed_settings(msgspec.yaml.decode(info.identity.recipe, type=RECIPE_TYPES[dataset]))
        ours |= _fixed_settings(recipe)
    changed = [key for key in ours if ours[key] != theirs[key]]
    if changed:
        listed = "; ".join(f"{key} {theirs[key]}, not {ours[key]}" for key in changed[:3])
        others = f"; and {len(changed) - 3} more differences" * (len(changed) > 3)
        raise InputError(
            f"{run.path} holds a run with {listed}{others}. It is never overwritten: {_ELSEWHERE}"
        )
    return info


@contextmanager
def claim(run: RunFolder, plan: Plan, data_dir: Path | None, parts_text: str | None) -> Iterator[int | None]:
    """Holds the folder against other processes. Yields the run's first length, or None if it is finished."""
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
        finished = bool(before and before.steps == plan.steps and run.is_finished())
        if run.is_finished() and not finished:
            run.write_metrics({key: value for key, value in run.read_metrics().items() if key != "scores"})
        first_steps, text = before.first_steps if before else plan.steps, recipe_text(plan.recipe)
        identity = Identity(plan.dataset, text, first_steps, plan.steps, plan.data, plan.starting_point)
        run.write_info(
            RunInfo(FORMAT_VERSION, data_name(data_dir) if data_dir else None, plan.seed, identity)
        )
        if not finished:
            write_text(run.recipe, text)
            if parts_text and not run.parts.exists():  # users edit it for their next run
                write_text(run.parts, parts_text)
        yield None if finished else first_steps


def _require_same_run(run: RunFolder, plan: Plan, before: Identity) -> None:
    if plan.data != before.data:
        raise InputError(f"{run.path} holds a run on other data, or its data has changed: {_ELSEWHERE}")
    if plan.starting_point != before.starting_point:
        raise InputError(
            f"{run.path} holds a run with another --init, parser, ResNet, parts or word vectors: {_ELSEWHERE}"
        )
    if plan.steps == before.steps:
        return
    if run.model.exists() and not run.checkpoint.exists():
        raise InputError(f"{run.path} has no checkpoint to take other steps from: {_ELSEWHERE}")
    # A mistyped extension can be taken back, as far as it has not been trained.
    taken = load_checkpoint(run.checkpoint, [])[0].step if run.checkpoint.exists() else 0
    if plan.steps < (before.first_steps if taken <= before.first_steps else taken + 1):
        raise InputError(
            f"{run.path} holds a run of {before.steps:,} steps, which cannot be cut to {plan.steps:,}: "
            f"--set steps={before.steps}, or {_ELSEWHERE}"
        )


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
