"""Composing a question that is well-posed in one scene, and that needs each relation that it names."""

import random
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

from lgcap_tf.synthetic.scenes.meaning import Description, Link, Meaning
from lgcap_tf.synthetic.scenes.programs import ANSWERS, ATTRIBUTES, SceneTable
from lgcap_tf.synthetic.scenes.scene import RELATIONS


class Family(NamedTuple):
    task: str
    forms: tuple[str, ...]  # of each subject: a key of _ANCHOR_FORMS, "plain", "and" or "or"


_ANCHOR_FORMS = {"same": "plain", "one hop": "plain", "two hops": "one hop", "three hops": "two hops"}

# Each family's share of the questions, in percent.
FAMILIES = {
    Family("count", ("plain",)): 2.0,
    Family("count", ("one hop",)): 5.0,
    Family("count", ("two hops",)): 1.2,
    Family("count", ("three hops",)): 0.5,
    Family("count", ("same",)): 10.8,
    Family("count", ("and",)): 1.5,
    Family("count", ("or",)): 9.0,
    Family("exist", ("plain",)): 2.0,
    Family("exist", ("one hop",)): 4.0,
    Family("exist", ("two hops",)): 1.0,
    Family("exist", ("three hops",)): 0.5,
    Family("exist", ("same",)): 10.5,
    Family("query", ("plain",)): 8.0,
    Family("query", ("one hop",)): 8.0,
    Family("query", ("two hops",)): 2.0,
    Family("query", ("three hops",)): 1.0,
    Family("query", ("same",)): 17.0,
    Family("query", ("and",)): 4.0,
    Family("compare attribute", ("plain", "plain")): 6.0,
    Family("compare attribute", ("plain", "one hop")): 1.5,
    Family("compare attribute", ("one hop", "one hop")): 0.5,
    Family("compare number", ("plain", "plain")): 2.9,
    Family("compare number", ("plain", "one hop")): 0.8,
    Family("compare number", ("one hop", "one hop")): 0.3,
}
FUNCTIONS = {
    "count": ("count",),
    "exist": ("exist",),
    "query": tuple(f"query_{attribute}" for attribute in ATTRIBUTES),
    "compare attribute": tuple(f"equal_{attribute}" for attribute in ATTRIBUTES),
    "compare number": ("equal_integer", "less_than", "greater_than"),
}

# The weight of one choice of attributes, by how many it has.
_NAMING_WEIGHTS = (1.5, 1.0, 1.4, 0.9, 0.3)  # to single a thing out
_PLAIN_SET_WEIGHTS = (0.1, 1.0, 1.1, 1.1, 1.2)
_LINKED_SET_WEIGHTS = (14.0, 1.6, 0.9, 0.7, 0.3)
_BRANCH_WEIGHTS = (0.0, 1.4, 1.5, 1.0, 0.6)  # for one side of an "or"
_NARROWED_UNION_SHARE = 0.7
_HOP_IN_PART_SHARE = 0.1  # of the parts of an "and" or an "or"
_INVENTED_VALUE_SHARE = 0.2  # of the values in a set's description, which otherwise come from a member


class _DeadEndError(Exception):
    """The choices so far leave no way to go on in this scene."""


