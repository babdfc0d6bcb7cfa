"""What readers and generators give: images, each with its questions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

UNKNOWN = ""  # for an answer or a type that the data does not give


class Question(NamedTuple):
    number: int  # its place in the split's own order, from 0
    text: str
    type_id: int
    answer: str = UNKNOWN


class Example(NamedTuple):
    number: int  # the data set's own number for the image
    image: Path | Callable[[], np.ndarray]  # a file, or a function that draws opaque RGBA pixels
    questions: Sequence[Question]
    kind: str = UNKNOWN


class Examples(NamedTuple):
    size: int
    items: Iterable[Example]


@dataclass(frozen=True)
class Split:
    name: str
    origin: str  # tells this data from any other: the file with its questions, or the generator's settings
    generated: bool
    revision: Callable[[], str]  # a digest that changes whenever the data does
    read: Callable[[], Examples]

    @property
    def title(self) -> str:
        return f"generated {self.name}" if self.generated else self.name
