"""`fit` and `evaluate`, as users run them."""

import csv
import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import lgcap_tf
from lgcap_tf.cli import main
from lgcap_tf.data.clevr import QUESTION_TYPES
from lgcap_tf.train.fine_tuning import extended
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.sampling import count_steps

FIT = ("fit", "--dataset", "figureqa")


def pairs_of(folder):
    return json.loads((folder / "qa_pairs.json").read_text())["qa_pairs"]


@pytest.fixture(scope="module")
def run(official_layout, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "tiny"
    assert main([*FIT, "--recipe", "tiny", "--data-dir", str(official_layout), "--out", str(out)]) == 0
    return out


def test_the_run_folder_holds_the_best_model(run, lgcap):
    metrics = json.loads((run / "metrics.json").read_text())
    validated = {
        entry["step"]: entry["validation_accuracy"]
        for entry in metrics["history"]
        if "validation_accuracy" in entry
    }
    assert list(validated) == [30, 60]
    assert [scores["split"] for scores in metrics["scores"]] == ["validation1", "validation2"]
    assert json.loads(lgcap("evaluate", run, "--json")[1])["accuracy"] == max(validated.values())
    assert "capsule_width: 8" in (run / "recipe.yaml").read_text()
    assert Image.open(run / "curves.png").width > 500
    (events,) = (run / "tensorboard").iterdir()
    assert any(
        b"validation_accuracy" in record for record in tf.data.TFRecordDataset(events).as_numpy_iterator()
    )


def test_evaluate_scores_what_the_model_answers(run, official_layout, lgcap):
    folder = official_layout / "validation2"
    pairs = pairs_of(folder)
    answers = lgcap_tf.load(run).answer(
        [folder / f"png/{pair['image_index']}.png" for pair in pairs],
        [pair["question_string"] for pair in pairs],
    )
    right = [(answer.text == "yes") == pair["answer"] for answer, pair in zip(answers, pairs, strict=True)]
    pies = [hit for hit, pair in zip(right, pairs, strict=True) if pair["image_index"] == 3]
    smoothest = [hit for hit, pair in zip(right, pairs, strict=True) if pair["question_id"] == 8]

    scores = json.loads(lgcap("evaluate", run / "model.keras", "--data-dir", folder, "--json")[1])
    assert (scores["count"], scores["generated"]) == (len(pairs), False)
    assert scores["accuracy"] == pytest.approx(sum(right) / len(right))
    assert scores["by_figure_type"]["pie"] == pytest.approx(sum(pies) / len(pies))
    assert scores["by_type"]["smoothest"] == pytest.approx(sum(smoothest) / len(smoothest))
    assert scores["parse_agreement_by_layer"][0] > scores["uniform_parse_agreement_by_layer"][0]
    assert 0 < scores["uniform_routing_accuracy"] < 1


def test_predictions_for_a_split_without_answers(run, official_layout, lgcap, tmp_path):
    folder = shutil.copytree(official_layout / "no_annot_test1", tmp_path / "no_annot_test1")
    pairs = pairs_of(folder)[::-1]
    for pair, text in zip(pairs, ("=1+1", "3-4", "a;=b"), strict=False):
        pair["question_string"] = text
    (folder / "qa_pairs.json").write_text(json.dumps({"qa_pairs": pairs}))

    status, _, error = lgcap("evaluate", run, "--data-dir", folder)
    assert status == 2 and "--predictions" in error
    assert "must end in .csv" in lgcap("evaluate", run, "--predictions", run / "model.keras")[2]
    assert lgcap("evaluate", run, "--data-dir", folder, "--predictions", tmp_path / "answers.csv")[0] == 0
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text().splitlines()))
    assert [row["question_string"] for row in rows] == ["'=1+1", "'3-4", "a;'=b"] + [
        pair["question_string"] for pair in pairs[3:]
    ]
    assert [int(row["image_index"]) for row in rows] == [pair["image_index"] for pair in pairs]
    assert {row["answer"] for row in rows} <= {"0", "1"}


