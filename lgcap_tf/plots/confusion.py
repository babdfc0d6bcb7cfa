"""Which classes are taken for which."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lgcap_tf.files import replacing
from lgcap_tf.plots.labels import shorten

_MOST_CLASSES = 60


def plot_confusion(counts: np.ndarray, labels: Sequence[str], title: str, path: Path) -> None:
    """`counts` is [true class, predicted class]. Of very many classes, it shows the most confused."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    confusions = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-confusions)[:_MOST_CLASSES])
    if len(shown) < len(labels):
        title += f", the {len(shown)} most confused of {len(labels):,} classes"
    shares, names = shares[np.ix_(shown, shown)], [shorten(labels[label]) for label in shown]

    side = 4 + 0.25 * len(shown)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(np.sqrt(shares), "Blues", vmin=0, vmax=1)  # the root keeps rare mistakes visible
    for row, column in np.argwhere(shares > 0.005):
        colour = "white" if shares[row, column] > 0.3 else "black"
        axes.text(column, row, f"{100 * shares[row, column]:.0f}", ha="center", va="center", size=8, c=colour)
    axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted, in % of the true class", ylabel="true class")
    figure.suptitle(title, parse_math=False)
    with replacing(path) as partial:
        figure.savefig(partial)
