"""What the benchmarks share to take times and to show them."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping

type Work = Callable[[], object]
type Row = tuple[str, ...]

TARGET_COLUMNS = ("work", "ours", "against", "ratio", "target")


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns[Name](works: Mapping[Name, Work], turns: int) -> dict[Name, float]:
    """Each one's median time once it is warm. They take turns, so that a busy moment slows them alike."""
    _, *rounds = ([seconds(work) for work in works.values()] for _ in range(1 + turns))
    return dict(zip(works, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def warm_seconds(work: Work, turns: int) -> float:
    return in_turns({"": work}, turns)[""]


def duration(taken: float) -> str:
    return f"{1000 * taken:.1f} ms" if taken < 1 else f"{taken:.2f} s"


def rate(count: int, taken: float) -> str:
    return f"{count / taken:,.{1 if count < 100 * taken else 0}f}/s"


def print_table(title: str, columns: Row, rows: Iterable[Row]) -> None:
    """In Markdown. It waits for the last row, so that no progress bar cuts through it."""
    lines = [f"| {' | '.join(row)} |" for row in (columns, ("---",) * len(columns), *rows)]
    print(f"\n### {title}\n", *lines, sep="\n", flush=True)
