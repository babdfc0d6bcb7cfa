"""A study's accuracies: each seed's, with their mean and spread."""

from pathlib import Path

from matplotlib.figure import Figure

from lgcap_tf.ablation.results import Results
from lgcap_tf.files import replacing
from lgcap_tf.plots.labels import shorten

_ROW_INCHES, _MOST_INCHES = 0.4, 100


def plot_study(results: Results, path: Path) -> None:
    rows, splits = results.rows, results.splits
    height = min(2 + _ROW_INCHES * len(rows), _MOST_INCHES)
    figure = Figure(figsize=(5 + 3 * len(splits), height), layout="constrained")
    panels = figure.subplots(1, max(len(splits), 1), sharey=True, squeeze=False)[0]
    for split, score in enumerate(splits):
        axes = panels[split]
        for place, row in enumerate(rows):
            if (mean := row.mean(split)) is None:
                continue
            deviation, each = row.deviation(split), [100 * accuracy for accuracy in row.accuracies(split)]
            axes.errorbar(100 * mean, place, xerr=deviation and 100 * deviation, fmt="oC0", capsize=4)
            axes.plot(each, [place + 0.2] * len(each), "|", color="0.3")
        # As a line, the baseline would squeeze the differences between variants out of sight.
        baseline = f"majority answer: {score.majority_accuracy:.1%}"
        axes.set_title(f"{shorten(score.split)} ({baseline})", fontsize="medium", parse_math=False)
        axes.grid(axis="x", alpha=0.3)
    labels = [f"{row.name} ({row.gaps})" if row.gaps else row.name for row in rows]
    panels[0].set_yticks(range(len(rows)), labels)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.suptitle(results.title, parse_math=False)
    figure.supxlabel("accuracy in %: mean ± sample standard deviation; a tick for each seed", size="medium")
    with replacing(path) as partial:
        figure.savefig(partial)
