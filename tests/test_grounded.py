"""A question about a colour that the chart lacks gets no confident answer, in any interface."""

import csv
import json
import math
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lgcap_tf
from lgcap_tf.deploy.client import Client
from lgcap_tf.deploy.export import export
from lgcap_tf.deploy.server import serving
from lgcap_tf.layers import Presence
from lgcap_tf.models.losses import presence_loss
from lgcap_tf.synthetic.figures.colours import COLOURS
from lgcap_tf.synthetic.figures.dataset import GeneratedSplit
from lgcap_tf.synthetic.figures.drawing import draw
from lgcap_tf.train.fine_tuning import extended, inherited_recipe
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.runs import PRESETS

CHART = PRESETS / "chart.png"
PROPER, ABSENT, UNKNOWN = "Is Red the maximum?", "Is Red greater than Magenta?", "Is Mauve the maximum?"


@pytest.fixture(scope="module")
def preset():
    return lgcap_tf.load("figureqa")


def test_a_question_is_as_grounded_as_its_worst_word():
    keys = np.array([[[1, 0], [0, 1]], [[1, 0], [-1, 0]]], "float32")  # two images of two cells
    queries = np.array([[[9, 0], [-3, 2], [0, -5]]] * 2, "float32")  # a question each, of three words
    occupied = np.array([[True, True, False]] * 2)
    log_odds = Presence()(keys, keys, queries, queries, occupied, rivals=2)
    # The words' best matches are 9 and 2 in the first image, and 9 and 3 in the second.
    assert_allclose(log_odds, [[-math.log(math.exp(-9) + math.exp(-best)) for best in (2, 3)]] * 2, rtol=1e-6)


def test_the_rivals_together_weigh_half_as_much_as_the_own_image():
    log_odds, image = np.array([[50, 0, 0], [0, 50, 0], [-50, -50, 0]], "float32"), np.arange(3)
    assert float(presence_loss(log_odds, image)) == pytest.approx(math.log(2) * (0.5 + 0.5 + 1) / 3)
    assert float(presence_loss(log_odds[:, :1], image)) == pytest.approx((math.log(2) + 50) / 3)


def test_the_preset_tells_absent_colours_from_present_ones(preset):
    rng, proper, absent = random.Random(0), [], []
    for figure, facts in GeneratedSplit("validation2", 60, seed=98).figures():
        lacking = [colour for colour in COLOURS if colour not in figure.colours]
        spoilt = [fact._replace(colours=(*fact.colours[:-1], rng.choice(lacking))) for fact in facts]
        for answers, asked in ((proper, facts), (absent, spoilt)):
            answers += preset.answer([draw(figure)], [fact.text for fact in asked])
    assert np.mean([answer.grounded for answer in proper]) > 0.97
    assert np.mean([answer.grounded for answer in absent]) < 0.1
    assert max(answer.probability for answer in absent if not answer.grounded) < 0.551


def test_python_and_grpc_agree(preset, tmp_path):
    questions = [PROPER, ABSENT, UNKNOWN]
    export(preset, tmp_path)
    with serving(tmp_path, "lgcap", 0) as server, Client(server.address) as client:
        for answers in (preset.answer([CHART], questions), client.answer([CHART], questions)):
            assert json.dumps([answer.grounded for answer in answers]) == "[true, false, false]"
            assert [answer.probability > 0.551 for answer in answers] == [True, False, False]
    probabilities = preset.predict({"image_bytes": [CHART], "question": [ABSENT]})
    assert probabilities.sum() == pytest.approx(1) and probabilities.max() < 0.551


def test_the_command_says_so(lgcap):
    assert "cannot find in the image" in lgcap("predict", "figureqa", CHART, ABSENT)[1]
    assert json.loads(lgcap("predict", "figureqa", CHART, ABSENT, "--json")[1])["grounded"] is False


def test_a_tables_predictions_say_so(lgcap, tmp_path):
    (tmp_path / "chart.png").write_bytes(CHART.read_bytes())
    rows = [f"chart.png,{question},yes,test" for question in (PROPER, ABSENT, UNKNOWN)]
    (tmp_path / "questions.csv").write_text("\n".join(["image,question,answer,split", *rows]))
    data = ("--dataset", "vqa", "--data-dir", tmp_path / "questions.csv", "--split", "test")
    status, out, _ = lgcap("evaluate", "figureqa", *data, "--predictions", tmp_path / "answers.csv")
    assert status == 0 and "not grounded: 66.67%" in out
    with (tmp_path / "answers.csv").open(encoding="utf-8-sig") as file:
        assert [row["grounded"] for row in csv.DictReader(file)] == ["True", "False", "False"]


def test_it_cannot_be_learned_without_rivals():
    with pytest.raises(lgcap_tf.InputError, match="groups of 2 images or more"):
        load_recipe("figureqa", "fast", ["group_images=1"])


def test_fine_tuning_on_a_table_drops_the_check_and_keeps_the_answers(preset):
    assert inherited_recipe(preset, "figureqa", "fast", []).model.grounded
    assert not inherited_recipe(preset, "vqa", "fast", []).model.grounded
    unchecked = extended(preset, [], [], {})
    assert not inherited_recipe(unchecked, "figureqa", "fast", []).model.grounded
    (before,), (after,) = (model.answer([CHART], [PROPER]) for model in (preset, unchecked))
    assert after == (before.text, pytest.approx(before.probability), [], None)