def test_an_answer_that_training_never_had_is_wrong_and_reported(official_layout, lgcap, tmp_path):
    root = shutil.copytree(official_layout, tmp_path / "data")
    only_no = [pair for pair in pairs_of(root / "train1") if not pair["answer"]]
    (root / "train1/qa_pairs.json").write_text(json.dumps({"qa_pairs": only_no}))
    answers = [pair["answer"] for pair in pairs_of(root / "validation1")]

    status, out, _ = lgcap(
        *FIT, "--recipe", "tiny", "--set", "steps=1", "--data-dir", root, "--out", tmp_path / "run"
    )
    assert status == 0
    assert f"validation1: {answers.count(0) / len(answers):.2%}" in out
    assert f'{answers.count(1)} counted as wrong: their answer, "yes"' in out
    assert "has not beaten the majority answer" in out


def test_the_paper_recipe_trains_on_one_split_and_holds_out_a_tenth(official_layout, lgcap, tmp_path):
    folder, short = official_layout / "train1", ("--set", "steps=2", "images_per_batch=4")
    assert lgcap(*FIT, "--recipe", "paper", *short, "--data-dir", folder, "--out", tmp_path / "run")[0] == 0
    scores = json.loads(lgcap("evaluate", tmp_path / "run", "--data-dir", folder, "--json")[1])
    assert scores["split"] == "the held-out tenth of train1"
    assert 0 < scores["count"] < len(pairs_of(folder)) / 3


def test_bad_input_stops_fit_before_it_makes_a_folder(official_layout, run, lgcap, tmp_path):
    root = shutil.copytree(official_layout, tmp_path / "data")
    (root / "validation2/png/1.png").write_text("not an image")
    before = (run / "model.keras").read_bytes()
    for arguments, message in [
        (("--data-dir", root), "validation2/png/1.png"),
        (("--data-dir", root / "validation1"), "never trained on"),
        (("--data-dir", tmp_path / "nowhere"), "nowhere is not a folder"),
        (("--set", "model.depth=3"), "unknown recipe key model.depth"),
        (("--out", run, "--seed", "1"), "never overwritten"),
        (("--out", root), "is not a run"),
        (("--out", run / "recipe.yaml/run"), "not a folder that can be written to"),
    ]:
        status, _, error = lgcap(*FIT, "--recipe", "tiny", "--out", tmp_path / "run", *arguments)
        assert status == 2 and message in error
        assert not (tmp_path / "run").exists()
    assert (run / "model.keras").read_bytes() == before


def test_a_short_run_learns(lgcap, tmp_path):
    short = ("train_figures=2500", "validation_figures=100", "worn_share=0", "steps=1800", "decay_share=0.2")
    status, out, _ = lgcap(*FIT, "--set", *short, "--out", tmp_path / "run")
    scores = json.loads((tmp_path / "run/metrics.json").read_text())["scores"]
    assert status == 0 and "generated validation2" in out and "not beaten" not in out
    assert min(split["accuracy"] for split in scores) > 0.68


def test_fine_tuning_starts_with_the_old_logits(charts, questions):
    start = lgcap_tf.load("figureqa")
    model = extended(start, ["aardvark", "is"], ["maybe", "no"], start.provenance)
    assert model.labels == ["no", "yes", "maybe"]
    assert model.preprocessor.vocabulary.words == [*start.preprocessor.vocabulary.words, "aardvark"]
    inputs = tf.constant(charts), tf.range(len(charts)), tf.constant(questions)
    old, new = (each.backbone(each.prepare(*inputs).inputs)["logits"].numpy() for each in (start, model))
    np.testing.assert_allclose(new[:, :2], old, atol=1e-5)
    assert (new.argmax(1) == old.argmax(1)).all()


