"""Draws a figure the way that FigureQA's own look."""

from collections.abc import Callable

import numpy as np

from lgcap_tf.synthetic.figures.axes import Axes, Box, Scale
from lgcap_tf.synthetic.figures.canvas import Canvas, lettering
from lgcap_tf.synthetic.figures.sampling import HEIGHT, Figure, Legend

_TITLE_ROOM, _RIGHT_MARGIN = 31, 5
_KEY, _KEY_GAP, _ITEM_GAP, _LEGEND_PADDING = 20, 5, 3, 10
_LINE_WIDTH, _DOT_RADIUS = 2, 5


def draw(figure: Figure) -> np.ndarray:
    """The figure as opaque RGBA pixels, [height, width, 4]."""
    canvas = Canvas(figure.width, HEIGHT)
    legend = figure.legend and _LegendBox(figure, figure.legend)
    side = figure.legend.side if figure.legend else None
    room = Box(
        legend.width if legend and side == "left" else 0,
        _TITLE_ROOM,
        figure.width - (legend.width if legend and side == "right" else _RIGHT_MARGIN),
        HEIGHT - (legend.height if legend and side == "below" else 0),
    )
    plot = _PLOTTERS[figure.kind](canvas, figure, room)
    canvas.paste(lettering("title", 10, "DejaVuSerif-Bold"), plot.left, 9, anchor=(0, 0))
    if legend:
        legend.draw(canvas, plot if side == "inside" else Box(0, 0, figure.width, HEIGHT))
    return canvas.pixels


def _bars(canvas: Canvas, figure: Figure, room: Box) -> Box:
    vertical = figure.kind == "vbar_categorical"
    names = Scale.of_names([colour.name for colour in figure.colours], turned=vertical)
    numbers = Scale.of_numbers(0, figure.values.max())
    axes = Axes(room, names, numbers) if vertical else Axes(room, numbers, names)
    axes.draw(canvas, figure.grid)
    for place, (colour, value) in enumerate(zip(figure.colours, figure.values, strict=True)):
        across, along = (place - 0.25, place + 0.25), (0, value)
        left, right = axes.x(across if vertical else along)
        bottom, top = axes.y(along if vertical else across)
        canvas.box(left, top, right, bottom, colour.hex)
    return axes.box


def _curves(canvas: Canvas, figure: Figure, room: Box) -> Box:
    axes = Axes(room, Scale.of_numbers(0, 100), Scale.of_numbers(figure.values.min(), figure.values.max()))
    axes.draw(canvas, figure.grid)
    x = axes.x(np.linspace(0, 100, figure.values.shape[1]))
    for series, y in enumerate(axes.y(figure.values)):
        _curve(canvas, figure, series, np.column_stack([x, y]))
    return axes.box


def _curve(canvas: Canvas, figure: Figure, series: int, points: np.ndarray) -> None:
    colour = figure.colours[series].hex
    if figure.kind == "line":
        canvas.stroke(points, colour, _LINE_WIDTH, figure.dashes[series % len(figure.dashes)])
    else:
        canvas.dots(points, _DOT_RADIUS, colour)


def _pie(canvas: Canvas, figure: Figure, room: Box) -> Box:
    box = room._replace(left=max(room.left, _RIGHT_MARGIN), bottom=min(room.bottom, HEIGHT - _RIGHT_MARGIN))
    centre = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    radius = (box.right - box.left) / 2 / figure.pie_zoom
    ends = np.cumsum(figure.values)
    for colour, start, end in zip(figure.colours, ends - figure.values, ends, strict=True):
        canvas.wedge(centre, radius, start, end, colour.hex)
    return box._replace(left=box.left + 4)


_PLOTTERS: dict[str, Callable[[Canvas, Figure, Box], Box]] = {
    "vbar_categorical": _bars,
    "hbar_categorical": _bars,
    "line": _curves,
    "dot_line": _curves,
    "pie": _pie,
}


class _LegendBox:
    def __init__(self, figure: Figure, style: Legend) -> None:
        self._figure, self._style = figure, style
        self._labels = [lettering(colour.name, style.font_points) for colour in figure.colours]
        widths = [_KEY + _KEY_GAP + label.shape[1] for label in self._labels]
        heights = [_KEY] * len(widths)
        starts = np.cumsum([0, *(size + _ITEM_GAP for size in (widths if style.horizontal else heights))])
        length = starts[-1] - _ITEM_GAP
        self._offsets = [(start, 0) if style.horizontal else (0, start) for start in starts[:-1]]
        self.width = 2 * _LEGEND_PADDING + (length if style.horizontal else max(widths))
        self.height = 2 * _LEGEND_PADDING + (_KEY if style.horizontal else length)

    def draw(self, canvas: Canvas, within: Box) -> None:
        across, down = self._style.anchor
        left = int(within.left + across * (within.right - within.left - self.width))
        top = int(within.top + down * (within.bottom - within.top - self.height))
        if self._style.boxed:
            frame = left, top, left + self.width, top + self.height
            canvas.box(*frame, "#ffffff")
            canvas.outline(*frame, "#000000" if self._figure.kind == "line" else "#7f7f7f")
        for series, ((x, y), label) in enumerate(zip(self._offsets, self._labels, strict=True)):
            x, y = x + left + _LEGEND_PADDING, y + top + _LEGEND_PADDING
            self._key(canvas, series, x, y)
            canvas.paste(label, x + _KEY + _KEY_GAP, y + _KEY / 2, anchor=(0, 0.5))

    def _key(self, canvas: Canvas, series: int, x: float, y: float) -> None:
        if self._figure.kind == "pie":
            canvas.box(x + 2, y + 2, x + _KEY - 1, y + _KEY - 1, self._figure.colours[series].hex)
        else:
            along = (0, _KEY) if self._figure.kind == "line" else (_KEY / 2,)
            _curve(canvas, self._figure, series, np.array([(x + step, y + _KEY / 2 + 0.5) for step in along]))
