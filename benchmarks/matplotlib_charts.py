"""Accuracy on generated numbers, drawn in FigureQA's colours but in Matplotlib's default style.

python benchmarks/matplotlib_charts.py MODEL
"""

import argparse
import io
from collections import defaultdict

import matplotlib.figure
import matplotlib.style
import numpy as np

import lgcap_tf
from lgcap_tf.synthetic.figures.dataset import GeneratedSplit
from lgcap_tf.synthetic.figures.sampling import CURVE_KINDS, Figure


def plot(figure: Figure) -> bytes:
    chart, file = matplotlib.figure.Figure(), io.BytesIO()
    axes = chart.subplots()
    names, colours = [colour.name for colour in figure.colours], [colour.hex for colour in figure.colours]
    if figure.kind in CURVE_KINDS:
        draw = axes.plot if figure.kind == "line" else axes.scatter
        for name, colour, y in zip(names, colours, figure.values, strict=True):
            draw(np.linspace(0, 100, len(y)), y, color=colour, label=name)
        axes.legend()
    elif figure.kind == "pie":
        axes.pie(figure.values, labels=names, colors=colours)
    else:
        (axes.bar if figure.kind == "vbar_categorical" else axes.barh)(names, figure.values, color=colours)
    chart.savefig(file, format="png")
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--count", type=int, default=200)
    args = parser.parse_args()
    model = lgcap_tf.load(args.model)
    matplotlib.style.use("default")  # not the user's own matplotlibrc

    results = defaultdict(list)
    for figure, facts in GeneratedSplit("no_annot_test1", args.count, seed=1).figures():
        answers = model.answer([plot(figure)], [fact.text for fact in facts])
        for answer, fact in zip(answers, facts, strict=True):
            results[figure.kind].append(((answer.text == "yes") == fact.answer, answer.grounded is False))

    results["all"] = [row for rows in results.values() for row in rows]
    print("figure | questions | accuracy | not grounded")
    for kind, rows in results.items():
        print(kind, f"{len(rows):,}", *(f"{share:.1%}" for share in np.mean(rows, axis=0)), sep=" | ")


if __name__ == "__main__":
    main()
