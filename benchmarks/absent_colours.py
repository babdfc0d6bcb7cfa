"""How often `grounded` is false: for a split's own questions, and with a colour that the figure lacks.

python benchmarks/absent_colours.py MODEL SPLIT_FOLDER
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import lgcap_tf
from lgcap_tf.data.figureqa import QUESTIONS_FILE
from lgcap_tf.synthetic.figures.colours import COLOURS
from lgcap_tf.synthetic.figures.questions import TEMPLATES


def names_in(pair: dict[str, Any]) -> list[str]:
    return [pair[f"color{place}_name"] for place in (1, 2) if pair[f"color{place}_id"] >= 0]


def with_absent_colours(pairs: list[dict[str, Any]]) -> list[str]:
    """Each question with one of its names replaced by any that no question about that figure has.

    The figure may still have that colour, which counts against the model.
    """
    named, rng, questions = defaultdict(set), random.Random(0), []
    for pair in pairs:
        named[pair["image_index"]].update(names_in(pair))
    for pair in pairs:
        names = names_in(pair)
        absent = [colour.name for colour in COLOURS if colour.name not in named[pair["image_index"]]]
        names[rng.randrange(len(names))] = rng.choice(absent)
        questions.append(TEMPLATES[pair["question_id"]].format(*names))
    return questions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("split", type=Path)
    args = parser.parse_args()
    model, pairs = (
        lgcap_tf.load(args.model),
        json.loads((args.split / QUESTIONS_FILE).read_text())["qa_pairs"],
    )
    images = [args.split / "png" / f"{pair['image_index']}.png" for pair in pairs]

    print("questions | count | not grounded | answered with 90% or more")
    for name, questions in (
        ("proper", [pair["question_string"] for pair in pairs]),
        ("with an absent colour", with_absent_colours(pairs)),
    ):
        answers = model.answer(images, questions)
        shares = np.mean(
            [(answer.grounded is False, answer.probability >= 0.9) for answer in answers], axis=0
        )
        print(name, f"{len(answers):,}", *(f"{share:.2%}" for share in shares), sep=" | ")


if __name__ == "__main__":
    main()
