"""What readers and generators give: images, each with its questions or its class."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

UNKNOWN = ""  # for an answer or a type that the data does not give
NO_TYPE = -1


class Question(NamedTuple):
    number: int  # its place in the split's own order, from 0
    text: str
    type_id: int  # indexes its split's `question_types`, or is NO_TYPE
    answer: str = UNKNOWN


type Picture = Path | Callable[[], np.ndarray]  # a file, or a function that draws opaque RGBA pixels


class Example(NamedTuple):
    number: int  # the data set's own number for the image
    image: Picture
    questions: Sequence[Question]
    kind: str = UNKNOWN
    name: str = ""  # what the user knows the image by, where that is not its number
    group: int | None = None  # a 32-bit hash that views of one object share; by default, the content's


def classified(number: int, image: Picture, label: str, name: str, group: int | None = None) -> Example:
    """An image for a classifier. It has one question, without words, and its class is the answer."""
    return Example(number, image, [Question(number, "", 0, label)], name=name, group=group)


class Examples(NamedTuple):
    size: int
    items: Iterable[Example]


@dataclass(frozen=True)
class Split:
    name: str
    origin: str  # tells this data from any other: its file or folder, or the generator's settings
    generated: bool
    revision: Callable[[], str]  # a digest that changes whenever the data does
    read: Callable[[], Examples]
    classes: Sequence[str] = ()  # sorted, in data for a classifier
    synsets: Mapping[str, str] = field(default_factory=dict)  # by class, where the data gives WordNet ids
    question_types: Sequence[str] = ()

    @property
    def title(self) -> str:
        return f"generated {self.name}" if self.generated else self.name
