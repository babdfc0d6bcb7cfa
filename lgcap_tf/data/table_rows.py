"""The rows of a user's table: CSV as spreadsheets save it, or JSON Lines."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec

from lgcap_tf.data.objects import listed
from lgcap_tf.errors import InputError

CSV_SUFFIXES, JSON_SUFFIXES = (".csv", ".tsv"), (".jsonl", ".ndjson")
MAX_BYTES = 256 * 2**20

_COLUMNS, _REQUIRED = ("image", "question", "answer", "split"), {"image", "question"}
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'(?i)"?sep=(.)"?[,;]*\n')
_LINES_ABOVE_HEADER = 20

Cell = str | bool | int | float | None
type Row = tuple[int, dict[str, Cell]]  # its number as a spreadsheet or an editor shows it, and its cells


def read_rows(path: Path) -> Iterator[Row]:
    """The rows that hold anything, with their cells in the columns that we know."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than a table may be, {MAX_BYTES // 2**20} MiB")
    advice = "save it as CSV UTF-8, or as JSON Lines in UTF-8"
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text (line {line}): {advice}") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (it holds zero bytes): {advice}")
    return (_json_rows if path.suffix.lower() in (*JSON_SUFFIXES, ".json") else _csv_rows)(path, text)


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = msgspec.json.decode(line, type=dict)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path}: row {number}: expected one JSON object a line: {error}") from error
        values = list(record.values())
        cells = {name: values[place] for name, place in _places(list(record), path, number).items()}
        for name, cell in cells.items():
            if not isinstance(cell, Cell) or (isinstance(cell, str) and "\0" in cell):
                raise InputError(f"{path}: row {number}: the {name} must be one text or number")
        if any(value not in (None, "") for value in values):
            yield number, cells


def _csv_rows(path: Path, text: str) -> Iterator[Row]:
    separators = _SEPARATORS
    if declared := _SEPARATOR_LINE.match(text):  # Excel does not show this line, so it is no row
        separators, text = declared[1], text[declared.end() :]
    skipped, separator = _find_header(path, text, separators)
    reader = csv.reader(
        islice(io.StringIO(text), skipped, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = skipped
    try:
        header, number = next(reader), number + 1
        places = _places(header, path, number)
        width = max(place for place, name in enumerate(header) if name.strip()) + 1
        for number, cells in enumerate(reader, skipped + 2):
            if any(map(str.strip, cells[width:])):
                raise InputError(
                    f"{path}: row {number} has more cells than the header: "
                    f"put quotes around text that holds {separator!r}"
                )
            if any(map(str.strip, cells)) and cells != header:  # joined files repeat their header
                cells += [""] * (width - len(cells))
                yield number, {name: cells[place] for name, place in places.items()}
    except csv.Error as error:
        raise InputError(f"{path}: row {number + 1}: a quote is unclosed or misplaced: {error}") from error


def _find_header(path: Path, text: str, separators: str) -> tuple[int, str]:
    """The number of lines above the header, and the separator that divides it into our columns."""
    lines = [line[: csv.field_size_limit()] for line in islice(io.StringIO(text), _LINES_ABOVE_HEADER + 1)]
    for skipped, line in enumerate(lines):
        for separator in separators:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if _REQUIRED.issubset(map(_column_name, cells)):
                return skipped, separator
    first = next((f"it starts with {line.strip()[:80]!r}" for line in lines if line.strip()), "it is empty")
    raise InputError(f"{path} needs a header that names the columns image, question and answer, but {first}")


def _places(header: Sequence[str], path: Path, number: int) -> dict[str, int]:
    names = list(map(_column_name, header))
    if repeated := [name for name in _COLUMNS if names.count(name) > 1]:
        raise InputError(f"{path}: row {number} names a column twice: {listed(repeated)}")
    return {name: names.index(name) for name in _COLUMNS if name in names}


def _column_name(cell: str) -> str:
    return cell.strip().lower()
