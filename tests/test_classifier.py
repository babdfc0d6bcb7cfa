"""A classifier, as users train, question and serve it."""

import csv
import json
import shutil
from collections import Counter

import keras
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from PIL import Image
from servable_graph import assert_servable

import lgcap_tf
from lgcap_tf.cli import main
from lgcap_tf.data.categories import CATEGORIES
from lgcap_tf.deploy.client import Client
from lgcap_tf.deploy.protocol import ServingError
from lgcap_tf.deploy.server import serving
from lgcap_tf.errors import InputError

TINY = ("fit", "--recipe", "tiny", "--dataset")
TETRAHEDRON = "v 0 0 0\nv {} 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4\n"


@pytest.fixture(scope="module")
def renders(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "renders"
    assert main(["generate", "--dataset", "shapenet", "--out", str(root), "--count", "5"]) == 0
    return root


@pytest.fixture(scope="module")
def run(renders, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "tiny"
    assert main([*TINY, "shapenet", "--data-dir", str(renders), "--out", str(out)]) == 0
    return out


@pytest.fixture(scope="module")
def classifier(run):
    return lgcap_tf.load(run)


@pytest.fixture(scope="module")
def views(renders):
    return sorted(renders.rglob("01.png"))[::8]


@pytest.fixture
def mesh(tmp_path):
    (tmp_path / "thing.OBJ").write_text(TETRAHEDRON.format(1))
    return tmp_path / "thing.OBJ"


@pytest.fixture
def own_folder(tmp_path):
    """Three classes of meshes, one of them with a name that a spreadsheet or a plot would interpret."""
    for length, name in enumerate(("Tables", "lamp", "=$x^$")):
        (tmp_path / "own" / name).mkdir(parents=True)
        for model in range(3):
            (tmp_path / f"own/{name}/{model}.obj").write_text(TETRAHEDRON.format(3 * length + model + 1))
    (tmp_path / "own/.DS_Store").write_bytes(b"\0")
    return tmp_path / "own"


def test_evaluate_scores_what_the_model_says_of_unseen_objects(run, renders, classifier, lgcap, tmp_path):
    outputs = ("--predictions", tmp_path / "answers.csv", "--confusion", tmp_path / "confusion.png")
    scores = json.loads(lgcap("evaluate", run, "--json", *outputs)[1])
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text().splitlines()))
    answers = classifier.classify([renders / row["image"] for row in rows])
    assert [answer.text for answer in answers] == [row["answer"] for row in rows]
    assert all(row["image"].startswith(CATEGORIES[row["class"]]) for row in rows)

    assert (scores["split"], scores["count"], scores["generated"]) == ("test", len(rows), False)
    assert set(Counter(row["image"].rpartition("/")[0] for row in rows).values()) == {8}
    assert scores["accuracy"] == pytest.approx(np.mean([row["class"] == row["answer"] for row in rows]))
    chairs = [row["answer"] for row in rows if row["class"] == "chair"]
    assert scores["by_type"]["chair"] == chairs.count("chair") / len(chairs)
    assert scores["confusion"]["chair"] == {answer: chairs.count(answer) for answer in chairs}
    assert scores == json.loads((run / "metrics.json").read_text())["scores"][1]
    assert Image.open(tmp_path / "confusion.png").size == Image.open(run / "confusion.png").size
    assert "most often taken for" in lgcap("evaluate", run)[1]


def test_every_form_of_input_gives_the_same_probabilities(run, classifier, views):
    files = [view.read_bytes() for view in views]
    expected = classifier.predict({"image_bytes": files})
    assert expected.shape == (len(views), 20) and classifier.labels == list(CATEGORIES)
    assert_allclose(expected.sum(axis=1), 1, atol=1e-5)
    assert_allclose(classifier.predict({"image_bytes": views}, batch_size=1), expected, atol=1e-5)
    assert_allclose(keras.models.load_model(run / "model.keras").predict({"image_bytes": files}), expected)
    assert classifier.classify([]) == []

    pixels = np.array(Image.open(views[0]))
    sheer = np.where((pixels == 255).all(axis=-1, keepdims=True), 0, pixels).astype("uint8")
    narrow = pixels[:, 16:-16].copy()
    padded = np.pad(narrow, [(0, 0), (16, 16), (0, 0)], constant_values=255)
    probabilities = classifier.predict({"image_bytes": [sheer, narrow, padded, np.zeros((1, 900), "uint8")]})
    assert_allclose(probabilities[0], expected[0], atol=1e-5)
    assert_allclose(probabilities[1], probabilities[2], atol=1e-5)


def test_a_request_larger_than_the_backbones_batch_is_answered_in_parts(run, classifier, views):
    in_fives = lgcap_tf.load(run)
    in_fives.batch_size = 5
    inputs = {"image_bytes": views}
    assert_allclose(in_fives.predict(inputs), classifier.predict(inputs), atol=1e-5)


def test_a_bad_row_is_named(classifier, views, mesh, tmp_path):
    (tmp_path / "cut.png").write_bytes(views[0].read_bytes()[:200])
    (tmp_path / "empty.obj").write_text("# nothing\n")
    with pytest.raises(InputError, match=r"row 1 .*cut\.png.*truncated"):
        classifier.classify([mesh, tmp_path / "cut.png"])
    with pytest.raises(InputError, match=r"row 1: .*empty\.obj"):
        classifier.classify([mesh, tmp_path / "empty.obj"])
    with pytest.raises(InputError, match="must be a list"):
        classifier.classify(views[0])


