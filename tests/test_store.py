"""The reader, the store and its batches."""

import json
import shutil
from collections import Counter
from functools import partial
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from lgcap_tf.data import store_images, store_parses
from lgcap_tf.data.batches import Batches
from lgcap_tf.data.figureqa import find_splits
from lgcap_tf.data.records import Example, Examples, Question, Split
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.errors import InputError
from lgcap_tf.tasks.preprocessor import new_preprocessor
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.sampling import Sampler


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
        sampler = Sampler(batches, load_recipe("figureqa", "tiny", ["images_per_batch=4"]).training, seed)
        steps = islice(sampler.stream(0, [range(4)]), 15)
        return [row.tobytes() for (batch,) in steps for row in batch.inputs["outlines"].numpy()]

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


def test_other_questions_or_another_length_keep_the_images(split, build, new_model, tmp_path):
    build(split)
    (images,) = (tmp_path / "cache").glob("*.images.h5")
    written = images.stat().st_mtime_ns
    edit_pairs(split, lambda pairs: pairs[0].update(question_string="Is Xanadu the maximum?"))
    store = build(split, new_model("tiny", "language.max_words=13").preprocessor)
    assert "xanadu" in store.vocabulary()
    assert store.word_ids.shape[1] == 13
    assert [path.stat().st_mtime_ns for path in (tmp_path / "cache").glob("*.images.h5")] == [written]


@pytest.fixture(scope="module")
def small_pixels():
    return new_preprocessor(load_recipe("figureqa", "paper", ["image.size=48", "image.height=32"]))


def noise(number):
    return np.random.default_rng(number).integers(0, 256, (32, 48, 4), np.uint8)


def plain(number):
    """Unlike noise, it is stored compressed."""
    return np.full_like(noise(0), (number, 0, 0, 255))


def noise_split(size, draw=noise, groups=None):
    examples = [
        Example(at, partial(draw, at), [Question(at, f"Is it w{at}?", 0, "yes")], group=groups and groups[at])
        for at in range(size)
    ]
    return Split(
        "noise", "noise", True, lambda: "", lambda: Examples(size, examples), question_types=["exist"]
    )


@pytest.mark.parametrize("draw", [noise, plain])
def test_an_interrupted_store_is_taken_up_where_it_stopped(draw, small_pixels, tmp_path):
    def stop_at_40(number):
        if number == 40:
            raise KeyboardInterrupt
        return draw(number)

    with pytest.raises(KeyboardInterrupt):
        open_store(noise_split(50, stop_at_40), small_pixels, tmp_path)
    drawn = []
    store = open_store(noise_split(50, lambda at: drawn.append(at) or draw(at)), small_pixels, tmp_path)
    assert sorted(drawn) == list(range(32, 50))
    assert np.array_equal(store.features(store.images)["pixels"], [draw(at)[..., :3] for at in range(50)])
    assert len(store.question_table) == 50
    assert {path.suffix for path in tmp_path.iterdir()} <= {".h5", ".lock"}


def test_interrupted_parsing_is_taken_up_where_it_stopped(small_pixels, tmp_path, monkeypatch):
    whole, parsed = open_store(noise_split(9), small_pixels, tmp_path / "whole"), []
    by_builtin = store_parses._by_builtin

    def stop_after_four(*arguments):
        for texts, columns in by_builtin(*arguments):
            parsed.extend(texts)
            yield texts, columns
            if len(parsed) == 4:
                raise KeyboardInterrupt

    for name, value in {"_by_builtin": stop_after_four, "_QUESTIONS_A_PARSE": 2, "_SAVE_SECONDS": 0}.items():
        monkeypatch.setattr(store_parses, name, value)
    with pytest.raises(KeyboardInterrupt):
        open_store(noise_split(9), small_pixels, tmp_path)
    store = open_store(noise_split(9), small_pixels, tmp_path)
    assert sorted(parsed) == list(range(9))
    np.testing.assert_equal((store.heads, store.tags), (whole.heads, whole.tags))


def test_an_image_gets_the_same_dropout_in_any_share(small_pixels, tmp_path):
    batches = Batches(open_store(noise_split(8), small_pixels, tmp_path), small_pixels, ["yes"])
    batches._features = lambda images: {"features": np.ones((len(images), 50, 50), "float16")}
    sampler = Sampler(batches, load_recipe("clevr", "tiny").training, seed=0)
    (whole,), halves = sampler.at(3, [range(8)]), sampler.at(3, [range(4), range(4, 8)])
    features = whole.inputs["features"]
    assert np.array_equal(features, np.concatenate([half.inputs["features"] for half in halves]))
    assert (np.mean(features == 0), features.mean()) == pytest.approx((0.1, 1), abs=0.01)
    assert not np.array_equal(features[:4], features[4:])


def test_disk_space_is_checked_first(small_pixels, tmp_path, monkeypatch):
    monkeypatch.setattr(store_images.shutil, "disk_usage", lambda _: SimpleNamespace(free=2000))
    with pytest.raises(InputError, match=r"need 230kB in .*, which has 2.00kB free"):
        open_store(noise_split(50), small_pixels, tmp_path)
    assert [path.suffix for path in tmp_path.iterdir()] in ([], [".lock"])


@pytest.mark.parametrize("groups", [[1, 2, 1], [10, 20, 10]])
def test_a_few_images_still_give_a_hold_out_with_its_own_words(small_pixels, tmp_path, groups):
    rest, held = open_store(noise_split(3, groups=groups), small_pixels, tmp_path).hold_out()
    assert {tuple(rest.images), tuple(held.images)} == {(0, 2), (1,)}
    for view in (rest, held):
        assert view.vocabulary() == ["is", "it", *(f"w{number}" for number in view.images)]
        assert view.question_types == ("exist",)


def test_blank_batches_differ_only_in_their_images(small_pixels, tmp_path):
    batches = Batches(open_store(noise_split(3), small_pixels, tmp_path), small_pixels, ["yes"])
    (blank,), (seen,) = batches.blank().in_order(8), batches.in_order(8)
    assert np.array_equal(blank.inputs.pop("pixels"), np.full_like(seen.inputs["pixels"], 128))
    assert seen.inputs.pop("pixels").std() > 0
    np.testing.assert_equal(blank, seen)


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
