"""A recipe's `search:` section, and the candidates that keras-tuner draws from it."""

from collections.abc import Callable, Collection
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import keras_tuner
import msgspec

from lgcap_tf.ablation.plan import Candidates, Changes
from lgcap_tf.errors import InputError
from lgcap_tf.train.recipe_files import full_key

type Resolve = Callable[[Changes], Changes]  # every setting of the study's recipe with these changes, checked
_Bound = Annotated[float, msgspec.Meta(ge=0, le=10**9)]


class Range(msgspec.Struct, forbid_unknown_fields=True):
    min: _Bound
    max: _Bound
    scale: Literal["linear", "log"] = "linear"

    def __post_init__(self) -> None:
        if self.min >= self.max:
            raise ValueError("min must be less than max")
        if self.scale == "log" and not self.min:
            raise ValueError("a log scale cannot start at 0")


type Space = dict[str, list[Any] | Range]


def read_space(dataset: str, section: Any, fixed: Collection[str], resolve: Resolve) -> Space:
    """Checks every listed value and both ends of every range. The keys in `fixed` are left out."""
    if not section or not isinstance(section, dict):
        raise InputError("--search needs a `search:` section in the recipe, with lines like `steps: [5, 9]`")
    space: Space = {}
    for name, entry in section.items():
        key = full_key(dataset, str(name), "search")
        if key in space:
            raise InputError(f"search: {key} is given twice")
        if key not in fixed:
            space[key] = _dimension(key, entry, resolve)
    if not space:
        raise InputError("--set fixes every key of the recipe's `search:` section: nothing is left to tune")
    return space


def _dimension(key: str, entry: Any, resolve: Resolve) -> list[Any] | Range:
    if isinstance(entry, list) and entry:
        return [resolve({key: value})[key] for value in entry]
    try:
        span = msgspec.convert(entry, Range, strict=False)  # YAML reads 1e-3 as a string
    except msgspec.ValidationError as error:
        cause = str(error).replace("$.", "")
        raise InputError(f"search: {key} takes a list of values or {{min, max, scale}}: {cause}") from error
    # The recipe gives the ends the key's own type, which decides whether whole numbers are drawn.
    return Range(resolve({key: span.min})[key], resolve({key: span.max})[key], span.scale)


def draw(space: Space, count: int, seed: int, resolve: Resolve) -> Candidates:
    """The recipe's own values, then distinct random ones. A larger `count` only adds to the end."""
    drawn = [{key: resolve({})[key] for key in space}]
    # keras-tuner takes a seed of 0 for none.
    oracle = keras_tuner.oracles.RandomSearchOracle(
        "val_accuracy", max_trials=None, seed=seed + 1, hyperparameters=_hyperparameters(space)
    )
    oracle.verbose = 0
    with TemporaryDirectory() as scratch:
        oracle._set_project_dir(scratch, "draws")
        while len(drawn) < count:
            trial = oracle.create_trial(tuner_id=str(len(oracle.trials)))
            if trial.status == "STOPPED":  # it finds nothing new
                break
            changes = {key: _value(space[key], trial.hyperparameters[key]) for key in space}
            resolve(changes)  # values that are fine alone may not go together
            if changes not in drawn:
                drawn.append(changes)
    return {f"trial{number}": changes for number, changes in enumerate(drawn)}


def _hyperparameters(space: Space) -> keras_tuner.HyperParameters:
    declared = keras_tuner.HyperParameters()
    for key, entry in space.items():
        if isinstance(entry, Range):
            declare = declared.Float if isinstance(entry.min, float) else declared.Int
            declare(key, entry.min, entry.max, sampling=entry.scale)
        else:  # by place, since a Choice cannot hold lists, null or mixed types
            declared.Choice(key, list(range(len(entry))))
    return declared


def _value(entry: list[Any] | Range, drawn: Any) -> Any:
    if not isinstance(entry, Range):
        return entry[drawn]
    return min(max(float(f"{drawn:.4g}"), entry.min), entry.max) if isinstance(drawn, float) else drawn
