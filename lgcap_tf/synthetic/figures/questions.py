"""FigureQA's 15 questions, answered from the plotted numbers."""

import random
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lgcap_tf.synthetic.figures.colours import Colour
from lgcap_tf.synthetic.figures.sampling import CURVE_KINDS, Figure

TEMPLATES = (
    "Is {} the minimum?",
    "Is {} the maximum?",
    "Is {} less than {}?",
    "Is {} greater than {}?",
    "Is {} the low median?",
    "Is {} the high median?",
    "Does {} have the minimum area under the curve?",
    "Does {} have the maximum area under the curve?",
    "Is {} the smoothest?",
    "Is {} the roughest?",
    "Does {} have the lowest value?",
    "Does {} have the highest value?",
    "Is {} less than {}?",
    "Is {} greater than {}?",
    "Does {} intersect {}?",
)
MAX_LEAD = 3


class Fact(NamedTuple):
    question_id: int
    colours: tuple[Colour, ...]
    answer: bool

    @property
    def text(self) -> str:
        return TEMPLATES[self.question_id].format(*(colour.name for colour in self.colours))


def truth_tables(figure: Figure) -> dict[int, np.ndarray]:
    """By question id, the answer for each series [series] or ordered pair [series, series]."""
    values = figure.values
    if figure.kind not in CURVE_KINDS:
        ranked, less = np.sort(values), values[:, None] < values
        return {
            0: values == ranked[0],
            1: values == ranked[-1],
            2: less,
            3: less.T,
            4: values == ranked[(len(values) - 1) // 2],
            5: values == ranked[len(values) // 2],
        }
    # Rounded, so that straight lines tie for smoothest instead of differing by floating-point dust.
    roughness = np.abs(np.diff(values, 2)).sum(axis=1).round(9)
    area, lowest, highest = np.trapezoid(values), values.min(axis=1), values.max(axis=1)
    below = (values[:, None] < values).all(axis=-1)
    return {
        6: area == area.min(),
        7: area == area.max(),
        8: roughness == roughness.min(),
        9: roughness == roughness.max(),
        10: lowest == lowest.min(),
        11: highest == highest.max(),
        12: below,
        13: below.T,
        14: ~(below | below.T),
    }


class Questioner:
    """Asks about one figure after another, keeping each question's yes and no counts level."""

    def __init__(self, seed: int, rounds: int) -> None:
        """`rounds` is how many yes and how many no questions of each type a figure gets, at most."""
        self._random = random.Random(seed)
        self._rounds = rounds
        self._yes_lead: Counter[int] = Counter()

    def ask(self, figure: Figure) -> Iterator[Fact]:
        for question_id, table in truth_tables(figure).items():
            subjects: dict[bool, list[tuple[int, ...]]] = {True: [], False: []}
            for series, answer in np.ndenumerate(table):
                if len(set(series)) == len(series):
                    subjects[bool(answer)].append(series)
            for answer, count in self._quotas(question_id, len(subjects[True]), len(subjects[False])):
                for series in self._random.sample(subjects[answer], count):
                    yield Fact(question_id, tuple(figure.colours[index] for index in series), answer)

    def _quotas(self, question_id: int, yes: int, no: int) -> list[tuple[bool, int]]:
        if yes and no:
            pairs = min(yes, no, self._rounds)
            return [(True, pairs), (False, pairs)]
        # Some figures have only one answer to give, as when every curve crosses every other.
        lead = self._yes_lead[question_id] + (1 if yes else -1)
        if abs(lead) > MAX_LEAD:
            return []
        self._yes_lead[question_id] = lead
        return [(yes > 0, 1)]