def test_explain_shows_attention_and_routing(run, classifier, views, mesh, lgcap, tmp_path):
    explanation = classifier.explain(views[0])
    assert explanation.answer == classifier.classify(views[:1])[0]
    assert explanation.attention.shape == (len(explanation.words), 32, 32)
    assert_allclose(explanation.attention.sum(axis=(1, 2)), 1, atol=1e-4)
    assert_allclose(explanation.routing.sum(axis=1), 1, atol=1e-4)
    fuselage = explanation.routing[explanation.words.index("fuselage")]
    assert explanation.labels[fuselage.argmax()] == "airplane"

    status, out, _ = lgcap("predict", run, mesh, "--explain", tmp_path / "parts.png", "--json")
    assert status == 0 and json.loads(out)["answer"] == classifier.classify([mesh])[0].text
    assert Image.open(tmp_path / "parts.png").width > 1000


def test_commands_say_which_kind_of_model_they_got(run, model_file, views, lgcap, tmp_path):
    for arguments, message in [
        (("predict", run, views[0], "Is it red?"), "takes no question"),
        (("predict", model_file, views[0]), "answers questions"),
        (("evaluate", run, "--dataset", "figureqa"), "cannot take figureqa"),
        (("evaluate", model_file), "not made by fit"),
        (("evaluate", "figureqa", "--confusion", tmp_path / "c.png"), "is for classifiers"),
        ((*TINY, "figureqa", "--vectors", "minilm"), "are for classifiers"),
        ((*TINY, "shapenet", "--set", "padding=valid", "kernel_size=9"), "leave nothing"),
        ((*TINY, "shapenet", "--set", "pieces=5"), "equal pieces"),
    ]:
        status, _, error = lgcap(*arguments)
        assert status == 2 and message in error


def test_a_server_gives_the_same_answers(run, classifier, views, mesh, lgcap, tmp_path):
    assert lgcap("export", run, tmp_path / "models")[0] == 0
    assert_servable(tmp_path / "models/1")
    with serving(tmp_path / "models", "lgcap", 0) as (address, _), Client(address) as client:
        remote, local = client.classify([*views, mesh]), classifier.classify([*views, mesh])
        assert [answer.text for answer in remote] == [answer.text for answer in local]
        assert_allclose([a.probability for a in remote], [a.probability for a in local], atol=1e-5)
        assert (
            json.loads(lgcap("client", views[0], "--address", address, "--json")[1])["answer"]
            == local[0].text
        )
        with pytest.raises(InputError, match="row 1: the bytes are not"):
            client.classify([views[0], b"text"])
        with pytest.raises(ServingError, match="image_bytes"):
            client.answer(views[:1], ["Is it red?"])


def test_a_users_folder_trains_and_its_table_can_be_edited(own_folder, capsys, lgcap, tmp_path):
    (tmp_path / "vectors.txt").write_text("leg 1 0\nshade 0 1\nknob 1 1\n")
    fit = (
        *TINY,
        "images",
        "--data-dir",
        own_folder,
        "--vectors",
        tmp_path / "vectors.txt",
        "--set",
        "steps=2",
    )
    assert main([*map(str, fit), "--out", str(tmp_path / "first")]) == 0
    notes = capsys.readouterr().err
    assert "no vector for them" in notes and "tabletop" in notes and "No parts for '=$x^$'" in notes

    table = yaml.safe_load((tmp_path / "first/parts.yaml").read_text())
    assert table["=$x^$"] == [] and {"leg", "tabletop"} <= set(table["Tables"])
    assert "without parts (=$x^$)" in lgcap(*fit, "gamma=inf", "--out", tmp_path / "second")[2]
    table["=$x^$"] = ["knob"]
    (tmp_path / "parts.yaml").write_text(yaml.safe_dump(table))
    assert lgcap(*fit, "gamma=inf", "--parts", tmp_path / "parts.yaml", "--out", tmp_path / "second")[0] == 0
    assert lgcap_tf.load(tmp_path / "second").parts == {
        "=$x^$": ["knob"],
        "Tables": ["leg"],
        "lamp": ["shade"],
    }

    assert lgcap("evaluate", tmp_path / "second", "--predictions", tmp_path / "answers.csv")[0] == 0
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text().splitlines()))
    # One model of each class is held out, with all of its views.
    assert len(rows) == 3 * 8 and len({row["image"].partition("#")[0] for row in rows}) == 3
    assert {row["class"] for row in rows} == {"'=$x^$", "Tables", "lamp"}


def test_a_corrupt_file_stops_fit_before_it_makes_a_folder(own_folder, views, lgcap, tmp_path):
    fit = (*TINY, "images", "--data-dir", own_folder, "--set", "variant=capsnet", "--out", tmp_path / "run")
    (own_folder / "lamp/cut.png").write_bytes(views[0].read_bytes()[:200])
    assert "lamp/cut.png" in lgcap(*fit)[2]
    shutil.move(own_folder / "lamp/cut.png", own_folder / "lamp/cut.stl")
    assert "lamp/cut.stl" in lgcap(*fit)[2]
    assert not (tmp_path / "run").exists()


def test_a_short_run_learns(lgcap, tmp_path):
    short = ("train_objects=40", "test_objects=3", "channels=[16,32]", "primary_width=32", "steps=400")
    status, out, _ = lgcap(
        *TINY, "shapenet", "--set", *short, "validate_every=400", "--out", tmp_path / "run"
    )
    assert status == 0 and "generated test" in out
    assert json.loads((tmp_path / "run/metrics.json").read_text())["scores"][1]["accuracy"] > 0.35
