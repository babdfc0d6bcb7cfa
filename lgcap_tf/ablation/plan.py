"""What a study trains: candidates, each with every seed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from lgcap_tf.errors import InputError
from lgcap_tf.settings import RECIPE_TYPES, ClassifierRecipe, Variant

ABLATION_SEEDS, SEARCH_SEEDS, SEARCH_TRIALS = 3, 1, 20

type Changes = dict[str, Any]  # by full recipe key
type Candidates = dict[str, Changes]  # by a name that suits a folder

_ROUTING: Candidates = {name: {"model.routing": name} for name in get_args(Variant)}
_PART_WHOLE: Candidates = {
    name: {"model.variant": name, "knowledge.shuffle_parts": False}
    for name in ("capsnet", "two-layer", "word-concat", "attention")
}
_PART_WHOLE["gamma-1"] = _PART_WHOLE["attention"] | {"model.gamma": 1}
_PART_WHOLE["shuffled-parts"] = _PART_WHOLE["attention"] | {"knowledge.shuffle_parts": True}


class Trial(NamedTuple):
    candidate: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.candidate}-seed{self.seed}"


@dataclass(frozen=True)
class Plan:
    candidates: Candidates
    seeds: range
    is_search: bool

    @property
    def trials(self) -> list[Trial]:
        """Seed by seed, so that a study that is cut short still compares every candidate."""
        # The fullest variant goes first: the plain ones would train for hours without reading the parts.
        order = list(self.candidates) if self.is_search else list(reversed(self.candidates))
        return [Trial(candidate, seed) for seed in self.seeds for candidate in order]


def variants(dataset: str, names: Sequence[str] | None = None) -> Candidates:
    """The named variants, or all of them, in the papers' order."""
    known = _PART_WHOLE if RECIPE_TYPES[dataset] is ClassifierRecipe else _ROUTING
    for name in names or ():
        if name not in known:
            raise InputError(f"{dataset} has no variant {name}: choose from {', '.join(known)}")
    return {name: changes for name, changes in known.items() if not names or name in names}


def as_text(value: Any) -> str:
    """A setting, as `--set` reads it."""
    return json.dumps(value, ensure_ascii=False, default=str)


def as_options(changes: Changes) -> list[str]:
    return [f"{key}={as_text(value)}" for key, value in changes.items()]
