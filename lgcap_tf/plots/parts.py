"""Where part words look in an image, and how they are routed to the classes."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lgcap_tf.plots.labels import shorten

if TYPE_CHECKING:
    from lgcap_tf.tasks.parts_explanation import PartsExplanation

_ROWS, _COLUMNS, _CLASSES = 3, 4, 20


def plot_parts(explanation: PartsExplanation) -> Figure:
    """Shows the answer's own parts, in bold, and then the other words that are routed to it the most."""
    answer, words = explanation.answer, explanation.words
    own = [words.index(part) for part in explanation.parts]
    eager = np.argsort(-explanation.routing[:, explanation.labels.index(answer.text)]).tolist()
    shown = list(dict.fromkeys(own + eager))[: _ROWS * _COLUMNS - 1]

    figure = Figure(figsize=(13, 6), layout="constrained")
    figure.suptitle(f"{shorten(answer.text)} ({answer.probability:.1%})", size="x-large", parse_math=False)
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(6, 5))[0]
    image, *panels = np.ravel(left.subplots(_ROWS, _COLUMNS))
    image.imshow(explanation.picture)
    image.set_title(f"{len(shown)} of {len(words)} words")
    for axes in (image, *panels):
        axes.set_axis_off()
    for axes, word in zip(panels, shown, strict=False):
        attention = explanation.attention[word]
        axes.imshow(explanation.picture.mean(axis=-1), "gray", vmin=-255, vmax=255)
        axes.imshow(np.ones_like(attention), "autumn_r", vmin=0, alpha=0.8 * attention / attention.max())
        axes.set_title(shorten(words[word]), weight="bold" if word in own else "normal", parse_math=False)
    _draw_routing(right.subplots(), explanation, shown)
    return figure


def _draw_routing(axes: Axes, explanation: PartsExplanation, shown: list[int]) -> None:
    routing = explanation.routing[shown]
    weights = routing.sum(axis=0)
    weights[explanation.labels.index(explanation.answer.text)] = np.inf
    classes = np.sort(np.argsort(-weights)[:_CLASSES])
    cells = axes.imshow(routing[:, classes], "Blues", vmin=0)
    labels = [shorten(explanation.labels[label]) for label in classes]
    axes.set_xticks(range(len(classes)), labels, rotation=90, parse_math=False)
    axes.set_yticks(range(len(shown)), [shorten(explanation.words[w]) for w in shown], parse_math=False)
    axes.figure.colorbar(cells, ax=axes, location="top", shrink=0.6, label="share routed to each class")
