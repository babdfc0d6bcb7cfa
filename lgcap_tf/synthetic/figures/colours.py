"""FigureQA's 100 named colours and its two halves (Kahou et al., Maluuba/FigureQA, MIT licence)."""

import csv
from importlib import resources
from typing import NamedTuple


class Colour(NamedTuple):
    id: int
    name: str
    hex: str
    half: int

    @property
    def rgb(self) -> tuple[int, ...]:
        return tuple(bytes.fromhex(self.hex[1:]))


_ROWS = csv.DictReader(resources.files(__package__).joinpath("colours.csv").read_text("utf-8").splitlines())
COLOURS = tuple(Colour(index, row["name"], row["hex"], int(row["half"])) for index, row in enumerate(_ROWS))
