"""A study's results as Markdown and CSV."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lgcap_tf.ablation.plan import Trial, as_text
from lgcap_tf.ablation.results import Results, Row
from lgcap_tf.files import replacing
from lgcap_tf.train.predictions import inert

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is plain


def markdown(results: Results) -> str:
    keys, splits, seeds = _searched_keys(results), results.splits, len(results.plan.seeds)
    lines = [["trial" if keys else "variant", *keys, *(score.split for score in splits), "runs"]]
    lines.append(["---"] * len(lines[0]))
    for row in results.rows:
        runs = f"{len(row.finished)} of {seeds} ({row.gaps})" if row.gaps else str(seeds)
        cells = [_mean_and_deviation(row, split) for split in range(len(splits))]
        lines.append([row.name, *_settings(row, keys), *cells, runs])
    if splits:
        baselines = [f"{100 * score.majority_accuracy:.2f}" for score in splits]
        lines.append(["majority answer", *[""] * len(keys), *baselines, ""])
    table = "\n".join(f"| {' | '.join(map(_escaped, line))} |" for line in lines)
    notes = ["Accuracy in %: the mean ± the sample standard deviation over the seeds that finished."]
    if splits:
        counts = " and ".join(f"{score.count:,} of {score.split}" for score in splits)
        notes.append(f"Checkpoints are chosen on {splits[0].split}. Examples scored: {counts}.")
    if diverged := [Trial(row.name, seed).name for row in results.rows for seed in row.diverged]:
        notes.append(f"Diverged, and so in no mean: {', '.join(diverged)}.")
    return "\n".join([_escaped(results.title), "", table, "", *map(_escaped, notes), ""])


def write_summary(results: Results, path: Path) -> None:
    """A line for each candidate and split."""
    keys = _searched_keys(results)
    columns = ["split", "generated", "mean", "standard_deviation", "majority_accuracy", "count"]
    lines: list[list[Any]] = [["name", *keys, "finished", "diverged", "unfinished", *columns]]
    for row in results.rows:
        start = [row.name, *_settings(row, keys), len(row.finished), len(row.diverged), len(row.unfinished)]
        figures = [
            [
                score.split,
                score.generated,
                row.mean(split),
                row.deviation(split),
                score.majority_accuracy,
                score.count,
            ]
            for split, score in enumerate(results.splits)
        ]
        lines += [start + rest for rest in figures or [[]]]
    _write_csv(lines, path)


def write_runs(results: Results, path: Path) -> None:
    """A line for each run and split."""
    lines: list[list[Any]] = [
        ["name", "seed", "status", "split", "generated", "accuracy", "best_step", "seconds"]
    ]
    for row in results.rows:
        for seed, run in row.finished.items():
            for score in run.scores[: len(results.splits)]:
                figures = [score.split, score.generated, score.accuracy, run.best_step, run.seconds]
                lines.append([row.name, seed, "finished", *figures])
        lines += [[row.name, seed, "diverged"] for seed in row.diverged]
        lines += [[row.name, seed, "unfinished"] for seed in row.unfinished]
    _write_csv(lines, path)


def _searched_keys(results: Results) -> list[str]:
    return list(results.rows[0].changes) if results.plan.is_search else []


def _settings(row: Row, keys: Sequence[str]) -> list[str]:
    values = (row.changes[key] for key in keys)
    return [value if isinstance(value, str) else as_text(value) for value in values]


def _mean_and_deviation(row: Row, split: int) -> str:
    figures = (row.mean(split), row.deviation(split))
    return " ± ".join(f"{100 * figure:.2f}" for figure in figures if figure is not None)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.splitlines()))


def _write_csv(lines: list[list[Any]], path: Path) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        for line in lines:
            cells = [inert([cell])[0] if isinstance(cell, str) else cell for cell in line]
            csv.writer(file).writerow(cells + [None] * (len(lines[0]) - len(cells)))
