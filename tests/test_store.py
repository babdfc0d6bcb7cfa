"""The reader, the store and its batches."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from lgcap_tf.data.batches import Batches
from lgcap_tf.data.figureqa import find_splits
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.errors import InputError


@pytest.fixture
def split(official_layout, tmp_path):
    return shutil.copytree(official_layout / "validation1", tmp_path / "validation1")


@pytest.fixture
def build(model, tmp_path):
    def build(folder, preprocessor=model.preprocessor):
        return open_store(find_splits(folder)[folder.name], preprocessor, tmp_path / "cache")

    return build


def edit_pairs(folder, change):
    content = json.loads((folder / "qa_pairs.json").read_text())
    change(content["qa_pairs"])
    (folder / "qa_pairs.json").write_text(json.dumps(content))


def test_batches_hold_every_question_once_as_predict_would_prepare_it(split, build, model):
    edit_pairs(split, np.random.default_rng(0).shuffle)
    pairs = json.loads((split / "qa_pairs.json").read_text())["qa_pairs"]
    store = build(split)
    numbers = store.questions()[0]["number"]
    assert sorted(numbers) == list(range(len(pairs)))

    batches = list(Batches(store, model.preprocessor, model.labels).in_order(30))
    assert len(batches) > 1
    assert np.concatenate([batch.labels for batch in batches]).tolist() == [
        pairs[n]["answer"] for n in numbers
    ]
    last, pair = batches[-1].inputs, pairs[numbers[-1]]
    png = (split / f"png/{pair['image_index']}.png").read_bytes()
    direct = model.prepare(
        tf.constant([png]), tf.constant([0]), tf.constant([pair["question_string"]])
    ).inputs
    for name in direct.keys() - {"image"}:
        assert np.allclose(direct[name][0].numpy(), last[name][-1], atol=2e-3), name


def test_shuffled_batches_cover_each_image_once_an_epoch(official_layout, build, model):
    batches = Batches(build(official_layout / "train1"), model.preprocessor, model.labels)

    def images_seen(seed):
        return [
            row.tobytes()
            for batch in batches.shuffled(4, 3, seed).take(15)
            for row in batch.inputs["outlines"].numpy()
        ]

    assert list(Counter(images_seen(0)).values()) == [2] * 30
    assert images_seen(0) == images_seen(0) != images_seen(1)

    rest, tenth = batches.store.hold_out()
    assert sorted([*rest.images, *tenth.images]) == list(range(30))


def test_a_store_is_reused_until_data_or_preprocessing_changes(split, build, new_model, tmp_path):
    def built():
        return {path.name: path.stat().st_mtime_ns for path in (tmp_path / "cache").glob("*.h5")}

    before, first = build(split).features(np.arange(2))["colours"], built()
    build(split)
    assert built() == first

    shutil.copy(split / "png/1.png", split / "png/0.png")
    assert np.array_equal(build(split).features(np.arange(1))["colours"][0], before[1])
    edit_pairs(split, lambda pairs: pairs[0].update(question_string="Is Red the maximum?"))
    assert build(split).texts[0] == "Is Red the maximum?"
    assert built().keys() == first.keys()

    assert (
        build(split, new_model("tiny", "image.colours=8").preprocessor)
        .features(np.arange(1))["colours"]
        .shape[1]
        == 8
    )


@pytest.mark.parametrize("part", ["images", "tables", "parses"])
def test_a_damaged_store_is_rebuilt(split, build, tmp_path, part):
    count = len(build(split).question_table)
    (path,) = (tmp_path / "cache").glob(f"*.{part}.h5")
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[: len(content) // 2])
    assert len(build(split).question_table) == count


def test_json_as_windows_saves_it(split, build):
    clean = build(split).question_table
    text = json.dumps(json.loads((split / "qa_pairs.json").read_text()), indent=2)
    (split / "qa_pairs.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert np.array_equal(build(split).question_table, clean)


FAULTS = {
    r"needs .*2\.png, which is missing": lambda split: (split / "png/2.png").unlink(),
    r"3\.png: .*(truncated|corrupt)": lambda split: (split / "png/3.png").write_bytes(
        (split / "png/3.png").read_bytes()[:900]
    ),
    r"qa_pairs\.json: .*(malformed|truncated)": lambda split: (split / "qa_pairs.json").write_text(
        '{"qa_pairs": [{]'
    ),
    r"annotations\.json: ": lambda split: (split / "annotations.json").write_text("[1]"),
    r"qa_pairs\.json holds no questions": lambda split: edit_pairs(split, list.clear),
    r"`question_string`.*qa_pairs\[4\]": lambda split: edit_pairs(
        split, lambda pairs: pairs[4].pop("question_string")
    ),
    r"question 5 has no `answer`": lambda split: edit_pairs(split, lambda pairs: pairs[5].pop("answer")),
    r"qa_pairs\[6\]\.answer": lambda split: edit_pairs(split, lambda pairs: pairs[6].update(answer=2)),
    r"qa_pairs\.json: question 7: .*12 words": lambda split: edit_pairs(
        split, lambda pairs: pairs[7].update(question_string="red " * 12)
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_data_is_named_and_leaves_no_store(split, build, tmp_path, message):
    FAULTS[message](split)
    with pytest.raises(InputError, match=message):
        build(split)
    assert not list((tmp_path / "cache").glob("*.h5"))
