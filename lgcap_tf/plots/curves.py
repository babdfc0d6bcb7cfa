"""A run's losses and accuracies against the step."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lgcap_tf.files import replacing


def plot_curves(metrics: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    losses, accuracies = figure.subplots(1, 2)
    curves = (
        (losses, "answer_loss", "answers", ""),
        (losses, "grounding_loss", "grounding", ""),
        (losses, "presence_loss", "presence", ""),
        (losses, "margin_loss", "margin", ""),
        (losses, "reconstruction_loss", "reconstruction", ""),
        (accuracies, "accuracy", "training", ""),
        (accuracies, "validation_accuracy", "validation", "o"),
    )
    for axes, name, label, marker in curves:
        if points := [(entry["step"], entry[name]) for entry in metrics["history"] if name in entry]:
            axes.plot(*zip(*points, strict=True), label=label, marker=marker)
    for axes, name in ((losses, "training loss"), (accuracies, "accuracy")):
        axes.set(xlabel="step", ylabel=name)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.suptitle(
        f"Trained on {metrics['training_data']}, validated on {metrics['validation_data']}", parse_math=False
    )
    with replacing(path) as partial:
        figure.savefig(partial)
