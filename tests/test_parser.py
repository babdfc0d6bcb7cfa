import gzip
import random
from importlib import resources

import keras
import numpy as np
import pytest
import tensorflow as tf

from lgcap_tf.cli import main
from lgcap_tf.errors import InputError
from lgcap_tf.language.parser import TAGS, Parser, features, load_builtin, weights
from lgcap_tf.language.parser.markup import tree_from_markup
from lgcap_tf.language.parser.questions import FIGUREQA_TEMPLATES, clevr, fill
from lgcap_tf.language.parser.training import extended
from lgcap_tf.language.parser.treebank import MAX_WORDS
from lgcap_tf.language.tokenizer import tokenize
from lgcap_tf.synthetic.figures.colours import COLOURS

QUESTIONS = [
    "Does Deep Sky Blue have the minimum area under the curve?",
    "",
    "Is Red less than Teal?",
    "blue",
    "zxqv 17 , , 猫 the the of",
]


def conllu(*rows):
    """One sentence from rows of "id form tag head relation"."""
    return "".join("{}\t{}\t_\t{}\t_\t_\t{}\t{}\t_\t_\n".format(*row.split()) for row in rows) + "\n"


DOGS_BARK = conllu("1 Dogs NOUN 2 nsubj", "2 bark VERB 0 root", "3 . PUNCT 2 punct")


@pytest.fixture(scope="module")
def parser():
    return load_builtin()


@pytest.fixture(scope="module")
def parse(parser):
    graph = tf.function(parser.parse, input_signature=[tf.TensorSpec([None, None], tf.string)])

    def parse(questions, width=None):
        return np.stack(graph(tokenize(questions).to_tensor("", shape=[None, width])))

    return parse


def is_tree(heads):
    reached = {0}
    for _ in heads:
        reached |= {word for word, head in enumerate(heads, 1) if head in reached}
    return len(reached) == len(heads) + 1 and list(heads).count(0) == 1


def refusal(capsys, *argv):
    assert main([str(argument) for argument in argv]) == 2
    output = capsys.readouterr()
    assert not output.out
    assert output.err.count("\n") == 1
    return output.err


@pytest.mark.parametrize(
    ("question", "heads", "tags"),
    [
        (
            "Does Deep Sky Blue have the minimum area under the curve?",
            [5, 4, 4, 5, 0, 8, 8, 5, 11, 11, 8],
            "AUX PROPN PROPN PROPN VERB DET ADJ NOUN ADP DET NOUN",
        ),
        ("Is Burnt Umber less than Mauve?", [4, 3, 4, 0, 6, 4], "AUX PROPN PROPN ADJ ADP PROPN"),
        ("She bought a new car.", [2, 0, 5, 5, 2], "PRON VERB DET ADJ NOUN"),
        (
            "There is a matte ball left of the cube; what color is it?",
            [2, 0, 5, 5, 2, 5, 9, 9, 6, 12, 12, 2, 12, 12],
            "PRON VERB DET ADJ NOUN ADV ADP DET NOUN PUNCT DET NOUN AUX PRON",
        ),
    ],
)
def test_parses_english(parse, question, heads, tags):
    (found_heads,), (found_tags,) = parse([question])
    assert found_heads.tolist() == heads
    assert [TAGS[tag] for tag in found_tags] == tags.split()


def test_figureqa_questions_get_their_constructed_trees(parse):
    rng = random.Random(0)
    trees = [fill(t, x=x.name, y=rng.choice(COLOURS).name) for t in FIGUREQA_TEMPLATES for x in COLOURS]
    found, _ = parse([" ".join(word.form for word in tree) for tree in trees])
    right = [row[: len(t)].tolist() == [word.head for word in t] for row, t in zip(found, trees, strict=True)]
    assert np.mean(right) >= 0.99


def test_markup_gives_a_tree():
    assert tree_from_markup("is there:expl (a:det cube (behind:case it):nmod):nsubj") == [
        ("is", "VERB", 0, "root"),
        ("there", "PRON", 1, "expl"),
        ("a", "DET", 4, "det"),
        ("cube", "NOUN", 1, "nsubj"),
        ("behind", "ADP", 6, "case"),
        ("it", "PRON", 4, "nmod"),
    ]