def test_the_preset_is_fine_tuned_on_a_table(official_layout, lgcap, tmp_path):
    rows = [
        f"{official_layout}/train1/png/{index}.png;Which chart is it?;{'=+-@'[index % 4]}a;{split}"
        for index, split in enumerate(["train"] * 20 + ["val"] * 4)
    ]
    unanswered = f"{official_layout}/train1/png/25.png;Which?;;test"
    (tmp_path / "t.csv").write_text("\n".join(["image;question;answer;split", *rows, unanswered]))
    fit = ("fit", "--dataset", "vqa", "--recipe", "tiny", "--out", tmp_path / "run")
    init = ("--data-dir", tmp_path, "--init", "figureqa")
    for arguments, message in [
        ((), "needs --data-dir"),
        ((*init, "--set", "layers=7"), "--set cannot make model.layers 7"),
        ((*init, "--parser", "stanza"), "--parser cannot make language.parser stanza"),
        ((*init, "--stanza-dir", tmp_path), "goes with --parser stanza"),
        ((*init, "--dataset", "images"), "images trains a classifier"),
    ]:
        status, _, error = lgcap(*fit, *arguments)
        assert status == 2 and message in error

    assert lgcap(*fit, *init, "--set", "steps=2", "stem=colour")[0] == 0
    recipe, model = load_recipe("vqa", str(tmp_path / "run/recipe.yaml")), lgcap_tf.load(tmp_path / "run")
    assert (recipe.image, recipe.model) == (model.preprocessor.image, model.backbone.sizes)
    assert model.labels == ["no", "yes", "+a", "-a", "=a", "@a"]
    assert lgcap("evaluate", tmp_path / "run", "--predictions", tmp_path / "answers.csv")[0] == 0
    written = csv.DictReader((tmp_path / "answers.csv").read_text("utf-8-sig").splitlines())
    assert [row["expected"] for row in written] == ["'=a", "'+a", "'-a", "'@a"]


def test_an_epoch_is_a_pass_over_the_questions():
    settings = load_recipe(
        "vqa", "tiny", ["images_per_batch=2", "questions_per_image=2", "epochs=1"]
    ).training
    for counts, steps in [([10] * 4, 10), ([1] * 4, 2)]:
        store = SimpleNamespace(image_table={"count": np.array(counts)}, images=np.arange(4))
        assert count_steps(store, settings) == settings.warmup_steps + steps


def test_cogent_from_files_to_test_predictions(run, lgcap, tmp_path):
    data, out, cogent = tmp_path / "data", tmp_path / "run", ("--dataset", "clevr-cogent")
    assert "cannot be generated" in lgcap("generate", "--dataset", "vqa", "--out", data)[2]
    assert lgcap("generate", *cogent, "--out", data, "--count", "10")[0] == 0
    status, printed, _ = lgcap(
        "fit", *cogent, "--recipe", "tiny", "--set", "steps=2", "--data-dir", data, "--out", out
    )
    assert status == 0 and re.search(r"By question type +valA +valB", printed)

    scores = json.loads(lgcap("evaluate", out, "--json")[1])
    assert (scores["split"], scores["condition_b"]["split"]) == ("valA", "valB")
    assert scores["by_type"] and set(scores["by_type"]) <= set(QUESTION_TYPES)
    assert 0 <= scores["blank_image_accuracy"] <= 1

    assert lgcap("evaluate", out, "--split", "testB", "--predictions", tmp_path / "answers.txt")[0] == 0
    records = json.loads((data / "questions/CLEVR_testB_questions.json").read_text())["questions"]
    answers = lgcap_tf.load(out).answer(
        [data / "images/testB" / record["image_filename"] for record in records],
        [record["question"] for record in records],
    )
    assert (tmp_path / "answers.txt").read_text().splitlines() == [answer.text for answer in answers]

    asked = [
        {"image_index": 0, "question": text, "answer": "no"}
        for text in ["Is the cube the cube?", "Is the maximum?"]
    ]
    (data / "questions/CLEVR_valA_questions.json").write_text(json.dumps({"questions": asked}))
    other = json.loads(lgcap("evaluate", run, *cogent, "--data-dir", data / "images/valA", "--json")[1])
    assert (other["unknown_words"], other["unknown_word_share"], other["by_type"]) == ({"cube": 2}, 0.25, {})
