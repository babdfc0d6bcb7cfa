"""Choosing which questions each scene gets, so that the text gives the answer away as little as it can."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from lgcap_tf.synthetic.scenes.composing import FAMILIES, FUNCTIONS, Composer, Family
from lgcap_tf.synthetic.scenes.grammar import marked_up, plain_text
from lgcap_tf.synthetic.scenes.meaning import Meaning
from lgcap_tf.synthetic.scenes.programs import ANSWERS, ATTRIBUTES, SceneTable, degenerate, execute

_COUNT_SHARES = {"0": 0.36, "1": 0.36, "2": 0.2, "3": 0.1}  # the most that each may have; 0.05 for the rest
_TRIES_IN_A_SCENE = 40
_TRIES_AT_SHARING = 20
_BLOCK = 12_000  # scenes that one program is run on
_MODEL_SCENES = 2_000  # that shared questions are composed from
_OVERLOAD = 1.1  # a scene takes no more shared questions once it has this many times its due


class Kind(NamedTuple):
    family: Family
    function: str


_SHARES = {
    Kind(family, function): share / len(FUNCTIONS[family.task])
    for family, share in FAMILIES.items()
    for function in FUNCTIONS[family.task]
}
_KINDS = list(_SHARES)
_STRIDES = 1 / np.array(list(_SHARES.values()))


class Asked(NamedTuple):
    meaning: Meaning
    text: str
    scenes: np.ndarray  # rows of the table
    answers: np.ndarray  # for each of them, an index of ANSWERS


class Questioner:
    """Keeps the families at their shares, and each family's answers balanced, over all that it asks."""

    def __init__(self, table: SceneTable, seed: int) -> None:
        self._table = table
        self._rng = random.Random(seed)
        # The kind with the least progress is the furthest behind its share.
        self._progress = _STRIDES * [self._rng.random() for _ in _KINDS]
        self._given: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._loads = np.zeros(table.size, np.int32)
        self._model = cache(self._composer)

    def ask_each(self, per_scene: int) -> Iterator[Asked]:
        """Questions made for one scene each, in the order of the scenes."""
        for row in range(self._table.size):
            composer = self._composer(row)
            for _ in range(per_scene):
                yield self._ask_one(row, composer)

    def ask_shared(self, per_scene: int, scenes_per_question: int) -> Iterator[Asked]:
        """Questions that are each asked of several scenes, with different answers."""
        if scenes_per_question == 1:
            yield from self.ask_each(per_scene)
            return
        left, owed = per_scene * self._table.size, 0
        while left > 0:
            # Questions that fit many scenes make up for those that fit few.
            owed = min(owed + scenes_per_question, 2 * scenes_per_question)
            asked = self._ask_many(owed, _OVERLOAD * per_scene)
            if asked is None:
                row = int(self._loads.argmin())
                asked = self._ask_one(row, self._composer(row))
            owed = max(owed - len(asked.scenes), 0)
            left -= len(asked.scenes)
            yield asked
        for row in np.flatnonzero(self._loads == 0).tolist():
            yield self._ask_one(row, self._composer(row))

    def _ask_one(self, row: int, composer: Composer) -> Asked:
        """Of the kind furthest behind that this scene can give with an answer that is not too common."""
        for balanced in (True, False):
            for index in self._progress.argsort().tolist():
                (_, forms), function = _KINDS[index]
                given = self._given[index]
                for _ in range(_TRIES_IN_A_SCENE):
                    if composed := composer.compose(function, forms):
                        meaning, answer = composed
                        if not balanced or given[answer] <= _fair_share(meaning, answer) * given.total() + 1:
                            given[answer] += 1
                            answers = np.array([ANSWERS.index(answer)], np.uint8)
                            return self._record(index, meaning, np.array([row]), answers)
        raise AssertionError("any scene can be asked for a count")

    def _ask_many(self, wanted: int, full_load: float) -> Asked | None:
        """None if there are too few scenes to find two answers to a question of the kind that is due."""
        index = int(self._progress.argmin())
        (_, forms), function = _KINDS[index]
        for _ in range(_TRIES_AT_SHARING):
            composer = self._model(self._rng.randrange(min(self._table.size, _MODEL_SCENES)))
            tries = (composer.compose(function, forms) for _ in range(_TRIES_IN_A_SCENE))
            if not (composed := next(filter(None, tries), None)):
                continue
            program = composed[0].program()
            start = self._rng.randrange(0, self._table.size, _BLOCK)
            start = max(min(start, self._table.size - _BLOCK), 0)
            outcome = execute(program, self._table, slice(start, start + _BLOCK))
            loads = self._loads[outcome.scenes]
            (usable,) = ((loads < full_load) & ~degenerate(program, self._table, outcome)).nonzero()
            chosen = usable[_evenly(outcome.results[-1][usable], loads[usable], wanted)]
            if len(chosen):
                return self._record(index, composed[0], outcome.scenes[chosen], outcome.results[-1][chosen])
        return None

    def _record(self, index: int, meaning: Meaning, scenes: np.ndarray, answers: np.ndarray) -> Asked:
        self._progress[index] += len(scenes) * _STRIDES[index]
        self._loads[scenes] += 1
        return Asked(meaning, plain_text(marked_up(meaning, self._rng)), scenes, answers)

    def _composer(self, row: int) -> Composer:
        return Composer(self._table, row, self._rng)


def _fair_share(meaning: Meaning, answer: str) -> float:
    if meaning.function == "count":
        return _COUNT_SHARES.get(answer, 0.05)
    return 1 / len(ATTRIBUTES[meaning.attribute]) if meaning.function.startswith("query") else 0.5


def _evenly(answers: np.ndarray, loads: np.ndarray, wanted: int) -> np.ndarray:
    """About `wanted` places, the least loaded of each answer. The two commonest answers get as many."""
    counts = np.bincount(answers)
    present = counts.nonzero()[0].tolist()
    sizes = sorted(counts[present].tolist())
    if len(sizes) < 2:
        return np.zeros(0, int)
    level = 1
    while level < sizes[-2] and sum(min(size, level + 1) for size in sizes) <= wanted:
        level += 1
    chosen = []
    for answer in present:
        (places,) = (answers == answer).nonzero()
        chosen.append(places[loads[places].argpartition(level)[:level]] if len(places) > level else places)
    return np.concatenate(chosen)
