"""Reads the layout of CLEVR and CoGenT: `questions/CLEVR_<split>_questions.json` and `images/<split>/`."""

import codecs
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import ijson
import msgspec

from lgcap_tf.data.answers import answer_text
from lgcap_tf.data.objects import contents, listed
from lgcap_tf.data.records import NO_TYPE, UNKNOWN, Example, Examples, Question, Split
from lgcap_tf.errors import InputError
from lgcap_tf.files import digest, stamp

QUESTION_TYPES = ("count", "exist", "compare integer", "query attribute", "compare attribute")

_ATTRIBUTES = ("size", "color", "material", "shape")
_LAST_FUNCTIONS = (
    ["count"],
    ["exist"],
    ["equal_integer", "less_than", "greater_than"],
    [f"query_{attribute}" for attribute in _ATTRIBUTES],
    [f"equal_{attribute}" for attribute in _ATTRIBUTES],
)
_TYPE_IDS = {function: index for index, functions in enumerate(_LAST_FUNCTIONS) for function in functions}
_QUESTIONS_FILE = re.compile(r"CLEVR_(.+)_questions\.json")
_CHARACTERS_A_READ = 2**16


class _Step(msgspec.Struct):
    function: str = ""
    type: str = ""  # the official generator's name for `function`


class _Record(msgspec.Struct):
    image_index: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    question: str
    image_filename: str | None = None
    answer: str | bool | int | float | None = None
    program: list[_Step] | None = None


def question_type(last_function: str) -> int:
    """The index in `QUESTION_TYPES` of a question whose program ends with this function, or NO_TYPE."""
    return _TYPE_IDS.get(last_function, NO_TYPE)


def find_splits(path: Path) -> dict[str, Split]:
    """The splits of a root, or the one split whose questions file or images folder `path` is."""
    if not path.exists():
        raise InputError(f"{path} is not a folder or a file")
    # Either half may be a link to another disk, so the root is found before links are followed.
    path = Path(os.path.abspath(path))  # noqa: PTH100
    if path.is_file():
        if not (match := _QUESTIONS_FILE.fullmatch(path.name)):
            raise InputError(f"{path} is not named CLEVR_<split>_questions.json, so its images are unknown")
        return {match[1]: _split(match[1], path, path.parent.parent)}
    if path.parent.name == "images" and not _question_files(path):
        root = path.parent.parent
        if not (file := _question_files(root).get(path.name)):
            raise InputError(f"{path} needs {root}/questions/CLEVR_{path.name}_questions.json")
        return {path.name: _split(path.name, file, root)}
    root = _root(path)
    return {name: _split(name, file, root) for name, file in _question_files(root).items()}


def _root(folder: Path) -> Path:
    if _question_files(folder):
        return folder
    nearby = [folder.parent] if folder.name in ("questions", "images") else contents(folder)[0]
    roots = list(filter(_question_files, nearby))
    if not roots:
        raise InputError(
            f"found no questions/CLEVR_<split>_questions.json in {folder} or in the folders just inside it"
        )
    if len(roots) > 1:
        raise InputError(f"{folder} holds several data sets: choose from {listed(r.name for r in roots)}")
    return roots[0]


def _question_files(root: Path) -> dict[str, Path]:
    files = sorted(root.glob("questions/*.json"))
    return {match[1]: file for file in files if (match := _QUESTIONS_FILE.fullmatch(file.name))}


def _split(name: str, file: Path, root: Path) -> Split:
    file, images = file.resolve(), root / "images" / name
    revision, read = partial(_revision, file, images), partial(_read, name, file, images)
    return Split(name, str(file), False, revision, read, question_types=QUESTION_TYPES)


def _revision(file: Path, images: Path) -> str:
    files = [file, *sorted(filter(Path.is_file, images.glob("*")), key=os.fspath)]
    stats = ((path.name, path.stat()) for path in files)
    return digest(f"{name} {stamp(stat)}" for name, stat in stats)


def _read(split: str, file: Path, images: Path) -> Examples:
    by_image: dict[tuple[int, str], list[Question]] = defaultdict(list)
    first_with: dict[bool, int] = {}  # the first question with an answer, and the first without
    for number, record in _records(file):
        name = record.image_filename or f"CLEVR_{split}_{record.image_index:06d}.png"
        last = record.program[-1] if record.program else _Step()
        type_id, answer = question_type(last.function or last.type), answer_text(record.answer)
        by_image[record.image_index, name].append(
            Question(number, sys.intern(record.question), type_id, sys.intern(answer))
        )
        first_with.setdefault(answer != UNKNOWN, number)
    if not by_image:
        raise InputError(f'{file} holds no questions: expected {{"questions": [...]}}')
    if len(first_with) > 1:
        raise InputError(f"{file}: question {first_with[False]} has no `answer`, although others do")

    examples = []
    for (index, name), asked in sorted(by_image.items()):
        if not (image := images / name).is_file():
            raise InputError(f"{file}: question {asked[0].number} needs {image}, which is missing")
        examples.append(Example(index, image, asked, name=name))
    return Examples(len(examples), examples)


def _records(path: Path) -> Iterator[tuple[int, _Record]]:
    """One at a time: as Python objects, the training split's programs would take several gigabytes."""
    number = 0
    with path.open(encoding="utf-8-sig") as file:
        pieces = codecs.iterencode(iter(partial(file.read, _CHARACTERS_A_READ), ""), "utf-8")
        try:
            for item in ijson.items(ijson.from_iter(pieces), "questions.item", use_float=True):
                yield number, msgspec.convert(item, _Record, strict=False)
                number += 1
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text: {error.reason}") from error
        except (ijson.JSONError, msgspec.ValidationError) as error:
            raise InputError(f"{path}: question {number}: {str(error).splitlines()[0]}") from error
