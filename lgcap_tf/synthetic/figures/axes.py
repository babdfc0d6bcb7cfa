"""The frame of a chart: scales, ticks, grid and labels, at the official figures' measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lgcap_tf.synthetic.figures.canvas import Canvas, lettering

GRID_GREY = "#e5e5e5"
_TICK_POINTS = 8
_LABEL_ROOM = 35  # ticks, gaps and the axis title: all of an axis but its tick labels
_PADDING = 0.05


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: np.ndarray
    labels: list[np.ndarray]
    minor_ticks: np.ndarray

    @classmethod
    def of_numbers(cls, low: float, high: float) -> Scale:
        margin = _PADDING * (high - low) or 1
        low, high = low - margin, high + margin
        steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / 6))
        step = steps[np.abs((high - low) / steps - 6).argmin()]
        ticks, minor = (np.arange(np.ceil(low / gap), high / gap) * gap for gap in (step, step / 5))
        return cls(low, high, ticks, [lettering(f"{tick + 0:g}", _TICK_POINTS) for tick in ticks], minor)

    @classmethod
    def of_names(cls, names: Sequence[str], turned: bool) -> Scale:
        labels = [np.rot90(lettering(name, _TICK_POINTS), -turned) for name in names]
        return cls(-0.5, len(names) - 0.5, np.arange(len(names)), labels, np.empty(0))

    def share(self, values: ArrayLike) -> np.ndarray:
        return (np.asarray(values) - self.low) / (self.high - self.low)


class Axes:
    """A plot area that fills `room`, less what its two axes need."""

    def __init__(self, room: Box, x: Scale, y: Scale) -> None:
        self._room, self._x, self._y = room, x, y
        left = room.left + _LABEL_ROOM + max(label.shape[1] for label in y.labels)
        bottom = room.bottom - _LABEL_ROOM - max(label.shape[0] for label in x.labels)
        self.box = Box(left, room.top, room.right, bottom)

    def x(self, values: ArrayLike) -> np.ndarray:
        return self.box.left + self._x.share(values) * (self.box.right - self.box.left)

    def y(self, values: ArrayLike) -> np.ndarray:
        return self.box.bottom - self._y.share(values) * (self.box.bottom - self.box.top)

    def draw(self, canvas: Canvas, grid: bool) -> None:
        left, top, right, bottom = self.box
        xs, ys = self.x(self._x.ticks).tolist(), self.y(self._y.ticks).tolist()
        canvas.outline(*self.box, GRID_GREY)
        if grid:
            canvas.rules([(x, top, x, bottom) for x in xs] + [(left, y, right, y) for y in ys], GRID_GREY)
        canvas.rules(
            [(left, top, left, bottom), (left, bottom, right, bottom)]
            + [(x, bottom - 2, x, bottom + 6) for x in xs]
            + [(left - 6, y, left + 2, y) for y in ys]
            + [(x, bottom, x, bottom + 4) for x in self.x(self._x.minor_ticks).tolist()]
            + [(left - 4, y, left, y) for y in self.y(self._y.minor_ticks).tolist()],
            "#000000",
        )
        for x, label in zip(xs, self._x.labels, strict=True):
            canvas.paste(label, x, bottom + 11, anchor=(0.5, 0))
        for y, label in zip(ys, self._y.labels, strict=True):
            canvas.paste(label, left - 10, y, anchor=(1, 0.5))
        x_title, y_title = lettering("xaxis_label", 10, "DejaVuSerif-Italic"), lettering("yaxis_label", 10)
        canvas.paste(x_title, (left + right) / 2, self._room.bottom - 2, anchor=(0.5, 1))
        canvas.paste(np.rot90(y_title), self._room.left + 6, (top + bottom) / 2, anchor=(0, 0.5))
