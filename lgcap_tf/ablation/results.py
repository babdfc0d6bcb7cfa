"""A study's scores, gathered from its run folders."""

import statistics
from dataclasses import dataclass

from lgcap_tf.ablation.plan import Changes, Plan, Trial
from lgcap_tf.ablation.study import Finished, Score, StudyFolder


@dataclass(frozen=True)
class Row:
    """One candidate. `split` counts from the validation split, which is 0."""

    name: str
    changes: Changes
    finished: dict[int, Finished]  # by seed
    diverged: list[int]
    unfinished: list[int]

    @property
    def is_whole(self) -> bool:
        return not self.diverged and not self.unfinished

    @property
    def gaps(self) -> str:
        """What the mean leaves out."""
        kinds = (("diverged", self.diverged), ("not finished", self.unfinished))
        return ", ".join(f"{len(seeds)} {kind}" for kind, seeds in kinds if seeds)

    def accuracies(self, split: int) -> list[float]:
        return [run.scores[split].accuracy for run in self.finished.values()]

    def mean(self, split: int) -> float | None:
        return statistics.fmean(self.accuracies(split)) if self.finished else None

    def deviation(self, split: int) -> float | None:
        """The sample standard deviation over seeds."""
        return statistics.stdev(self.accuracies(split)) if len(self.finished) > 1 else None


@dataclass(frozen=True)
class Results:
    title: str
    plan: Plan
    rows: list[Row]

    @property
    def splits(self) -> list[Score]:
        """The splits to show, as some run scored them. A search shows only the one that it may choose on."""
        scores = next((run.scores for row in self.rows for run in row.finished.values()), [])
        return scores[:1] if self.plan.is_search else scores

    @property
    def best(self) -> Row | None:
        """By mean validation accuracy, among those with every seed. The earliest wins a tie."""
        return max((row for row in self.rows if row.is_whole), key=lambda row: row.mean(0) or 0, default=None)


def gather(study: StudyFolder, plan: Plan, title: str) -> Results:
    rows = []
    for name, changes in plan.candidates.items():
        row = Row(name, changes, {}, [], [])
        for seed in plan.seeds:
            if run := study.finished(trial := Trial(name, seed)):
                row.finished[seed] = run
            else:
                (row.diverged if study.divergence(trial).exists() else row.unfinished).append(seed)
        rows.append(row)
    return Results(title, plan, rows)
