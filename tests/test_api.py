"""A trained model from Python and from the command line, on what people really send."""

import io
import json
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from PIL import Image

import lgcap_tf
from lgcap_tf import InputError
from lgcap_tf.synthetic.figures.dataset import GeneratedSplit
from lgcap_tf.synthetic.figures.drawing import draw
from lgcap_tf.train.runs import PRESETS

CHART, QUESTION = PRESETS / "chart.png", "Is Red the maximum?"


@pytest.fixture(scope="module")
def preset():
    return lgcap_tf.load("figureqa")


@pytest.fixture(scope="module")
def unseen():
    """Pictures and facts from a seed that the preset was neither trained nor chosen on."""
    figures = GeneratedSplit("validation2", 60, seed=99).figures()
    return [(figure.kind, Image.fromarray(draw(figure)).convert("RGB"), facts) for figure, facts in figures]


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def accuracy(model, figures, change=lambda image: image):
    rows = [(changed, fact) for _, image, facts in figures for changed in [change(image)] for fact in facts]
    answers = model.answer([image for image, _ in rows], [fact.text for _, fact in rows])
    return np.mean(
        [(answer.text == "yes") == fact.answer for answer, (_, fact) in zip(answers, rows, strict=True)]
    )


def test_the_preset_answers_unseen_figures(preset, unseen):
    assert preset.labels == ["no", "yes"]
    assert accuracy(preset, unseen) > 0.9


@pytest.mark.parametrize(
    "change",
    [
        lambda image: saved(image, "JPEG"),
        lambda image: image.reduce(2),
        lambda image: image.resize((2 * image.width, 800)),
    ],
    ids=["jpeg", "half", "twice"],
)
def test_bars_and_pies_survive_compression_and_rescaling(preset, unseen, change):
    assert accuracy(preset, [figure for figure in unseen if "line" not in figure[0]], change) > 0.92


def test_every_form_of_one_image_gets_one_answer(preset):
    image = Image.open(CHART).convert("RGB")
    pixels = np.asarray(image)
    paper = (pixels == 255).all(axis=-1, keepdims=True)
    transparent = np.concatenate([pixels * ~paper, 255 * ~paper], axis=-1).astype("uint8")
    forms = [
        CHART,
        str(CHART),
        CHART.read_bytes(),
        image,
        pixels,
        pixels / 255,
        pixels.astype("uint16") * 257,
    ]
    forms += [transparent, saved(image, "BMP"), saved(image, "WEBP", lossless=True)]
    answers = preset.answer(forms, [QUESTION] * len(forms))
    assert {answer.text for answer in answers} == {"yes"}
    assert np.ptp([answer.probability for answer in answers]) < 1e-6


def test_the_way_a_question_is_typed_changes_nothing(preset):
    typed = ["Is Dim Gray less than Red?", "is dim grey less than red", "  IS  Dim\tGREY less than RED ?\n"]
    probabilities = preset.predict({"image_bytes": [CHART.read_bytes()] * 3, "question": typed})
    assert probabilities.shape == (3, 2)
    assert_allclose(probabilities, probabilities[[0, 0, 0]], atol=1e-6)


def test_rows_keep_their_order_and_their_answers_in_any_batch(preset, charts, questions):
    order = np.random.default_rng(0).integers(8, size=30)
    alone = [
        preset.predict({"image_bytes": [c], "question": [q]})[0]
        for c, q in zip(charts, questions, strict=True)
    ]
    rows = {"image_bytes": [charts[i] for i in order], "question": np.array(questions)[order]}
    assert_allclose(preset.predict(rows, batch_size=3), np.array(alone)[order], atol=1e-5)
    assert preset.answer([], []) == []


def test_unknown_words_are_reported(preset):
    known, unknown = preset.answer([CHART], [QUESTION, "Is Mauve the tallest?"])
    assert (known.unknown_words, unknown.unknown_words) == ([], ["mauve", "tallest"])


@pytest.mark.parametrize(
    ("images", "questions", "message"),
    [
        ([CHART], [QUESTION, " ? "], r"row 1 .*question is empty"),
        ([CHART], ["red " * 12], "12 words; this model takes at most 11"),
        ([CHART], ["red " * 10**6], "longer than 4096 bytes"),
        ([CHART], [QUESTION, None], "row 1: .*must be text"),
        ([Image.open(io.BytesIO(CHART.read_bytes()[:2000]))], [QUESTION], "row 0: .*truncated"),
        ([np.full((4, 4, 3), 255, "uint16")], [QUESTION], "looks like 8 bits"),
        ([CHART, b"text"], [QUESTION] * 2, "row 1: .*not a PNG"),
        ([CHART.read_bytes()[:2000]], [QUESTION], "truncated"),
        ([Image.new("1", (8000, 8000))], [QUESTION], "50 megapixels"),
        (["missing.png"], [QUESTION], "missing.png: No such file"),
        ([np.zeros((3, 40, 40))], [QUESTION], r"not float64 \[3, 40, 40\]"),
        ([np.full((4, 4, 3), 255.0)], [QUESTION], "must run from 0 to 1"),
        ([CHART] * 2, [QUESTION] * 3, "2 images for 3 questions"),
        (CHART, QUESTION, "must be a list"),
    ],
)
def test_bad_rows_are_refused_by_name(preset, images, questions, message):
    with pytest.raises(InputError, match=message):
        preset.answer(images, questions)


