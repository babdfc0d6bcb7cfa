"""The reader of CLEVR's layout."""

import json
import tracemalloc

import pytest

from lgcap_tf.data.clevr import QUESTION_TYPES, find_splits
from lgcap_tf.data.datasets import DATASETS
from lgcap_tf.data.records import NO_TYPE, UNKNOWN
from lgcap_tf.errors import InputError


def record(image=0, **fields):
    return {"image_index": image, "question": "How many cubes are there?", "answer": "1"} | fields


def write(root, split="val", records=None):
    (root / "images" / split).mkdir(parents=True)
    for index in range(2):
        (root / "images" / split / f"CLEVR_{split}_{index:06d}.png").touch()
    file = root / "questions" / f"CLEVR_{split}_questions.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"info": {}, "questions": [record()] if records is None else records}))
    return file


def questions(path):
    (split,) = find_splits(path).values()
    return sorted(question for example in split.read().items for question in example.questions)


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (".", ["train", "val"]),
        ("CLEVR_v1.0", ["train", "val"]),
        ("CLEVR_v1.0/questions", ["train", "val"]),
        ("CLEVR_v1.0/images/val", ["val"]),
        ("CLEVR_v1.0/questions/CLEVR_train_questions.json", ["train"]),
    ],
)
def test_every_way_to_name_the_data(tmp_path, given, names):
    for split in ("train", "val"):
        write(tmp_path / "CLEVR_v1.0", split)
    splits = find_splits(tmp_path / given)
    assert list(splits) == names
    assert all(split.read().size == 1 for split in splits.values())


def test_questions_keep_their_order_and_are_grouped_by_image(tmp_path):
    write(tmp_path, records=[record(1), record(0), record(1, image_filename="CLEVR_val_000001.png")])
    examples = find_splits(tmp_path)["val"].read().items
    assert [(e.number, [q.number for q in e.questions]) for e in examples] == [(0, [1]), (1, [0, 2])]


def test_answers_of_any_json_type(tmp_path):
    answers = [True, False, 0, 3, 2.0, "Red ", "10"]
    write(tmp_path, records=[record(answer=answer) for answer in answers])
    assert [q.answer for q in questions(tmp_path)] == ["yes", "no", "0", "3", "2", "red", "10"]


@pytest.mark.parametrize("key", ["function", "type"])
def test_the_last_function_gives_the_type(tmp_path, key):
    functions = ["count", "exist", "less_than", "query_color", "equal_shape", "unheard_of"]
    write(tmp_path, records=[record(program=[{key: "scene"}, {key: last}]) for last in functions])
    assert [q.type_id for q in questions(tmp_path)] == [*range(len(QUESTION_TYPES)), NO_TYPE]


def test_a_test_split_with_a_byte_order_mark(tmp_path):
    file = write(tmp_path, "test", [{"image_index": 0, "question": "Is it grün?"}])
    file.write_text(json.dumps(json.loads(file.read_text()), ensure_ascii=False), "utf-8-sig")
    assert questions(tmp_path) == [(0, "Is it grün?", NO_TYPE, UNKNOWN)]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "holds no questions"),
        ([record(), {"image_index": 0}], "question 1: .* field `question`"),
        ([record(), record(answer=None)], "question 1 has no `answer`"),
        ([record(), record(7)], "question 1 needs .*CLEVR_val_000007.png"),
        ([record(answer=["red"])], "question 0: .*answer"),
    ],
)
def test_a_bad_record_is_named(tmp_path, records, message):
    write(tmp_path, records=records)
    with pytest.raises(InputError, match=message):
        questions(tmp_path)


def test_a_bad_file_or_folder_is_named(tmp_path):
    file = write(tmp_path / "one", records=[record()] * 3)
    text = file.read_text()
    for content, message in [
        (text[:-20].encode(), "question 2: parse error"),
        (text.encode("utf-16"), "not UTF-8"),
    ]:
        file.write_bytes(content)
        with pytest.raises(InputError, match=message):
            questions(file)
    write(tmp_path / "two")
    (tmp_path / "empty").mkdir()
    for path, message in [
        (".", "choose from one, two"),
        ("empty", "found no questions"),
        ("x", "not a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            find_splits(tmp_path / path)


def test_the_revision_follows_the_files(tmp_path):
    write(tmp_path)
    split = find_splits(tmp_path)["val"]
    before = split.revision()
    (tmp_path / "images/val/CLEVR_val_000000.png").write_bytes(b"new")
    assert split.revision() != before


@pytest.mark.parametrize("name", ["val", "valA", "valB", "testA", "testB"])
def test_a_lone_evaluation_split_is_never_trained_on(tmp_path, name):
    write(tmp_path, name)
    with pytest.raises(InputError, match="never trained on"):
        DATASETS["clevr"].training_split(find_splits(tmp_path))


def test_the_file_is_never_whole_in_memory(tmp_path):
    program = [{"function": "filter_color", "inputs": [0], "value_inputs": ["red"]}] * 20
    file = write(tmp_path, records=[record(program=program)] * 5000)
    tracemalloc.start()
    try:
        assert len(questions(tmp_path)) == 5000
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_cogent_trains_only_on_condition_a(tmp_path):
    write(tmp_path, "train")
    cogent = DATASETS["clevr-cogent"]
    with pytest.raises(InputError, match="only condition A"):
        cogent.training_split(cogent.find_splits(tmp_path, {}))
