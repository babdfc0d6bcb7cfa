"""What every category is written with: dice to throw, and a place for its named parts."""

import colorsys
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lgcap_tf.meshes.mesh import Mesh
from lgcap_tf.synthetic.objects.solids import Solid, joined

_STRETCH = 0.15  # along each axis, either way
_NUDGE = 2e-4  # between parts, so that two flush faces of different colours do not speckle


class Assembly(NamedTuple):
    mesh: Mesh
    parts: np.ndarray  # [face]: an index into its category's part names


class Builder:
    def __init__(self, part_names: Sequence[str], seed: str) -> None:
        self._names = part_names
        self._random = random.Random(seed)
        self._pieces: list[tuple[int, Solid]] = []
        self._roll = self._pitch = 0.0

    def between(self, low: float, high: float) -> float:
        return self._random.uniform(low, high)

    def count(self, least: int, most: int) -> int:
        return self._random.randint(least, most)

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def pick[T](self, *options: T) -> T:
        return self._random.choice(options)

    def add(self, part: str, *solids: Solid, mirror: str = "") -> None:
        """Adds the solids, and their mirror images along each axis that `mirror` names."""
        pieces = list(solids)
        for axis in mirror:
            pieces += [piece.scaled(**{axis: -1}) for piece in pieces]
        self._pieces += [(self._names.index(part), piece) for piece in pieces]

    def pose(self, roll: float = 0, pitch: float = 0) -> None:
        """Has the finished object turned about x, then about z."""
        self._roll, self._pitch = roll, pitch

    def finish(self) -> Assembly:
        """The object, stretched, turned and painted, none of which depends on what it is."""
        owners, solids = zip(*self._pieces, strict=True)
        nudges = _NUDGE * np.repeat(owners, [len(solid.vertices) for solid in solids])
        parts = np.repeat(owners, [len(solid.faces) for solid in solids])
        whole = joined(solids)
        whole = Solid(whole.vertices + nudges[:, None], whole.faces)
        whole = whole.scaled(*(1 + self.between(-_STRETCH, _STRETCH) for _ in "xyz"))
        whole = whole.turned(x=self._roll, z=self._pitch).turned(y=self.between(0, 360))
        colours = np.array(self._part_colours(), np.float32)[parts]
        return Assembly(Mesh(whole.vertices.astype(np.float32), whole.faces, colours), parts)

    def _part_colours(self) -> list[tuple[float, float, float]]:
        main, *trims = (self._colour() for _ in range(4))
        trimmed_share = self.pick(0, 0.5, 0.7, 0.9, 1)
        return [self.pick(*trims) if self.chance(trimmed_share) else main for _ in self._names]

    def _colour(self) -> tuple[float, float, float]:
        hue, saturation, value = self.between(0, 1), self.between(-0.15, 0.85), self.between(0.25, 1)
        return colorsys.hsv_to_rgb(hue, max(saturation, 0), value)
