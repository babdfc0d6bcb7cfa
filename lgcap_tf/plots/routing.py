"""The paper's Figure 4: the image, the parse tree, and the capsules that each word was routed through."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle
from PIL import Image

if TYPE_CHECKING:
    from lgcap_tf.tasks.explanation import Explanation

# All lengths are in inches.
_IMAGE_WIDTH, _LAYER_HEIGHT, _TREE_HEIGHT, _CAPSULE = 4.2, 1.45, 1.7, (1.2, 0.8)
_NO_GROUP, _EMPTY = "0.45", "0.8"
_HOLDS_A_WORD = 0.5
_KEY = (
    "Words and capsules of one colour should merge in the next layer.\n"
    "Grey words are in no group, and hollow ones are pruned.\n"
    "Lines are routing weights. Each capsule shows where it looks."
)


def plot_routing(explanation: Explanation) -> Figure:
    layers, words = explanation.layers, explanation.words
    width = max(0.85 * len(words), (_CAPSULE[0] + 0.2) * len(layers[0].field), 6)
    height = max(_TREE_HEIGHT + _LAYER_HEIGHT * len(layers) + 0.6, 5)
    figure = Figure(figsize=(_IMAGE_WIDTH + width + 0.9, height))
    split = _IMAGE_WIDTH / figure.get_figwidth()
    _draw_question(figure.add_axes((0.02, 0.25, split - 0.03, 0.55)), explanation)
    figure.text(0.02, 0.03, _KEY, fontsize=8, color="0.35")

    axes = figure.add_axes((split, 0, 1 - split, 1))
    below, mass = _row(len(words), width, 0), 1.0 - np.array(explanation.pruned)
    _draw_tree(axes, explanation, below)
    for level, layer in enumerate(layers):
        above = _row(len(layer.field), width, (level + 1) * _LAYER_HEIGHT)
        _draw_edges(axes, below + np.array([0, _CAPSULE[1] / 2 if level else 0]), above, layer.routing, mass)
        groups = layers[min(level + 1, len(layers) - 1)].groups
        for centre, field, gaze in zip(above, layer.field, layer.gaze, strict=True):
            _draw_capsule(axes, centre, _highlight(explanation.picture, gaze), _capsule_colour(field, groups))
        axes.text(width + 0.1, above[0, 1], f"layer {level + 1}", va="center", fontsize=9, color="0.35")
        below, mass = above, layer.field.sum(axis=1)
    axes.set(xlim=(0, width + 0.9), ylim=(-_TREE_HEIGHT, height - _TREE_HEIGHT))
    axes.set_axis_off()
    return figure


def _row(count: int, width: float, y: float) -> np.ndarray:
    return np.column_stack([(np.arange(count) + 0.5) * width / count, np.full(count, y)])


def _group_colour(group: int) -> str | tuple[float, ...]:
    palette = [
        colour for index, colour in enumerate(colormaps["tab10"](range(10))) if index != 7
    ]  # 7 is grey
    return _NO_GROUP if group < 0 else tuple(palette[group % len(palette)])


def _capsule_colour(field: np.ndarray, groups: np.ndarray) -> str | tuple[float, ...]:
    if field.sum() < _HOLDS_A_WORD:
        return _EMPTY
    return _group_colour(int(np.bincount(groups + 1, weights=field).argmax()) - 1)


def _highlight(picture: np.ndarray, gaze: np.ndarray) -> np.ndarray:
    """The picture, faded except where the capsule looks."""
    strength = np.asarray(
        Image.fromarray(gaze.astype(np.float32)).resize(picture.shape[1::-1], Image.Resampling.BILINEAR)
    )
    return 1 - (1 - picture / 255) * (0.12 + 0.88 * strength[..., None])


def _draw_question(axes: Axes, explanation: Explanation) -> None:
    answer = explanation.answer
    axes.imshow(explanation.picture, extent=(0, explanation.aspect, 0, 1))
    axes.set(xticks=[], yticks=[])
    axes.set_title(textwrap.fill(textwrap.shorten(explanation.question, 200), 40), parse_math=False)
    caption = f"{answer.text} ({answer.probability:.1%})" + ", not grounded" * (answer.grounded is False)
    axes.set_xlabel(caption, fontsize=14, weight="bold", parse_math=False)


def _draw_tree(axes: Axes, explanation: Explanation, places: np.ndarray) -> None:
    columns = (
        explanation.words,
        explanation.tags,
        explanation.heads,
        explanation.pruned,
        explanation.layers[0].groups,
    )
    for (x, y), word, tag, head, pruned, group in zip(places, *columns, strict=True):
        colour = _group_colour(group)
        axes.plot(
            x, y, "o", markersize=14, color=colour, markerfacecolor="white" if pruned else colour, zorder=3
        )
        axes.text(
            x, -0.32, word if len(word) <= 12 else f"{word[:11]}…", ha="center", fontsize=10, parse_math=False
        )
        axes.text(x, -0.5, tag, ha="center", fontsize=7, color="0.45")
        if head:
            start = places[head - 1, 0]
            sag = min(0.45, 1.9 / abs(x - start)) * np.sign(x - start)
            style: dict[str, Any] = {
                "arrowstyle": "-|>",
                "mutation_scale": 10,
                "color": "0.3",
                "linestyle": ":" if pruned else "-",
            }
            axes.add_patch(
                FancyArrowPatch((start, -0.58), (x, -0.58), connectionstyle=f"arc3,rad={sag}", **style)
            )


def _draw_edges(
    axes: Axes, below: np.ndarray, above: np.ndarray, routing: np.ndarray, mass: np.ndarray
) -> None:
    for (i, j), weight in np.ndenumerate(routing):
        if weight > 0.02:
            colour = "0.15" if mass[i] >= _HOLDS_A_WORD else _EMPTY
            xs, ys = (below[i, 0], above[j, 0]), (below[i, 1], above[j, 1] - _CAPSULE[1] / 2)
            axes.plot(
                xs, ys, color=colour, linewidth=0.3 + 2.2 * weight, alpha=0.2 + 0.8 * min(weight, 1), zorder=1
            )


def _draw_capsule(axes: Axes, centre: np.ndarray, view: np.ndarray, colour: str | tuple[float, ...]) -> None:
    (left, bottom), (right, top) = centre - np.array(_CAPSULE) / 2, centre + np.array(_CAPSULE) / 2
    axes.imshow(view.clip(0, 1), extent=(left, right, bottom, top), aspect="auto", zorder=2)
    line = 1 if colour == _EMPTY else 3
    axes.add_patch(
        Rectangle((left, bottom), *_CAPSULE, fill=False, edgecolor=colour, linewidth=line, zorder=3)
    )
