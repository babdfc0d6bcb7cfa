"""Reads a user's own questions: a table with the columns `image`, `question`, `answer` and `split`."""

import re
from collections import defaultdict
from functools import cache, partial
from itertools import combinations
from pathlib import Path

from lgcap_tf.data.answers import answer_text
from lgcap_tf.data.image_paths import ImageFinder
from lgcap_tf.data.objects import content_digest, contents, listed, printable, say
from lgcap_tf.data.records import NO_TYPE, UNKNOWN, Example, Examples, Question, Split
from lgcap_tf.data.table_rows import CSV_SUFFIXES, JSON_SUFFIXES, Cell, read_rows
from lgcap_tf.errors import InputError
from lgcap_tf.files import digest, stamp

MAX_ANSWERS, MAX_ANSWER_LENGTH = 10_000, 200

_SPLIT_NAME = re.compile(
    r"(?i)((?P<train>train(ing)?)|(?P<val>val(id(ation|ate)?)?|dev(elopment)?)|(?P<test>test(ing)?))"
    r"([ _-]?(set|data|split))?"
)


def locate(path: Path) -> Path:
    """The table that `path` is, or the only one in that folder."""
    if path.is_file():
        return path
    if not path.is_dir():
        raise InputError(f"{path} is not a table's file or a folder")
    suffixes = CSV_SUFFIXES + JSON_SUFFIXES
    tables = [file for file in contents(path)[1] if file.suffix.lower() in suffixes]
    if not tables:
        raise InputError(f"found no table ({', '.join(suffixes)}) in {path}")
    if len(tables) > 1:
        raise InputError(f"{path} holds several tables: give one of {listed(t.name for t in tables)}")
    return tables[0]


def find_splits(path: Path) -> dict[str, Split]:
    """Whichever of `train`, `val` and `test` the table has, or one split with the file's name."""
    table = locate(path)
    table = table.parent.resolve() / table.name
    splits = _read(table)
    for name, examples in splits.items():
        _check_answers(
            table, name, [question for example in examples.values() for question in example.questions]
        )
    _report_leaks(splits)
    return {
        name: Split(
            name,
            f"{table} ({name}, numbered by row)" if len(splits) > 1 else f"{table} (numbered by row)",
            False,
            partial(_revision, [table, *examples]),
            partial(Examples, len(examples), list(examples.values())),
        )
        for name, examples in splits.items()
    }


def _read(table: Path) -> dict[str, dict[Path, Example]]:
    """Each split's examples, by their image. A question's number is its row's."""
    finder, rows = ImageFinder(table.parent), list(read_rows(table))
    if not rows:
        raise InputError(f"{table} holds no questions")
    divided = any(_text(cells.get("split")) for _, cells in rows)
    asked: dict[str, dict[Path, list[Question]]] = defaultdict(lambda: defaultdict(list))
    names: dict[Path, str] = {}
    for number, cells in rows:
        try:
            split = _split_name(_required(cells, "split")) if divided else printable(table.name)
            image = finder.find(written := _required(cells, "image"))
            text = " ".join(_required(cells, "question").split())
        except InputError as error:
            raise InputError(f"{table}: row {number}: {error}") from None
        names.setdefault(image, written)
        asked[split][image].append(Question(number, text, NO_TYPE, answer_text(cells.get("answer"))))
    return {
        split: {
            image: Example(number, image, questions, name=names[image])
            for number, (image, questions) in enumerate(by_image.items())
        }
        for split, by_image in asked.items()
    }


def _text(cell: Cell) -> str:
    return "" if cell is None else str(cell).strip()


def _required(cells: dict[str, Cell], column: str) -> str:
    if not (text := _text(cells.get(column))):
        raise InputError(f"the {column} is missing")
    return text


def _split_name(written: str) -> str:
    if not (match := _SPLIT_NAME.fullmatch(written)):
        raise InputError(f"the split must be train, val or test, not {written!r}")
    return next(name for name, found in match.groupdict().items() if found)


def _check_answers(table: Path, split: str, questions: list[Question]) -> None:
    unanswered = [question.number for question in questions if question.answer == UNKNOWN]
    if 0 < len(unanswered) < len(questions):
        raise InputError(
            f"{table}: row {min(unanswered)}: the answer is missing, although others in {split} have one"
        )
    if long := [question.number for question in questions if len(question.answer) > MAX_ANSWER_LENGTH]:
        raise InputError(f"{table}: row {min(long)}: the answer has over {MAX_ANSWER_LENGTH} characters")
    if (count := len({question.answer for question in questions})) > MAX_ANSWERS:
        raise InputError(f"{table}: {split} has {count:,} different answers; the limit is {MAX_ANSWERS:,}")


def _report_leaks(splits: dict[str, dict[Path, Example]]) -> None:
    """Copies count too. Only files that share a size are read."""
    content = cache(content_digest)
    for pair in combinations([name for name in ("train", "val", "test") if name in splits], 2):
        shared_sizes = set.intersection(*({file.stat().st_size for file in splits[name]} for name in pair))
        first_rows, second_rows = (
            {
                content(file): example.questions[0].number
                for file, example in splits[name].items()
                if file.stat().st_size in shared_sizes
            }
            for name in pair
        )
        if twins := [(row, first_rows[image]) for image, row in second_rows.items() if image in first_rows]:
            row, twin = min(twins)
            say(
                f"Warning: {len(twins):,} of the images in {pair[1]} are also in {pair[0]}, which inflates "
                f"its accuracy. For example, row {row} has the image of row {twin}"
            )


def _revision(files: list[Path]) -> str:
    stats = ((file, file.stat()) for file in files)
    return digest(f"{file} {stamp(stat)}" for file, stat in stats)