def test_an_explanation_follows_the_words_to_the_series_that_they_name(preset):
    explanation = preset.explain(CHART, QUESTION)
    assert explanation.answer == preset.answer([CHART], [QUESTION])[0]
    assert (explanation.words, explanation.heads) == (["is", "red", "the", "maximum"], [4, 4, 4, 0])
    for layer in explanation.layers:
        assert_allclose(layer.routing.sum(axis=1), 1, atol=1e-5)
        assert_allclose(layer.field.sum(axis=0), 1, atol=1e-5)
    gaze = explanation.layers[-1].gaze.sum(axis=0)
    red = (explanation.picture[2::4, 2::4] == (255, 0, 0)).all(axis=-1)
    assert gaze[red].mean() > 20 * gaze[~red].mean()


def test_the_paper_model_is_explained_with_its_pruned_words(new_model, tmp_path):
    model = new_model("paper", "layers=2", "gru_units=8")
    explanation = model.explain(CHART, r"Is Red the $\oops$ one?")
    assert explanation.pruned[:3] == [True, False, True]
    assert explanation.layers[0].gaze.shape == (8, 8, 8)
    explanation.plot(tmp_path / "routing.png")
    assert Image.open(tmp_path / "routing.png").width > 1000


def test_the_predict_command(lgcap, tmp_path):
    status, out, _ = lgcap(
        "predict", "figureqa", CHART, "Is Red the maximum now?", "--explain", tmp_path / "why.png"
    )
    assert status == 0 and "never seen: now" in out
    assert Image.open(tmp_path / "why.png").format == "PNG"
    status, _, error = lgcap(
        "predict", "figureqa", tmp_path / "why.png", QUESTION, "--explain", tmp_path / "why.png"
    )
    assert status == 2 and "would overwrite the image" in error


def test_calling_the_model_takes_tensors_and_names_a_bad_row(model, charts):
    rows = {"image_bytes": tf.constant(charts[:2]), "question": tf.constant([QUESTION] * 2)}
    call = tf.function(model, autograph=False)
    assert_allclose(call(rows), model.predict(rows), atol=1e-6)
    with pytest.raises(tf.errors.InvalidArgumentError, match="question is empty"):
        call(rows | {"question": tf.constant([QUESTION, ""])})


def test_a_fresh_process_prints_the_answer_and_nothing_else(monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    command = [sys.executable, "-m", "lgcap_tf", "predict", "figureqa", CHART, QUESTION, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    assert json.loads(result.stdout) == {
        "answer": "yes",
        "probability": pytest.approx(1, abs=0.1),
        "unknown_words": [],
        "grounded": True,
    }


def test_help_needs_no_tensorflow():
    script = "import sys, lgcap_tf.cli as cli; cli.build_parser(); print('tensorflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_keras_file_is_complete(model, model_file, charts, questions):
    loaded = keras.models.load_model(model_file, safe_mode=True)
    rows = {"image_bytes": charts, "question": questions}
    assert np.array_equal(loaded.predict(rows), model.predict(rows))
    assert len(loaded.trainable_weights) == len(loaded.backbone.trainable_weights)


def test_what_is_not_our_model_is_refused_by_name(model_file, tmp_path):
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(tmp_path / "other.keras")
    (tmp_path / "cut.keras").write_bytes(model_file.read_bytes()[:5000])
    with zipfile.ZipFile(model_file) as ours, zipfile.ZipFile(tmp_path / "future.keras", "w") as future:
        future.writestr(
            "config.json", ours.read("config.json").replace(b'"format_version": 1', b'"format_version": 9')
        )
    for name, message in [
        ("other.keras", "not one that lgcap-tf trained"),
        ("cut.keras", "damaged"),
        ("future.keras", "format 9"),
        ("absent", "not a run folder, a .keras file or a preset"),
        ("", "holds no model.keras"),
    ]:
        with pytest.raises(InputError, match=message):
            lgcap_tf.load(tmp_path / name)
