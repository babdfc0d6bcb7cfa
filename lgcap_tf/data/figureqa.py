"""Reads FigureQA's official layout: in each split, `png/`, `qa_pairs.json` and perhaps `annotations.json`."""

import os
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec

from lgcap_tf.data.records import UNKNOWN, Example, Examples, Question, Split
from lgcap_tf.errors import InputError
from lgcap_tf.files import digest, exists, stamp

LABELS = ("no", "yes")
QUESTION_TYPES = (
    "minimum",
    "maximum",
    "less",
    "greater",
    "low median",
    "high median",
    "minimum area",
    "maximum area",
    "smoothest",
    "roughest",
    "lowest value",
    "highest value",
    "curve less",
    "curve greater",
    "intersect",
)
QUESTIONS_FILE, ANNOTATIONS_FILE = "qa_pairs.json", "annotations.json"


class _Pair(msgspec.Struct, gc=False):
    image_index: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    question_id: Annotated[int, msgspec.Meta(ge=0, lt=len(QUESTION_TYPES))]
    question_string: str
    answer: Annotated[int, msgspec.Meta(ge=0, le=1)] | None = None


class _Pairs(msgspec.Struct):
    qa_pairs: list[_Pair]


class _Annotation(msgspec.Struct, gc=False):
    image_index: int
    type: str


def find_splits(folder: Path) -> dict[str, Split]:
    """The splits of a data set's root, or the one split that `folder` is."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    folder = folder.resolve()
    candidates = [folder] if _is_split(folder) else sorted(filter(_is_split, folder.iterdir()))
    if not candidates:
        raise InputError(f"found no {QUESTIONS_FILE} in {folder} or in the folders directly inside it")
    return {
        path.name: Split(
            path.name,
            str(path / QUESTIONS_FILE),
            False,
            partial(_revision, path),
            partial(_read, path),
            question_types=QUESTION_TYPES,
        )
        for path in candidates
    }


def _is_split(folder: Path) -> bool:
    # Either half marks a split, so that one that lacks the other is reported and not passed over.
    return exists(folder / QUESTIONS_FILE) or (folder / "png").is_dir()


def _revision(folder: Path) -> str:
    files = [*folder.glob("*.json"), *(folder / "png").glob("*.png")]
    stats = ((file.name, file.stat()) for file in sorted(files, key=os.fspath))
    return digest(f"{name} {stamp(stat)}" for name, stat in stats)


def _read(folder: Path) -> Examples:
    questions = _read_questions(folder / QUESTIONS_FILE)
    annotations = folder / ANNOTATIONS_FILE
    kinds = (
        {note.image_index: note.type for note in _decode(annotations, list[_Annotation])}
        if annotations.exists()
        else {}
    )

    examples = []
    for index, asked in sorted(questions.items()):
        image = folder / "png" / f"{index}.png"
        if not image.is_file():
            raise InputError(
                f"{folder / QUESTIONS_FILE}: question {asked[0].number} needs {image}, which is missing"
            )
        examples.append(Example(index, image, asked, kinds.get(index, UNKNOWN)))
    return Examples(len(examples), examples)


def _read_questions(path: Path) -> dict[int, list[Question]]:
    pairs = _decode(path, _Pairs).qa_pairs
    if not pairs:
        raise InputError(f"{path} holds no questions")
    answered = any(pair.answer is not None for pair in pairs)
    by_image = defaultdict(list)
    for number, pair in enumerate(pairs):
        if answered and pair.answer is None:
            raise InputError(f"{path}: question {number} has no `answer`, although others do")
        answer = UNKNOWN if pair.answer is None else LABELS[pair.answer]
        by_image[pair.image_index].append(Question(number, pair.question_string, pair.question_id, answer))
    return by_image


def _decode[T](path: Path, schema: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=schema, strict=False)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: {error.reason} at byte {error.start}") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}") from error
