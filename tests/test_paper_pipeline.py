"""The `paper` recipe at a small size: CLEVR's files, a ResNet and stanza, through to a served answer."""

import json
import shutil
import zipfile

import pytest
import tensorflow as tf
from servable_graph import assert_servable
from tensorflow_serving.apis.model_pb2 import ModelSpec

import lgcap_tf
from lgcap_tf.cli import main
from lgcap_tf.deploy.client import Client
from lgcap_tf.deploy.export import export
from lgcap_tf.deploy.protocol import predict_request
from lgcap_tf.deploy.server import serving
from lgcap_tf.errors import InputError
from lgcap_tf.tasks.given_trees import note_other_models

pytest_plugins = ["stanza_fixtures"]

SMALL = (
    "image.resnet=timm/resnet18.a1_in1k image.resnet_stage=2 image.size=32 embedding_size=8 gru_units=8 "
    "fusion_width=8 layers=2 capsules=3 capsule_width=4 routing_hidden=8 mean_field_iterations=1 "
    "head_width=8 head_hidden=8 steps=2 images_per_batch=2"
)
QUESTIONS = ["How many red cubes are there?", "Is there a sphere left of the xanadu cylinder?"]


@pytest.fixture(scope="module")
def root(stanza_dir, tmp_path_factory):
    root = tmp_path_factory.mktemp("paper")
    assert main(["generate", "--dataset", "clevr", "--out", str(root / "data"), "--count", "3"]) == 0
    # Without a validation split, stanza starts once.
    (root / "data/questions/CLEVR_val_questions.json").unlink()
    fit = [
        "fit",
        "--dataset",
        "clevr",
        "--recipe",
        "paper",
        "--data-dir",
        root / "data",
        "--out",
        root / "run",
    ]
    assert main([*map(str, fit), "--stanza-dir", str(stanza_dir), "--set", *SMALL.split()]) == 0
    return root


@pytest.fixture(scope="module")
def image(root):
    return min((root / "data/images/val").iterdir())


@pytest.fixture(scope="module")
def trained(root, stanza_dir):
    return lgcap_tf.load(root / "run", stanza_dir)


@pytest.fixture(scope="module")
def server(root, trained):
    export(trained, root / "models")
    with serving(root / "models", "lgcap", 0) as running:
        yield running


def test_the_served_answer_is_pythons(trained, server, image, stanza_dir, lgcap):
    _, (text, probability, unknown_words, _) = trained.answer([image], QUESTIONS)
    assert "xanadu" in unknown_words
    options = ["--address", server.address, "--stanza-dir", stanza_dir, "--json"]
    status, out, _ = lgcap("client", image, QUESTIONS[1], *options)
    assert status == 0
    assert list(json.loads(out).values()) == [text, pytest.approx(probability, abs=1e-5), unknown_words, None]

    with Client(server.address, stanza_dir=stanza_dir) as client, pytest.raises(InputError, match="47 words"):
        client.answer([image], ["red " * 47])


def test_the_pinned_server_can_run_it(root, server):
    assert_servable(root / "models/1")


def test_a_malformed_tree_fails_only_its_row(server, image):
    rows = [
        ("3 3 0", "AUX PRON ADJ", ""),
        ("", "", "heads must have"),
        ("3 0", "AUX PRON ADJ", "heads must have"),
        ("3 3 0 " + "1 " * 5000, "AUX PRON ADJ", "heads must have"),
        ("4 3 0", "AUX PRON ADJ", "heads must have"),
        ("3 -x 0", "AUX PRON ADJ", "heads must have"),
        ("2 1 0", "AUX PRON ADJ", "heads must form a tree"),
        ("0 3 0", "AUX PRON ADJ", "heads must form a tree"),
        ("3 3 0", "AUX PRON", "tags must have"),
        ("3 3 0", "AUX PRON COLOUR", "tags must have"),
    ]
    heads, tags, errors = ([text.encode() for text in column] for column in zip(*rows, strict=True))
    inputs = {"image_bytes": [image.read_bytes()] * len(rows), "question": [b"Is it red?"] * len(rows)}
    request = predict_request(ModelSpec(), inputs | {"heads": heads, "tags": tags})
    outputs = server.watcher.current.predict(request).outputs
    assert all(map(bytes.startswith, outputs["error"].string_val, errors))
    assert tf.make_ndarray(outputs["probabilities"]).sum(axis=1) == pytest.approx([1] + [0] * (len(rows) - 1))


def test_predicts_and_explains_from_plain_text(trained, image):
    (row,) = trained.predict({"image_bytes": [image], "question": QUESTIONS[:1]})
    explanation = trained.explain(image, QUESTIONS[0])
    assert explanation.answer.text == trained.labels[row.argmax()]
    assert explanation.heads.count(0) == 1
    assert explanation.layers[0].gaze.shape == (3, 8, 8)


def test_the_model_holds_no_parser_and_no_folder(root, trained, stanza_dir):
    assert trained.preprocessor.parser is None
    with zipfile.ZipFile(root / "run/model.keras") as archive:
        assert str(stanza_dir).encode() not in archive.read("config.json")


def test_missing_models_are_refused_and_other_ones_noted(trained, stanza_dir, tmp_path, capsys):
    preprocessor = trained.preprocessor.with_vocabulary([])
    preprocessor.stanza_dir = tmp_path / "models"
    with pytest.raises(InputError, match="--stanza-dir"):
        preprocessor.given_trees([b"Is it red?"])

    with (shutil.copytree(stanza_dir, preprocessor.stanza_dir) / "en/pos/small.pt").open("ab") as file:
        file.write(b"\0")
    note_other_models.cache_clear()
    preprocessor.open_stanza()
    assert "trained with other stanza models" in capsys.readouterr().err