class Composer:
    def __init__(self, table: SceneTable, row: int, rng: random.Random) -> None:
        self._rng = rng
        self._everything = int(table.everything[row])
        self._things = range(self._everything.bit_count())
        self._having = {value: int(masks[row]) for value, masks in table.having.items()}
        self._linked = {name: masks[row].tolist() for name, masks in table.linked.items()}
        self._values = {name: [ANSWERS[i] for i in ids[row].tolist()] for name, ids in table.values.items()}
        # For each thing and choice of attributes, the things that look the same in those.
        self._alike: list[dict[tuple[str, ...], int]] = [{(): self._everything} for _ in self._things]
        for thing, alike in enumerate(self._alike):
            for names in _choices(())[1:]:
                alike[names] = alike[names[:-1]] & self._having[self._values[names[-1]][thing]]

    def compose(self, function: str, forms: Sequence[str]) -> tuple[Meaning, str] | None:
        """One try at a question and its answer."""
        forms = self._rng.sample(forms, len(forms))
        attribute = function.rpartition("_")[2]
        try:
            if attribute in ATTRIBUTES:
                things = self._rng.sample(self._things, len(forms))
                subjects = [self._single_out(t, f, (attribute,)) for t, f in zip(things, forms, strict=True)]
                values = [self._values[attribute][thing] for thing in things]
                answer = values[0] if len(values) == 1 else _yes_or_no(values[0] == values[1])
            else:
                sets = [self._some(form) for form in forms]
                subjects = [description for description, _ in sets]
                answer = _from_counts(function, *(members.bit_count() for _, members in sets))
        except _DeadEndError:
            return None
        if subjects[1:] == subjects[:1] or (function == "exist" and subjects[0] == Description({})):
            return None
        return Meaning(function, tuple(subjects)), answer

    def _single_out(self, thing: int, form: str, unsaid: tuple[str, ...] = ()) -> Description:
        """A description that fits `thing` alone, and names none of the `unsaid` attributes."""
        ties = self._ties(form, unsaid, thing)
        reaches = [self._linked[name][anchor] for name, anchor in ties]
        within = self._within(reaches)
        # Without any one of its relations, the description must fit another thing too.
        wider = reaches if form == "and" else [self._everything] if ties and form != "same" else []
        alike, only = self._alike[thing], 1 << thing
        choices = [
            names
            for names in _choices((*unsaid, ties[0][0]) if form == "same" else unsaid)
            if alike[names] & within == only
        ]
        for others in wider:
            choices = [names for names in choices if alike[names] & others != only]
        names = self._choose(choices, _NAMING_WEIGHTS)
        return Description({name: self._values[name][thing] for name in names}, self._links(form, ties))

    def _some(
        self, form: str, unsaid: tuple[str, ...] = (), weights: Sequence[float] = ()
    ) -> tuple[Description, int]:
        """A description of any number of things, and the things that it fits."""
        if form == "or":
            return self._union()
        ties = self._ties(form, ())
        members = self._within([self._linked[name][anchor] for name, anchor in ties])
        model = self._rng.choice([thing for thing in self._things if members >> thing & 1] or self._things)
        choices = _choices((ties[0][0],) if form == "same" else unsaid)
        values = {}
        for name in self._choose(choices, weights or (_LINKED_SET_WEIGHTS if ties else _PLAIN_SET_WEIGHTS)):
            invented = self._rng.random() < _INVENTED_VALUE_SHARE
            values[name] = self._rng.choice(ATTRIBUTES[name]) if invented else self._values[name][model]
            members &= self._having[values[name]]
        return Description(values, self._links(form, ties)), members

    def _union(self) -> tuple[Description, int]:
        names = (self._rng.choice(list(ATTRIBUTES)),) if self._rng.random() < _NARROWED_UNION_SHARE else ()
        (one, first), (other, second) = (self._some(self._part(), names, _BRANCH_WEIGHTS) for _ in range(2))
        for wide, narrow in ((one, other), (other, one)):
            if wide.values.items() <= narrow.values.items() and wide.links in ((), narrow.links):
                raise _DeadEndError
        values = {name: self._rng.choice(ATTRIBUTES[name]) for name in names}
        members = self._within([first | second, *(self._having[value] for value in values.values())])
        return Description(values, either=(one, other)), members

    def _ties(self, form: str, unsaid: tuple[str, ...], thing: int | None = None) -> list[tuple[str, int]]:
        """The name and the anchor of each link of `form`. They lead to `thing`, if it is given."""
        if form == "plain":
            return []
        names = [name for name in ATTRIBUTES if name not in unsaid] if form == "same" else RELATIONS
        options = [
            (name, anchor)
            for name in names
            for anchor in self._things
            if thing is None or self._linked[name][anchor] >> thing & 1
        ]
        count = 2 if form == "and" else 1
        ties = self._rng.sample(options, min(count, len(options)))
        if len({anchor for _, anchor in ties}) < count:
            raise _DeadEndError
        return ties

    def _links(self, form: str, ties: Sequence[tuple[str, int]]) -> tuple[Link, ...]:
        # A hop from the first anchor of an "and" would leave it unclear what is joined.
        forms = ["plain", self._part()] if form == "and" else [_ANCHOR_FORMS[form] for _ in ties]
        return tuple(
            Link(name, self._single_out(anchor, anchor_form, (name,) if form == "same" else ()))
            for (name, anchor), anchor_form in zip(ties, forms, strict=True)
        )

    def _part(self) -> str:
        return "one hop" if self._rng.random() < _HOP_IN_PART_SHARE else "plain"

    def _within(self, sets: Sequence[int]) -> int:
        members = self._everything
        for mask in sets:
            members &= mask
        return members

    def _choose(self, choices: Sequence[tuple[str, ...]], weights: Sequence[float]) -> tuple[str, ...]:
        if not choices:
            raise _DeadEndError
        return self._rng.choices(choices, [weights[len(names)] for names in choices])[0]


@cache
def _choices(unsaid: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Every choice of the other attributes, shortest first."""
    names = [name for name in ATTRIBUTES if name not in unsaid]
    return [choice for count in range(len(names) + 1) for choice in combinations(names, count)]


def _from_counts(function: str, count: int, other: int = 0) -> str:
    if function == "count":
        return str(count)
    truths = {"exist": count > 0, "equal_integer": count == other, "less_than": count < other}
    return _yes_or_no(truths.get(function, count > other))


def _yes_or_no(truth: bool) -> str:
    return "yes" if truth else "no"
