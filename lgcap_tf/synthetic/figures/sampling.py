"""What a figure shows and how it is styled, drawn from FigureQA's documented distributions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lgcap_tf.synthetic.figures.colours import COLOURS, Colour

HEIGHT = 400
KINDS = ("vbar_categorical", "hbar_categorical", "line", "pie", "dot_line")
CURVE_KINDS = ("line", "dot_line")
DASHES = ((), (6, 6), (2, 4), (2, 4, 6, 4), (6, 4, 2, 4))

_HALVES = {half: [colour for colour in COLOURS if colour.half == half] for half in (1, 2)}
_FIRST_HALF_IN_SCHEME_1 = ("hbar_categorical", "dot_line")


@dataclass(frozen=True)
class Legend:
    side: Literal["inside", "left", "right", "below"]
    anchor: tuple[float, float]  # 0, 0.5 or 1 of the free room, from the left and from the top
    horizontal: bool
    boxed: bool
    font_points: int


@dataclass(frozen=True)
class Figure:
    kind: str
    colours: list[Colour]
    values: np.ndarray  # [series] for bars and pies (angles), [series, point] for curves
    width: int
    grid: bool
    legend: Legend | None = None
    dashes: tuple[tuple[int, ...], ...] = ()  # for lines, used in turn
    pie_zoom: float = 1.0  # half the width of a pie's frame, in radii


def sample_figure(rng: np.random.Generator, kind: str, scheme: int) -> Figure:
    """One figure of `kind`, in the colours that colour scheme 1 or 2 gives to that kind."""
    palette = _HALVES[1 if (kind in _FIRST_HALF_IN_SCHEME_1) == (scheme == 1) else 2]
    values = _curves(rng) if kind in CURVE_KINDS else _slices(rng) if kind == "pie" else _bars(rng)
    colours = [palette[index] for index in rng.permutation(len(palette))[: len(values)]]
    aspect = rng.uniform(1, 2)
    width, grid = int(aspect * HEIGHT), rng.random() < 0.5
    side_legend_width = int(1.33 * HEIGHT)

    if kind == "pie":
        legend = _legend(rng, values, sides=("left", "right"))
        if legend.side == "below":
            return Figure(kind, colours, values, HEIGHT, False, legend, pie_zoom=aspect + len(values) / 4)
        return Figure(kind, colours, values, min(width, side_legend_width), False, legend, pie_zoom=aspect)
    if kind in CURVE_KINDS:
        legend = _legend(rng, values, sides=("inside", "right"))
        if legend.side == "right" and width < side_legend_width:
            width = int(rng.integers(side_legend_width, 2 * HEIGHT))
        mixed = rng.random() < 0.5
        dashes = tuple(DASHES[index] for index in rng.permutation(len(DASHES))) if mixed else DASHES[:1]
        return Figure(kind, colours, values, width, grid, legend, dashes)
    return Figure(kind, colours, values, width, grid)


def _bars(rng: np.random.Generator) -> np.ndarray:
    count, shape = int(rng.integers(2, 11)), rng.integers(7)
    if shape < 4:
        return rng.uniform(0, 99, count)
    if shape < 6:
        ramp = np.linspace(0, 99, count) * rng.random()
        return ramp if shape == 4 else 99 - ramp
    cluster = rng.normal(rng.uniform(0, 99), 99 / 6, 100)
    return cluster[(cluster >= 0) & (cluster <= 99)][:count]


def _slices(rng: np.random.Generator) -> np.ndarray:
    sizes = rng.random(rng.integers(2, 8)) + 0.05
    return 2 * np.pi * sizes / sizes.sum()


def _curves(rng: np.random.Generator) -> np.ndarray:
    low = int(rng.integers(0, 100))
    high = int(rng.integers(low + 1, 101))
    x = np.linspace(0, 1, rng.integers(5, 21))
    return np.clip([_curve(rng, x, low, high) for _ in range(rng.integers(2, 8))], low, high)


def _curve(rng: np.random.Generator, x: np.ndarray, low: int, high: int) -> np.ndarray:
    span, shape = high - low, rng.integers(3)
    if shape == 0:
        peak_x, peak_y, bend = rng.random(3)
        # The official generator halves the span in integers, and a span of 1 turns its parabolas upwards.
        direction = -1 if span > 1 else 1
        return low + peak_y * (span // 2) + direction * bend * (low + span // 2) / 2 * (x - peak_x / 2) ** 2
    rise = span * rng.random() * x
    line = low + rise if rng.random() < 0.5 else high - rise
    return line if shape == 1 else line + span * rng.uniform(-0.05, 0.05, len(x))


def _legend(
    rng: np.random.Generator, values: np.ndarray, sides: tuple[Literal["inside", "left", "right"], ...]
) -> Legend:
    side = sides[rng.integers(2)]
    horizontal = len(values) <= 3 and rng.random() < 0.5
    boxed, font_points, along = rng.random() < 0.5, int(rng.integers(8, 12)), int(rng.integers(3)) / 2
    if side == "inside":
        return Legend(side, _emptiest_ninth(rng, values), horizontal, boxed, font_points)
    if horizontal:
        return Legend("below", (along, 1), horizontal, boxed, font_points)
    return Legend(side, (float(side == "right"), along), horizontal, boxed, font_points)


def _emptiest_ninth(rng: np.random.Generator, curves: np.ndarray) -> tuple[float, float]:
    column = np.linspace(0, 2.999, curves.shape[1]).astype(int)
    row = (2.999 * (curves.max() - curves) / (np.ptp(curves) or 1)).astype(int)
    points = np.bincount((3 * row + column).ravel(), minlength=9)
    ninth = int(np.argmin(points + rng.random(9)))
    return ninth % 3 / 2, ninth // 3 / 2