def test_clevr_questions_get_their_constructed_trees(parse):
    rng = random.Random(1)
    trees = [clevr(rng, ()) for _ in range(150)]
    heads = [[word.head for word in tree] for tree in trees]
    assert all(map(is_tree, heads))
    found, _ = parse([" ".join(word.form for word in tree) for tree in trees])
    assert np.mean([row[: len(h)].tolist() == h for row, h in zip(found, heads, strict=True)]) >= 0.95


def test_new_vocabulary_changes_nothing_until_it_is_trained(parser):
    words = tokenize(["Is the zxqv red?"]).to_tensor()
    wider = extended(parser, features.choose_vocabulary(["zxqv"]))
    before, after = parser.feature_ids(words), wider.feature_ids(words)
    assert before[0, 2, 0] == features.UNKNOWN != after[0, 2, 0]
    np.testing.assert_array_equal(parser.encode(before, words != ""), wider.encode(after, words != ""))
    assert wider.trainable_weights


def test_nonsense_still_gets_a_tree_with_one_root(parse):
    rng = random.Random(0)
    lengths = [1, 2, 3, 5, 8, 30, 100] * 4
    vocabulary = ["the", "of", "is", "run", "zxqv", "7", "+", "猫"]
    heads, _ = parse([" ".join(rng.choices(vocabulary, k=length)) for length in lengths])
    assert all(is_tree(row[:length]) for row, length in zip(heads, lengths, strict=True))


def test_padding_and_companions_change_nothing(parse):
    together = parse(QUESTIONS, width=20)
    assert together.dtype == np.int32
    for index, question in enumerate(QUESTIONS):
        alone = parse([question])[:, 0]
        np.testing.assert_array_equal(together[:, index], np.pad(alone, [(0, 0), (0, 20 - alone.shape[1])]))


def test_an_empty_batch(parse):
    assert parse([], width=3).shape == (2, 0, 3)


def test_the_shipped_parser_is_small_and_frozen(parser):
    assert len((resources.files("lgcap_tf.language.parser") / "english.npz").read_bytes()) <= 3e6
    assert 4 * parser.count_params() < 6.5e6
    assert not parser.trainable_weights
    assert not Parser.from_config(parser.get_config()).trainable_weights


def test_survives_a_keras_file_and_a_saved_model(parser, parse, tmp_path):
    words = keras.Input([None], dtype="string")
    keras.Model(words, parser(words)).save(tmp_path / "model.keras")
    restored = keras.saving.load_model(tmp_path / "model.keras", safe_mode=True)

    archive = keras.export.ExportArchive()
    archive.track(restored)
    archive.add_endpoint(
        "serve",
        lambda questions: restored.layers[-1].parse(tokenize(questions).to_tensor("")),
        [tf.TensorSpec([None], tf.string)],
    )
    archive.write_out(tmp_path / "export", verbose=False)
    served = tf.saved_model.load(tmp_path / "export")
    np.testing.assert_array_equal(served.serve(QUESTIONS), parse(QUESTIONS))


def test_refuses_another_format(tmp_path):
    np.savez(tmp_path / "parser.npz", format_version=99)
    with pytest.raises(InputError, match="not a parser in format 1"):
        weights.load(tmp_path / "parser.npz")


def test_command_parses_a_question(capsys):
    assert main(["parse", "Is Dim Grey\nthe maximum?"]) == 0
    assert capsys.readouterr().out == "# text = Is Dim Grey the maximum?\n" + conllu(
        "1 is AUX 5 cop",
        "2 dim PROPN 3 compound",
        "3 gray PROPN 5 nsubj",
        "4 the DET 5 det",
        "5 maximum NOUN 0 root",
    )


