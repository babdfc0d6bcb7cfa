import time

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from lgcap_tf.language.tokenizer import tokenize


def words(question):
    return [word.decode() for word in tokenize(tf.constant([question])).values.numpy()]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Is Red less than Blue?", "is red less than blue"),
        ("Is Red less than Blue", "is red less than blue"),
        ("Is Red less than Blue ?! …", "is red less than blue"),
        (" \tIs\u00a0Red\r\nless\u3000 than\u2028Blue？\n", "is red less than blue"),
        ("ＩＳ ﬁrebrick GROẞ", "is firebrick gross"),
        ("cafe\u0301 CAFÉ", "café café"),
        ("\ufeffis re\u200bd", "is red"),
        ("There is a cube;is it big,red (or blue) too?", "there is a cube ; is it big , red ( or blue ) too"),
        ("What's that? What’s this?", "what 's that ? what 's this"),
        ("isn't can't cannot they're shouldn't've", "is n't ca n't can not they 're should n't 've"),
        ("the cubes' o'clock 'sign' here", "the cubes ' o'clock ' sign ' here"),
        ("Dim Grey, grey-blue greyhound", "dim gray , gray - blue greyhound"),
        ("Is 3.5 or 1,000 over 20%?", "is 3.5 or 1,000 over 20 %"),
        (b"is \xff\xfe red\xc3", "is red"),
        ("", ""),
        (" ?!, ", ""),
    ],
)
def test_splits(question, expected):
    assert words(question) == expected.split()


def test_the_longest_figureqa_question_has_the_papers_11_words():
    assert len(words("Does Deep Sky Blue have the minimum area under the curve?")) == 11


def test_batches_in_a_graph():
    graph = tf.function(tokenize, input_signature=[tf.TensorSpec([None], tf.string)])
    assert graph(["Is it?", "?", "no"]).to_list() == [[b"is", b"it"], [], [b"no"]]
    assert graph(tf.constant([], tf.string)).to_list() == []


@settings(deadline=None, max_examples=50)
@given(st.one_of(st.binary(), st.text()))
def test_any_input_gives_words_without_spaces(question):
    assert all(word.split() == [word] for word in words(question))


@pytest.mark.parametrize("piece", ["?", " ", "a'", "1,", "? a", "\u0301\u0316", "\u0301\u200d\u0316"])
def test_long_runs_take_linear_time(piece):
    start = time.process_time()
    tokenize(tf.constant(["a" + piece * 100_000 + "z"]))
    assert time.process_time() - start < 3
