"""Compares the CLEVR generator with an outside run of the official one, and with the official wording.

Usage: python benchmarks/clevr_generator.py CLEVR [--render OUT]

CLEVR holds val-questions.txt.gz and programs/CLEVR_{questions,scenes}.json.gz.
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lgcap_tf.data.clevr import QUESTION_TYPES, question_type
from lgcap_tf.synthetic.scenes.dataset import GeneratedSplit, image_keys, write_images, write_records
from lgcap_tf.synthetic.scenes.programs import ANSWERS, answer, program_from_official
from lgcap_tf.synthetic.scenes.scene import Scene, from_official, to_official


class Row(NamedTuple):
    text: str
    function: str
    steps: int
    scene: int
    things: int
    answer: str


def words(text: str) -> list[str]:
    return re.findall(r"\w+|[,;]", text.lower())


def spelled(given: bool | int | str) -> str:
    return ("no", "yes")[given] if isinstance(given, bool) else str(given)


def generate(split: GeneratedSplit) -> list[Row]:
    start = time.process_time()
    scenes = split.scenes()
    sampled = time.process_time()
    questions = list(split.questions(scenes))
    finished = time.process_time()
    rows = []
    for meaning, text, numbers, answers in questions:
        steps = len(meaning.program())
        rows += [
            Row(text, meaning.function, steps, number, len(scenes[number].things), ANSWERS[given])
            for number, given in zip(numbers.tolist(), answers.tolist(), strict=True)
        ]
    loads = Counter(row.scene for row in rows).values()
    print(
        f"{split.name}: {len(scenes):,} scenes in {sampled - start:.1f} s of CPU time; "
        f"{len(rows):,} questions from {len(questions):,} programs in {finished - sampled:.1f} s; "
        f"{min(loads)} to {max(loads)} a scene"
    )
    return rows


def print_shares(title: str, columns: Mapping[str, Sequence[Any]]) -> None:
    counts = {name: Counter(values) for name, values in columns.items()}
    print(f"\n{title:20}" + "".join(f"{name:>9}" for name in counts))
    for value in sorted(set().union(*counts.values())):
        print(f"{value!s:20}" + "".join(f"{count[value] / count.total():9.1%}" for count in counts.values()))


def commonest_answer_score(rows: Sequence[Row], field: str) -> float:
    """The accuracy of the best guess from one field, chosen with the answers in view."""
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        groups[getattr(row, field)][row.answer] += 1
    return sum(max(group.values()) for group in groups.values()) / len(rows)


def text_only_score(rows: Sequence[Row]) -> float:
    """Naive Bayes on the words, for each last function: fitted on four fifths and scored on the rest."""
    vocabulary = sorted({word for row in rows for word in words(row.text)})
    right = []
    for function in {row.function for row in rows}:
        some = [row for row in rows if row.function == function]
        bags = np.array(
            [[bag[word] for word in vocabulary] for bag in (Counter(words(r.text)) for r in some)]
        )
        labels = np.array([row.answer for row in some])
        fitted = np.arange(len(some)) % 5 > 0
        answers, priors = np.unique(labels[fitted], return_counts=True)
        rates = np.array([bags[fitted & (labels == a)].sum(axis=0) + 1 for a in answers]) / (
            priors[:, None] + 1
        )
        scores = bags[~fitted] @ np.log(rates).T - rates.sum(axis=1) + np.log(priors)
        right += (answers[scores.argmax(axis=1)] == labels[~fitted]).tolist()
    return float(np.mean(right))


def compare(folder: Path, scenes: Sequence[Scene], questions: Sequence[dict[str, Any]]) -> None:
    outside, agreed = [], 0
    for question in questions:
        program, number = program_from_official(question["program"]), question["image_index"]
        given, scene = spelled(question["answer"]), scenes[number]
        agreed += answer(program, scene) == given
        outside.append(
            Row(question["question"], program[-1].function, len(program), number, len(scene.things), given)
        )
    print(f"The executor gives {agreed:,} of {len(questions):,} outside answers")
    training = generate(GeneratedSplit("train", 12_000, 0, questions_per_scene=80, scenes_per_question=16))
    sets = {"outside": outside, "train": training, "val": generate(GeneratedSplit("val", 2_000, 0))}

    for title, feature in {
        "type": lambda row: QUESTION_TYPES[question_type(row.function)],
        "program steps": lambda row: min(row.steps, 17),
        "things in the scene": lambda row: row.things,
    }.items():
        print_shares(title, {name: [feature(row) for row in rows] for name, rows in sets.items()})
    counts = {name: [int(r.answer) for r in rows if r.function == "count"] for name, rows in sets.items()}
    print_shares("answer to a count", counts)
    print()
    for name, rows in sets.items():
        print(
            f"{name}: {np.mean([row.steps for row in rows]):.2f} steps on average; the commonest answer for "
            f"each last function scores {commonest_answer_score(rows, 'function'):.1%}"
        )
    print(
        f"train: the commonest answer for each wording scores {commonest_answer_score(training, 'text'):.1%}"
    )
    print(f"val: a guess from the last function and the words scores {text_only_score(sets['val']):.1%}")

    wordings = [words(text) for text in {row.text for row in training}]
    known = {word for wording in wordings for word in wording}
    with gzip.open(folder / "val-questions.txt.gz", "rt") as file:
        official = words(file.read())
    unknown = [word for word in official if word not in known]
    print(
        f"{len(wordings):,} training wordings of {len(known)} words; "
        f"the longest has {max(map(len, wordings))} tokens; "
        f"{len(unknown) / len(official):.2%} of the official words are unknown: {sorted(set(unknown))}"
    )


def render_outside(out: Path, scenes: Sequence[Scene], questions: Sequence[dict[str, Any]]) -> None:
    write_images(out, "val", scenes)
    write_records(out, "val", "scenes", (image_keys("val", i) | to_official(s) for i, s in enumerate(scenes)))
    records = (
        image_keys("val", question["image_index"])
        | {key: question[key] for key in ("question_index", "question", "program")}
        | {"answer": spelled(question["answer"])}
        for question in questions
    )
    write_records(out, "val", "questions", records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clevr", type=Path)
    parser.add_argument(
        "--render", type=Path, metavar="OUT", help="instead, write the outside scenes and questions as `val`"
    )
    args = parser.parse_args()
    records, questions = (
        json.loads(gzip.decompress((args.clevr / "programs" / f"CLEVR_{kind}.json.gz").read_bytes()))[kind]
        for kind in ("scenes", "questions")
    )
    scenes = [from_official(record) for record in sorted(records, key=lambda record: record["image_index"])]
    if args.render:
        render_outside(args.render, scenes, questions)
    else:
        compare(args.clevr, scenes, questions)


if __name__ == "__main__":
    main()