def test_command_keeps_a_files_tokens_and_comments(tmp_path, capsys):
    blank = conllu("1 I _ _ _", "2-3 don't _ _ _", "2 do _ _ _", "3 n't _ _ _", "4 KNOW _ _ _", "5 . _ _ _")
    parsed = conllu(
        "1 I PRON 4 nsubj",
        "2-3 don't _ _ _",
        "2 do AUX 4 aux",
        "3 n't PART 4 advmod",
        "4 KNOW VERB 0 root",
        "5 . PUNCT 4 punct",
    )
    content = f"\ufeff{conllu('1 Yes _ _ _')}# sent_id = 2\n{blank.rstrip()}".replace("\n", "\r\n")
    (tmp_path / "in.conllu.gz").write_bytes(gzip.compress(content.encode()))
    assert main(["parse", "--conllu", str(tmp_path / "in.conllu.gz")]) == 0
    assert capsys.readouterr().out == f"{conllu('1 Yes INTJ 0 root')}# sent_id = 2\n{parsed}"


@pytest.mark.parametrize(("question", "cause"), [("?", "no words"), ("a " * 1001, "limit is 1000")], ids=len)
def test_command_refuses_a_bad_question(capsys, question, cause):
    assert cause in refusal(capsys, "parse", question)


BAD_FILES = {
    "empty.conllu": (b"", "has no sentences"),
    "plain.txt": (b"# hello\nIs it red?\n", "line 2: expected 10 tab-separated columns"),
    "gap.conllu": (conllu("1 a _ _ _", "3 b _ _ _").encode(), "line 2: expected word 2"),
    "latin.conllu": (conllu("1 a _ _ _", "2 é _ _ _").encode("latin-1"), "line 2: the text is not UTF-8"),
    "cut.conllu.gz": (gzip.compress(DOGS_BARK.encode())[:-12], "not a whole gzip file"),
    "long.conllu": (conllu(*(f"{n + 1} a _ _ _" for n in range(MAX_WORDS + 1))).encode(), "at most 1000"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_command_refuses_a_bad_file(tmp_path, capsys, name):
    content, cause = BAD_FILES[name]
    (tmp_path / name).write_bytes(content)
    message = refusal(capsys, "parse", "--conllu", tmp_path / name)
    assert name in message
    assert cause in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (DOGS_BARK, "no *dev.conllu"),
        (conllu("1 a _ 0 root"), "line 1: '_' is not a universal tag"),
        (conllu("1 a X 5 root"), "line 1: head '5'"),
        (conllu("1 a X 0 top"), "line 1: 'top' is not a universal relation"),
    ],
)
def test_training_refuses_a_bad_treebank(tmp_path, capsys, content, cause):
    (tmp_path / "train.conllu").write_text(content)
    assert cause in refusal(capsys, "train-parser", "--treebanks", tmp_path, "--out", tmp_path / "out.npz")


@pytest.mark.parametrize(
    ("name", "cause"), [("absent.npz", "is not a file"), ("text.npz", "is not a parser")]
)
def test_training_refuses_a_bad_start(tmp_path, capsys, name, cause):
    (tmp_path / "text.npz").write_text(DOGS_BARK)
    options = ["--treebanks", tmp_path, "--out", tmp_path / "out.npz", "--init", tmp_path / name]
    assert cause in refusal(capsys, "train-parser", *options)


def test_training_learns_a_tiny_treebank(tmp_path):
    sentence = conllu(
        "1 The DET 3 det",
        "2 old ADJ 3 amod",
        "3 dog NOUN 4 nsubj",
        "4 chased VERB 0 root",
        "5 a DET 6 det",
        "6 cat NOUN 4 obj",
    )
    for split in ("train", "dev"):
        (tmp_path / f"made-up-{split}.conllu").write_text(sentence)
    out = tmp_path / "new" / "parser.npz"
    assert main(["train-parser", "--treebanks", str(tmp_path), "--out", str(out), "--epochs", "12"]) == 0
    heads, _ = weights.load(out).parse(tokenize(["The old dog chased a cat."]).to_tensor())
    assert heads.numpy().tolist() == [[3, 3, 4, 0, 6, 4]]
