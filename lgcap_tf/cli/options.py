"""Options and output that several commands share."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

from lgcap_tf.errors import InputError
from lgcap_tf.settings import RECIPE_TYPES

if TYPE_CHECKING:
    from lgcap_tf.tasks import Answer

DATASETS = tuple(RECIPE_TYPES)
PICTURE_FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
_UNSEEN_SHOWN = 10


def path(text: str) -> Path:
    """The shell leaves the ~ of --out=~/run alone."""
    return Path(text).expanduser()


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder, a .keras file or a preset (figureqa)")


def add_data(parser: argparse.ArgumentParser, without_data_dir: str) -> None:
    parser.add_argument(
        "--data-dir",
        type=path,
        metavar="DIR",
        help=f"a data set's root or one split; for vqa, the table (default: {without_data_dir})",
    )
    parser.add_argument(
        "--cache-dir",
        type=path,
        default=platformdirs.user_cache_path("lgcap-tf"),
        metavar="DIR",
        help="where preprocessed data is kept (default: %(default)s)",
    )


def add_stanza_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stanza-dir", type=path, metavar="DIR", help="a folder with stanza's models, for offline use"
    )


def add_image_and_question(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=path, metavar="IMAGE", help="a classifier also takes a mesh")
    parser.add_argument("question", nargs="?", metavar="QUESTION", help="none for a classifier")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON value and nothing else")


def print_answer(answer: Answer, as_json: bool) -> None:
    if as_json:
        fields = answer._asdict()
        print(json.dumps({"answer": fields.pop("text"), **fields}))
        return
    print(f"{answer.text} ({answer.probability:.1%})")
    if answer.unknown_words:
        print(f"Words that the model has never seen: {' '.join(answer.unknown_words)}")
    elif answer.grounded is False:
        print("This is a guess: the question names something that the model cannot find in the image.")


def print_score(scores: dict[str, Any]) -> None:
    things = "images" if "confusion" in scores else "questions"
    print(
        f"{scores['split']}: {scores['accuracy']:.2%} of {scores['count']:,} {things} "
        f'(always answering "{scores["majority_answer"]}": {scores["majority_accuracy"]:.2%})'
    )
    unseen = sorted(scores["unseen_answers"].items(), key=lambda item: -item[1])
    for answer, count in unseen[:_UNSEEN_SHOWN]:
        print(f'  {count:,} counted as wrong: their answer, "{answer}", was not in the training data')
    if rest := unseen[_UNSEEN_SHOWN:]:
        print(f"  and {sum(count for _, count in rest):,} more, with {len(rest):,} other such answers")


def print_shares(heading: str, columns: dict[str, dict[str, float]]) -> None:
    """A table of percentages. Its columns are titled if there are several."""
    rows = dict.fromkeys(name for shares in columns.values() for name in shares)
    if not rows:
        return
    titled = len(columns) > 1
    width = max(7, *map(len, columns)) + 2 if titled else 0
    print(f"\n{heading:20}" + "".join(title.rjust(width) for title in columns) if titled else f"\n{heading}")
    for name in rows:
        cells = (f"{shares[name]:7.2%}" if name in shares else "" for shares in columns.values())
        print(f"  {name:18}" + "".join(cell.rjust(width) for cell in cells))


def print_by_type(*all_scores: dict[str, Any]) -> None:
    """Several splits stand side by side, above their totals."""
    columns = {scores["split"]: scores["by_type"] for scores in all_scores}
    if len(all_scores) > 1:
        columns = {scores["split"]: scores["by_type"] | {"all": scores["accuracy"]} for scores in all_scores}
    print_shares("By question type", columns)


def require_writable(file: Path, suffixes: tuple[str, ...]) -> None:
    """Refuses an output path now, not after the work is done. The suffix guards other files."""
    if file.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {file}: the name must end in {' or '.join(suffixes)}")
    if file.is_dir():
        raise InputError(f"{file} is a folder: give a file's name")
    if not file.parent.is_dir():
        raise InputError(f"cannot write {file}: there is no folder {file.parent}")
