import json
import random
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from lgcap_tf.data.clevr import QUESTION_TYPES
from lgcap_tf.data.records import UNKNOWN
from lgcap_tf.settings import SceneSettings
from lgcap_tf.synthetic.scenes import dataset
from lgcap_tf.synthetic.scenes.dataset import GeneratedSplit, generated_splits, write_splits
from lgcap_tf.synthetic.scenes.grammar import MAX_TOKENS, SYNONYMS, marked_up, plain_text
from lgcap_tf.synthetic.scenes.meaning import Description, Link, Meaning
from lgcap_tf.synthetic.scenes.programs import (
    ANSWERS,
    SceneTable,
    Step,
    answer,
    degenerate,
    execute,
    program_from_official,
)
from lgcap_tf.synthetic.scenes.scene import Scene, Thing, from_official

# From left to right, with x to the right and y behind.
SCENE = Scene(
    (
        Thing("cube", "red", "large", "metal", (-2, 0, 0.7), 0),
        Thing("sphere", "red", "small", "rubber", (-1, 2, 0.35), 0),
        Thing("cube", "blue", "small", "rubber", (1, -2, 0.35), 0),
        Thing("cylinder", "green", "large", "rubber", (2, 1, 0.7), 0),
    ),
    right=(1, 0, 0),
    behind=(0, 1, 0),
)
ANYTHING, CUBE, BALL = Description({}), Description({"shape": "cube"}), Description({"shape": "sphere"})
RED, GREEN, BLUE = (Description({"color": colour}) for colour in ("red", "green", "blue"))


def linked(description, **anchors):
    return description._replace(links=tuple(Link(*item) for item in anchors.items()))


def program(function, *subjects):
    return Meaning(function, subjects).program()


def settings(**changes):
    small = {"train_scenes": 12, "validation_scenes": 3, "questions_per_scene": 6, "scenes_per_question": 4}
    return SceneSettings(**small | {"most_objects": 6, "scene_width": 48, "seed": 0} | changes)


@pytest.fixture(scope="module")
def scenes():
    return GeneratedSplit("train", 200, 0).scenes()


@pytest.fixture(scope="module")
def own(scenes):
    return list(GeneratedSplit("val", len(scenes), 0).questions(scenes))


@pytest.fixture(scope="module")
def shared(scenes):
    split = GeneratedSplit("train", len(scenes), 0, questions_per_scene=20, scenes_per_question=8)
    return list(split.questions(scenes))


@pytest.mark.parametrize(
    ("function", "subjects", "expected"),
    [
        ("count", [ANYTHING], "4"),
        ("count", [linked(ANYTHING, right=BALL)], "2"),
        ("count", [linked(ANYTHING, material=BALL)], "2"),
        ("count", [Description({}, either=(RED, CUBE))], "3"),
        ("exist", [linked(ANYTHING, behind=BALL)], "no"),
        ("query_color", [linked(CUBE, right=BALL)], "blue"),
        ("query_material", [linked(ANYTHING, left=BLUE, front=GREEN)], "metal"),
        ("query_shape", [linked(ANYTHING, size=linked(CUBE, left=BALL))], "cylinder"),
        ("equal_size", [BALL, BLUE], "yes"),
        ("equal_integer", [RED, CUBE], "yes"),
        ("less_than", [BALL, CUBE], "yes"),
        ("greater_than", [RED, CUBE], "no"),
        ("query_color", [CUBE], None),
        ("count", [linked(ANYTHING, left=Description({"color": "cyan"}))], None),
    ],
)
def test_programs_answer_as_worked_out(function, subjects, expected):
    assert answer(program(function, *subjects), SCENE) == expected


@pytest.mark.parametrize(("name", "values"), [("function", "value_inputs"), ("type", "side_inputs")])
def test_reads_both_official_spellings(name, values):
    steps = [("scene", [], []), ("filter_color", [0], ["red"]), ("count", [1], [])]
    records = [dict(zip((name, "inputs", values), step, strict=True)) for step in steps]
    assert answer(program_from_official(records), SCENE) == "2"


def test_refuses_an_unknown_function():
    with pytest.raises(ValueError, match="'juggle' is not one of"):
        answer([Step("juggle")], SCENE)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (program("query_color", linked(CUBE, right=BALL)), False),
        (program("query_color", linked(BALL, left=GREEN)), True),
        (program("query_color", linked(ANYTHING, left=BLUE, front=GREEN)), False),
        (program("query_color", linked(ANYTHING, left=BALL, front=GREEN)), True),
        (program("equal_size", BALL, BLUE), False),
        (program("equal_size", Description({"shape": "cylinder"}), GREEN), True),
    ],
)
def test_finds_needless_relations_and_self_comparisons(steps, expected):
    table = SceneTable([SCENE])
    assert degenerate(steps, table, execute(steps, table)).tolist() == [expected]


def test_every_question_is_well_posed_and_rightly_answered(scenes, own, shared):
    table = SceneTable(scenes)
    for asked in own + shared:
        steps = asked.meaning.program()
        outcome = execute(steps, table)
        found = np.full(len(scenes), -1)
        sound = ~degenerate(steps, table, outcome)
        found[outcome.scenes[sound]] = outcome.results[-1][sound]
        assert found[asked.scenes].tolist() == asked.answers.tolist(), asked.text


