"""Questions whose trees are known by construction, to train on beside the treebanks.

A FigureQA template lists its words as form/tag/head/relation, with heads counted in the template. A form in
braces is a slot, filled by a phrase that hangs from its last word. CLEVR's trees come from the generator's
grammar. To add a family of questions, write a function that makes one tree, and add it to FAMILIES.
"""

import random
import string
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from lgcap_tf.language.parser.markup import tree_from_markup
from lgcap_tf.language.parser.treebank import Tree, Word
from lgcap_tf.synthetic.figures.colours import COLOURS
from lgcap_tf.synthetic.scenes import composing
from lgcap_tf.synthetic.scenes.grammar import marked_up
from lgcap_tf.synthetic.scenes.programs import SceneTable
from lgcap_tf.synthetic.scenes.scene import sample_scene

_IS_X = "is/AUX/{0}/cop {{x}}/PROPN/{0}/nsubj".format
_DOES_X = "does/AUX/3/aux {x}/PROPN/3/nsubj"
_HAVE_THE = f"{_DOES_X} have/VERB/0/root the/DET/6/det"
_UNDER_THE_CURVE = "under/ADP/9/case the/DET/9/det curve/NOUN/6/nmod"

FIGUREQA_TEMPLATES = (
    *(f"{_IS_X(4)} the/DET/4/det {noun}/NOUN/0/root" for noun in ("minimum", "maximum")),
    *(f"{_IS_X(4)} the/DET/4/det {most}/ADJ/0/root" for most in ("smoothest", "roughest")),
    *(f"{_IS_X(5)} the/DET/5/det {side}/ADJ/5/amod median/NOUN/0/root" for side in ("low", "high")),
    *(f"{_IS_X(3)} {more}/ADJ/0/root than/ADP/5/case {{y}}/PROPN/3/obl" for more in ("less", "greater")),
    *(f"{_HAVE_THE} {most}/ADJ/6/amod area/NOUN/3/obj {_UNDER_THE_CURVE}" for most in ("minimum", "maximum")),
    *(f"{_HAVE_THE} {most}/ADJ/6/amod value/NOUN/3/obj" for most in ("lowest", "highest")),
    f"{_DOES_X} intersect/VERB/0/root {{y}}/PROPN/3/obj",
)


def fill(template: str, **phrases: str) -> Tree:
    """The tree of `template` with `phrases` in its slots."""
    items = [item.split("/") for item in template.split()]
    spans = [form.format(**phrases).split() for form, *_ in items]
    ends = [0, *accumulate(map(len, spans))]
    tree = []
    for (_, tag, head, relation), span, end in zip(items, spans, ends[1:], strict=True):
        tree += [Word(form, tag, end, "compound") for form in span[:-1]]
        tree.append(Word(span[-1], tag, ends[int(head)], relation))
    return tree


def figureqa(rng: random.Random, lexicon: Sequence[str]) -> Tree:
    """Half of the names are FigureQA's colours. The others teach that any name can stand there."""

    def word() -> str:
        made_up = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9)))
        return rng.choice([made_up, rng.choice(rng.choice(COLOURS).name.split()), *rng.choices(lexicon, k=3)])

    def name() -> str:
        if rng.random() < 0.5:
            return rng.choice(COLOURS).name
        return " ".join(word() for _ in range(rng.choice([1, 1, 2, 2, 2, 3, 3, 4])))

    return fill(rng.choice(FIGUREQA_TEMPLATES), x=name(), y=name())


def clevr(rng: random.Random, lexicon: Sequence[str]) -> Tree:
    """The generator's questions, leaning to the rare and the long ones, which are the hard ones to parse."""
    weights = [share**0.5 for share in composing.FAMILIES.values()]
    ((task, forms),) = rng.choices(list(composing.FAMILIES), weights)
    function = rng.choice(composing.FUNCTIONS[task])
    wordings: list[str] = []
    while not wordings:
        scene = sample_scene(np.random.default_rng(rng.getrandbits(64)))
        composer = composing.Composer(SceneTable([scene]), 0, rng)
        tries = [composer.compose(function, forms) for _ in range(rng.choice([1, 4, 16]))]
        wordings = [marked_up(meaning, rng) for meaning, _ in filter(None, tries)]
    return tree_from_markup(max(wordings, key=len))


# Each family, with how many of its questions to construct.
FAMILIES: dict[Callable[[random.Random, Sequence[str]], Tree], int] = {figureqa: 2000, clevr: 3000}


def construct(treebank: Sequence[Tree], seed: int) -> list[Tree]:
    """Each family's questions, with names borrowed from the treebank. No family outnumbers the treebank."""
    rng = random.Random(seed)
    nominals = {word.form for tree in treebank for word in tree if word.tag in ("NOUN", "PROPN", "ADJ")}
    lexicon = sorted(filter(str.isalpha, nominals)) or ["thing"]
    return [
        family(rng, lexicon) for family, count in FAMILIES.items() for _ in range(min(count, len(treebank)))
    ]
