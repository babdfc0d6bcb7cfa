"""The reader of a user's table of questions."""

import json

import pytest

from lgcap_tf.data import table
from lgcap_tf.errors import InputError

CLEAN = """image,question,answer
photos/cat.jpg,"What is it, then?",cat
photos/dog.jpg,How many?,2
photos/cat.jpg,Is it black?,yes
"""
EXPECTED = [
    ("cat.jpg", [("What is it, then?", "cat"), ("Is it black?", "yes")]),
    ("dog.jpg", [("How many?", "2")]),
]


@pytest.fixture
def write(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("cat", "dog", "fox"):
        (tmp_path / f"photos/{name}.jpg").write_text(name)

    def write(text, name="t.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


def content(path):
    return {
        name: [(e.image.name, [(q.text, q.answer) for q in e.questions]) for e in split.read().items]
        for name, split in table.find_splits(path).items()
    }


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"it{separator}", "it,")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        separated(";").replace('"', ""),
        separated("\t"),
        separated(", "),
        "\ufeffsep=;\n" + separated(";"),
        "My questions,,\n\n" + CLEAN,
        CLEAN.replace("image,question,answer", " Image ,QUESTION,Answer,,"),
        CLEAN.replace(",cat", ", CAT ").replace("yes", "Yes\xa0").replace(",2", ",2.0"),
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN + "image,question,answer\n",
        CLEAN.replace("answer", "answer,split"),
        CLEAN.replace("photos/", ".\\Photos\\").replace("dog.jpg", "DOG.JPG"),
        CLEAN.replace("photos/", "C:\\Users\\me\\photos\\"),
        CLEAN.replace("photos/cat", "photos/../photos/Cat", 1),
    ],
)
def test_as_spreadsheets_save_it(write, text):
    assert content(write(text)) == {"t.csv": EXPECTED}


def test_json_lines_in_a_folder(write, tmp_path):
    rows = [
        {"Image": "photos/cat.jpg", "question": "What is it, then?", "answer": "Cat", "notes": [1]},
        {"image": str(tmp_path / "photos/dog.jpg"), "question": "How many?", "answer": 2},
        {"image": "photos/cat.jpg", "question": "Is it black?", "answer": True},
    ]
    write("\n\n".join(map(json.dumps, rows)), "t.jsonl")
    assert content(tmp_path) == {"t.jsonl": EXPECTED}
    write(CLEAN)
    with pytest.raises(InputError, match=r"give one of t\.csv, t\.jsonl"):
        content(tmp_path)


def test_splits_and_an_image_in_two_of_them(write, tmp_path, capsys):
    (tmp_path / "copy.jpg").write_text("cat")
    rows = [
        "photos/cat.jpg,q,a,Training",
        "photos/dog.jpg,q,a,dev",
        "copy.jpg,q,, TEST ",
        "photos/fox.jpg,q,,test",
    ]
    splits = content(write("\n".join(["image,question,answer,split", *rows])))
    assert {name: len(images) for name, images in splits.items()} == {"train": 1, "val": 1, "test": 2}
    (warning,) = capsys.readouterr().err.splitlines()
    assert (
        "1 of the images in test are also in train" in warning and "row 4 has the image of row 2" in warning
    )


def test_a_table_without_answers_numbers_its_questions_by_row(write):
    (split,) = table.find_splits(write("question,image\n\nWhy?,photos/cat.jpg\n")).values()
    assert [(q.number, q.answer) for e in split.read().items for q in e.questions] == [(3, "")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("image,question,answer\n,,\n", "holds no questions"),
        (CLEAN.replace("image", "file"), "needs a header .* 'file,question,answer'"),
        (CLEAN.replace("answer", "answer,Answer"), "names a column twice: answer"),
        (CLEAN.replace("many", "mañy").encode("cp1252"), r"not UTF-8 text \(line 3\)"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        (CLEAN.replace('"', ""), "row 2 has more cells than the header"),
        (CLEAN.replace("How", '"How'), "row 3: a quote is unclosed"),
        (CLEAN.replace("dog", "cow"), "row 3: there is no image 'photos/cow.jpg'"),
        (CLEAN.replace("dog", "d" * 5000), "row 3: there is no image"),
        (CLEAN.replace("photos/dog", "https://example.org/dog"), "row 3: .* is an address"),
        (
            CLEAN.replace("photos/cat", "C:/photos/cat", 1).replace("photos/dog", "D:/photos/cat"),
            "would both be",
        ),
        (CLEAN.replace("How many?", " "), "row 3: the question is missing"),
        (CLEAN.replace(",2", ""), "row 3: the answer is missing"),
        (CLEAN.replace("yes", "y" * 201), "row 4: the answer has over 200"),
        (CLEAN.replace("answer", "split"), "row 2: the split must be train, val or test, not 'cat'"),
        (
            CLEAN.replace("answer", "answer,split").replace(",cat", ",cat,train"),
            "row 3: the split is missing",
        ),
    ],
)
def test_errors_name_the_row_and_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        content(write(text))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("[1]", "row 2: expected one JSON object a line"),
        ('{"answer": ["a"]}', "row 2: the answer must be one"),
    ],
)
def test_errors_in_json_lines(write, line, message):
    with pytest.raises(InputError, match=message):
        content(write(f"\n{line}\n", "t.jsonl"))


def test_files_that_differ_only_in_case_are_not_guessed_at(write, tmp_path):
    (tmp_path / "photos/CAT.jpg").write_text("another")
    if len(list((tmp_path / "photos").iterdir())) < 4:
        pytest.skip("the file system ignores case")
    assert content(write(CLEAN)) == {"t.csv": EXPECTED}
    with pytest.raises(InputError, match=r"Cat\.jpg could be any of CAT\.jpg, cat\.jpg"):
        content(write(CLEAN.replace("cat.jpg", "Cat.jpg")))


def test_too_many_answers(write, monkeypatch):
    monkeypatch.setattr(table, "MAX_ANSWERS", 2)
    with pytest.raises(InputError, match="3 different answers; the limit is 2"):
        content(write(CLEAN))
