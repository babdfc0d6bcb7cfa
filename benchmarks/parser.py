"""Measures the built-in parser: its accuracy, its indifference to colour names and its speed.

Usage: taskset -c 1 python benchmarks/parser.py TREEBANKS [--clevr QUESTIONS]

Times are CPU times, so other work on the core does not count.
"""

import argparse
import gzip
import random
import statistics
import time
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import tensorflow as tf

from lgcap_tf.language.parser import Parser, load_builtin
from lgcap_tf.language.parser.annotation import Annotator
from lgcap_tf.language.parser.questions import FIGUREQA_TEMPLATES, clevr, fill
from lgcap_tf.language.parser.training import training_trees
from lgcap_tf.language.parser.treebank import Tree, read_split, read_trees
from lgcap_tf.language.tokenizer import tokenize
from lgcap_tf.synthetic.figures.colours import COLOURS

OTHER_COLOURS = (
    "Alice Blue, Amber, Antique White, Apricot, Aquamarine, Azure, Baby Pink, Beige, Bisque, "
    "Blanched Almond, Bottle Green, Brick Red, Bright Lilac, Burgundy, Burnt Umber, Cerulean, Charcoal, "
    "Cobalt, Cornsilk, Dark Goldenrod, Dark Slate Gray, Dusty Rose, Electric Lime, Emerald, Floral White, "
    "Fuchsia, Gainsboro, Ghost White, Honeydew, Ivory, Jade, Lavender, Lavender Blush, Lemon Chiffon, "
    "Light Goldenrod Yellow, Light Steel Blue, Linen, Mauve, Medium Spring Green, Mint Cream, Misty Rose, "
    "Moccasin, Mustard, Navajo White, Ochre, Old Lace, Pale Violet Red, Papaya Whip, Peach Puff, Plum, "
    "Powder Blue, Raw Sienna, Rust, Scarlet, Seashell, Silver, Snow, Taupe, Thistle, Vermilion, Wheat, "
    "White, White Smoke"
)
FIGUREQA_COLOURS = [colour.name for colour in COLOURS]


def draw_questions(names: Sequence[str], each: int, seed: int) -> list[Tree]:
    rng = random.Random(seed)
    return [
        fill(template, x=rng.choice(names), y=rng.choice(names))
        for template in FIGUREQA_TEMPLATES
        for _ in range(each)
    ]


def unseen_colours(treebanks: Path) -> list[str]:
    """The other colours that are not a name, or a part of one, in any constructed training question."""
    _, constructed = training_trees(read_split(treebanks, "train"), seed=0)
    seen = " ".join(word.form.lower() for tree in constructed for word in tree)
    return [name for name in OTHER_COLOURS.split(", ") if f" {name.lower()} " not in seen]


def skeleton(found: Tree, constructed: Tree) -> set[tuple[int, int]]:
    """The arcs of `found` once each name is shrunk to one node."""
    nodes = [-1, *accumulate((word.relation != "compound" for word in constructed), initial=0)]
    arcs = {(nodes[index], nodes[word.head]) for index, word in enumerate(found, 1)}
    return {(dependent, head) for dependent, head in arcs if dependent != head}


def report_swaps(annotator: Annotator, label: str, names: Sequence[str]) -> None:
    before, after = draw_questions(names, 400, seed=1), draw_questions(names, 400, seed=2)
    found = [annotator([[word.form for word in tree] for tree in trees]) for trees in (before, after)]
    unchanged = statistics.mean(
        a == b for a, b in zip(map(skeleton, found[0], before), map(skeleton, found[1], after), strict=True)
    )
    exact = statistics.mean(a == b for a, b in zip(found[0] + found[1], before + after, strict=True))
    print(
        f"{len(names)} {label}: {unchanged:.2%} of {len(before)} swaps leave the rest of the tree unchanged; "
        f"{exact:.2%} of questions get the constructed heads, tags and relations"
    )


def report_clevr_trees(annotator: Annotator) -> None:
    rng = random.Random(1)  # training uses 0
    trees = [clevr(rng, ()) for _ in range(2000)]
    found = annotator([[word.form for word in tree] for tree in trees])
    exact = statistics.mean(a == b for a, b in zip(found, trees, strict=True))
    print(f"{len(trees)} generated CLEVR questions: {annotator.score(trees)}; {exact:.2%} as constructed")


def report_speed(parser: Parser, label: str, texts: list[str]) -> None:
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def parse(questions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return parser.parse(tokenize(questions).to_tensor(""))

    def seconds(questions: list[str]) -> float:
        start = time.process_time()
        parse(tf.constant(questions))[0].numpy()
        return time.process_time() - start

    random.Random(0).shuffle(texts)
    seconds(texts[:256])
    total = sum(seconds(texts[start : start + 256]) for start in range(0, len(texts), 256))
    print(f"{label}, text to tree, batches of 256: {len(texts) / total:,.0f} questions a second")
    print(
        f"one question: {1000 * statistics.median(seconds([text]) for text in texts[:500]):.1f} ms (median)"
    )


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("treebanks", type=Path, help="the folder that the parser was trained from")
    arguments.add_argument("--clevr", type=Path, help="official CLEVR questions, one a line, gzipped")
    args = arguments.parse_args()

    parser = load_builtin()
    annotator = Annotator(parser)
    print(f"{parser.count_params():,} parameters")
    for path in sorted(args.treebanks.rglob("*test.conllu*")):
        print(f"{path.name}: {annotator.score(list(read_trees(path)))}")
    report_swaps(annotator, "FigureQA colours", FIGUREQA_COLOURS)
    report_swaps(annotator, "unseen colours", unseen_colours(args.treebanks))
    report_clevr_trees(annotator)
    texts = [" ".join(word.form for word in tree) + "?" for tree in draw_questions(FIGUREQA_COLOURS, 800, 3)]
    report_speed(parser, "FigureQA", texts)
    if args.clevr:
        report_speed(parser, "official CLEVR", gzip.decompress(args.clevr.read_bytes()).decode().splitlines())


if __name__ == "__main__":
    main()