def test_a_block_of_scenes_answers_as_each_does_alone(scenes):
    steps = program("count", linked(ANYTHING, left=CUBE))
    rows, results = execute(steps, SceneTable(scenes), slice(20, 50))
    alone = {row: found for row in range(20, 50) if (found := answer(steps, scenes[row]))}
    assert {row: ANSWERS[found] for row, found in zip(rows, results[-1], strict=True)} == alone
    assert 0 < len(alone) < 30


def test_questions_have_the_mix_and_the_balance_of_clevr(own):
    tasks = Counter(asked.meaning.function.split("_")[0] for asked in own)
    assert [tasks[task] / len(own) for task in ("count", "exist", "query")] == pytest.approx(
        [0.3, 0.18, 0.4], abs=0.02
    )
    assert 8 < np.mean([len(asked.meaning.program()) for asked in own]) < 9
    pairs = Counter((asked.meaning.function, asked.answers[0]) for asked in own)
    commonest = {function: count for (function, _), count in reversed(pairs.most_common())}
    assert sum(commonest.values()) / len(own) < 0.46


def test_a_shared_wording_has_no_best_answer(scenes, shared):
    several = [asked for asked in shared if len(asked.scenes) > 1]
    for asked in several:
        (_, first), (_, second) = Counter(asked.answers.tolist()).most_common(2)
        assert first == second
    loads = np.bincount(np.concatenate([asked.scenes for asked in shared]), minlength=len(scenes))
    assert 15 <= loads.min() <= loads.max() <= 23
    assert loads.sum() / len(shared) == pytest.approx(8, rel=0.25)


def test_the_text_names_each_value_and_relation_of_its_program(own):
    canonical = {word: value for value, words in SYNONYMS.items() for word in words}
    nameable = {*ANSWERS, "left", "right", "front", "behind"}
    for asked in own:
        words = asked.text.lower().replace("how big", "").replace(";", "").rstrip("?").split()
        values = [canonical.get(stem, stem) for stem in (word.removesuffix("s") for word in words)]
        named = Counter(value for value in values if value in nameable)
        assert named == Counter(step.value for step in asked.meaning.program() if step.value), asked.text


def test_the_longest_meaning_is_worded_within_the_limit():
    full = Description({"size": "small", "color": "red", "material": "metal", "shape": "cube"})
    meaning = Meaning("count", (linked(full, left=linked(full, right=linked(full, left=full))),))
    rng = random.Random(0)
    texts = {plain_text(marked_up(meaning, rng)) for _ in range(300)}
    assert max(len(text.replace(";", " ;").split()) for text in texts) <= MAX_TOKENS
    assert len(texts) > 250


def test_splits_are_lazy(monkeypatch):
    monkeypatch.setattr(dataset, "sample_scene", None)
    splits = generated_splits(settings(), cogent=False)
    assert list(splits) == ["train", "val", "test"]
    assert splits["train"].question_types == QUESTION_TYPES
    assert splits["train"].origin != generated_splits(settings(seed=1), cogent=False)["train"].origin


def test_cogent_splits_are_disjoint_and_repeatable():
    splits = generated_splits(settings(), cogent=True)
    assert list(splits) == ["trainA", "valA", "valB", "testA", "testB"]
    images = []
    for name, split in splits.items():
        examples = list(split.read().items)
        questions = [question for example in examples for question in example.questions]
        assert questions == [question for example in split.read().items for question in example.questions]
        assert [question.number for question in questions] == list(range(len(questions)))
        assert {question.answer == UNKNOWN for question in questions} == {name.startswith("test")}
        assert name == "trainA" or len(questions) == 30
        images += [example.image() for example in examples[:3]]
    assert images[0].shape == (32, 48, 4)
    assert len({image.tobytes() for image in images}) == len(images)


@pytest.mark.parametrize(
    ("name", "colours"), [("valA", "gray blue brown yellow"), ("valB", "red green purple cyan")]
)
def test_a_splits_name_sets_its_condition(name, colours):
    things = [thing for scene in GeneratedSplit(name, 30, 0).scenes() for thing in scene.things]
    assert {thing.color for thing in things if thing.shape == "cube"} == set(colours.split())


@pytest.mark.parametrize("count", [1, 40])
def test_every_scene_gets_a_question(count):
    sparse = settings(train_scenes=count, questions_per_scene=1, scenes_per_question=16)
    examples = list(generated_splits(sparse, cogent=False)["train"].read().items)
    assert len(examples) == count
    assert all(example.questions for example in examples)


def test_written_programs_give_the_written_answers(tmp_path):
    write_splits(tmp_path, cogent=False, count=2, seed=0)

    def read(split, kind):
        return json.loads((tmp_path / kind / f"CLEVR_{split}_{kind}.json").read_text())[kind]

    scenes, questions = read("train", "scenes"), read("train", "questions")
    assert len(questions) == 20
    for question in questions:
        scene = from_official(scenes[question["image_index"]])
        assert answer(program_from_official(question["program"]), scene) == question["answer"]
    unanswered = read("test", "questions")[0]
    assert not {"answer", "program"} & set(unanswered)
    with Image.open(tmp_path / "images" / "test" / unanswered["image_filename"]) as image:
        assert (image.size, image.mode) == ((480, 320), "RGBA")
