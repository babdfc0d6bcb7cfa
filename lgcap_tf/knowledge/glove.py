"""Reads the wanted words from a file in GloVe's text format, plain, gzipped or zipped."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path
from typing import IO

import numpy as np

from lgcap_tf.errors import InputError


def read_glove(path: Path, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """Every line's length is checked, and the numbers of the lines that are kept."""
    try:
        with _open(path) as file:
            return _read(_lines(file), wanted, path)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive, archive.open(_widest(archive)) as member:
            yield member
    else:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file


def _widest(archive: zipfile.ZipFile) -> str:
    def width(name: str) -> int:
        with archive.open(name) as member:
            rows = [line.split() for line in islice(_lines(member), 2)]
        return max((_trailing_numbers(fields) for fields in rows), default=0)

    names = [name for name in archive.namelist() if not name.endswith("/")]
    if not names:
        raise InputError(f"{archive.filename} is empty")
    return max(names, key=width)


def _lines(file: IO[bytes] | gzip.GzipFile) -> Iterable[str]:
    return io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")


def _read(lines: Iterable[str], wanted: Collection[str], path: Path) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    width = promised = rows = number = 0
    try:
        for line in lines:
            number += 1
            if width and line.count(" ") == width and line.partition(" ")[0] not in wanted:
                rows += 1  # Splitting is most of the work, and this line needs none.
                continue
            # A token may be or hold any other kind of space.
            fields = list(filter(None, line.rstrip("\n").replace("\t", " ").split(" ")))
            if not fields:
                continue
            if not width:
                if len(fields) == 2 and all(map(str.isdecimal, fields)):  # word2vec's header
                    promised, width = map(int, fields)
                    continue
                width = _trailing_numbers(fields)
            token = _token(fields, width)
            rows += 1
            if token in wanted and token not in vectors:
                vectors[token] = _vector(fields[-width:])
    except (EOFError, zlib.error) as error:
        raise InputError(f"{path}, line {number + 1}: the file is truncated or corrupt") from error
    except ValueError as error:
        raise InputError(f"{path}, line {number}: {error}") from error
    if rows < promised:
        raise InputError(f"{path}, line {number}: the file is truncated, at {rows:,} of {promised:,} words")
    if not rows:
        raise InputError(f"{path} has no word vectors")
    return vectors


def _token(fields: list[str], width: int) -> str:
    if not width:
        raise ValueError("expected a word and its numbers, separated by spaces, in UTF-8")
    # A few tokens of GloVe 840B have spaces in them, such as "at name@domain.com".
    if len(fields) <= width or (len(fields) > width + 1 and _is_number(fields[-width - 1])):
        raise ValueError(
            f"expected {width} numbers after the word, as on the first line, but found {len(fields) - 1}"
        )
    return " ".join(fields[:-width])


def _vector(fields: list[str]) -> np.ndarray:
    with np.errstate(over="ignore"):
        vector = np.array(fields, dtype=np.float32)
    if not np.isfinite(vector).all():
        raise ValueError(f"{fields[np.isfinite(vector).argmin()]} is not a finite number")
    return vector


def _trailing_numbers(fields: list[str]) -> int:
    return len(list(takewhile(_is_number, reversed(fields[1:]))))


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
