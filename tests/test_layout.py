import numpy as np
import oracle
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from lgcap_tf.language.layout import tree_layout
from lgcap_tf.synthetic.figures.colours import COLOURS


def layout_of(heads, prunable, depth, padding=2):
    def padded(values):
        return tf.constant(np.pad([values], [(0, 0), (0, padding)]))

    groups, occupied = tree_layout(padded(heads), padded([True] * len(heads)), padded(prunable), depth)
    return set(np.flatnonzero(occupied[0]).tolist()), [
        oracle.group_sets(level) for level in groups[0].numpy()
    ]


def test_the_papers_example():
    words = ["are", "there", "more", "balls", "than", "tiny", "cylinders"]
    _, levels = layout_of([0, 1, 4, 1, 7, 7, 4], [word == "more" for word in words], depth=4)
    named = [[sorted(words[n] for n in group) for group in level] for level in levels]
    assert named[0] == [["cylinders", "than", "tiny"]]
    assert named[1] == [["balls", "cylinders", "than", "tiny"]]
    assert named[2] == named[3] == [sorted(set(words) - {"more"})]


@st.composite
def trees(draw):
    order = draw(st.permutations(range(draw(st.integers(1, 12)))))
    heads = [0] * len(order)
    for place, word in enumerate(order[1:], 1):
        heads[word] = order[draw(st.integers(max(place - 3, 0), place - 1))] + 1
    return heads, draw(st.lists(st.booleans(), min_size=len(heads), max_size=len(heads)))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(trees(), st.integers(1, 6))
def test_any_tree_gives_the_literal_layout(tree, depth):
    assert layout_of(*tree, depth) == oracle.layout(*tree, depth)


def test_pruning_empties_function_words_and_keeps_every_colour_word(new_model):
    preprocessor = new_model("tiny", "language.prune=true").preprocessor
    tree, _ = preprocessor.parse(tf.constant([f"Is {colour.name} the maximum?" for colour in COLOURS]))
    # Stanza tags most colour words as adjectives, which alone would not save them.
    tree = tree._replace(tags=tf.zeros_like(tree.tags))
    for colour, occupied in zip(COLOURS, preprocessor.encode_trees(tree)["occupied"].numpy(), strict=True):
        expected = [False, *[True] * len(colour.name.split()), False, True]
        assert occupied.tolist() == [False] * (11 - len(expected)) + expected
