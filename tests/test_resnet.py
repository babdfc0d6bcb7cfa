"""The frozen ResNet, its weights, and models that contain it."""

import json
import shutil
import zipfile
from pathlib import Path

import huggingface_hub
import msgspec
import numpy as np
import pytest
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from safetensors.numpy import load_file
from servable_graph import assert_servable

import lgcap_tf
from lgcap_tf.deploy.export import export
from lgcap_tf.errors import InputError
from lgcap_tf.images.resnet_weights import load_resnet
from lgcap_tf.tasks import QuestionAnswerer
from lgcap_tf.tasks.preprocessor import new_preprocessor
from lgcap_tf.train.recipe_files import load_recipe

SMALL, LARGE = "timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"
FILES = ("config.json", "model.safetensors")


def literal_resnet(repository, pixels, stage):
    """timm's network on one image, in NumPy, with nothing folded."""
    config, weights = (huggingface_hub.hf_hub_download(repository, name) for name in FILES)
    config, weights = json.loads(Path(config).read_text())["pretrained_cfg"], load_file(weights)

    def windows(maps, size, stride, padding):
        padded = np.pad(maps, [[size // 2] * 2] * 2 + [[0, 0]], constant_values=padding)
        return sliding_window_view(padded, (size, size), (0, 1))[::stride, ::stride]

    def conv_and_norm(maps, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        maps = np.tensordot(windows(maps, kernel.shape[-1], stride, 0), kernel, ([2, 3, 4], [1, 2, 3]))
        maps = (maps - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return maps * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    maps = conv_and_norm((pixels / 255 - config["mean"]) / config["std"], "conv1", "bn1", 2).clip(0)
    maps = windows(maps, 3, 2, -np.inf).max(axis=(3, 4))
    for layer in range(1, stage):
        for block in sorted({name[:8] for name in weights if name.startswith(f"layer{layer}")}):
            stride = 2 if layer > 1 and block.endswith(".0") else 1
            strides = (1, stride, 1) if f"{block}.conv3.weight" in weights else (stride, 1)
            residual = maps
            for at, step in enumerate(strides, 1):
                residual = conv_and_norm(residual.clip(0), f"{block}.conv{at}", f"{block}.bn{at}", step)
            if f"{block}.downsample.0.weight" in weights:
                maps = conv_and_norm(maps, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            maps = (maps + residual).clip(0)
    return maps


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "private-folder"
    folder.mkdir()
    for name in FILES:
        shutil.copyfile(huggingface_hub.hf_hub_download(SMALL, name), folder / name)
    return folder


def new_model(dataset, *changes):
    recipe = load_recipe(dataset, "tiny", changes)
    preprocessor = new_preprocessor(recipe).with_vocabulary(["is", "red"])
    return QuestionAnswerer(preprocessor, msgspec.to_builtins(recipe.model), ["no", "yes"])


@pytest.mark.parametrize(("repository", "stage", "channels"), [(SMALL, 5, 512), (LARGE, 4, 1024)])
def test_agrees_with_the_literal_network(repository, stage, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (64, 75, 3), np.uint8)
    resnet, expected = load_resnet(repository, stage), literal_resnet(repository, pixels, stage)
    assert expected.shape[-1] == channels
    assert not resnet.trainable_weights
    assert_allclose(resnet(pixels[None])[0], expected, atol=1e-4 * expected.max())


def test_a_model_contains_its_resnet_and_names_no_folder(folder, charts, tmp_path):
    model = new_model("vqa", f"image.resnet={folder}", "image.height=48")
    assert model.backbone_spec()["features"] == tf.TensorSpec([None, 6, 8, 128], tf.float16)
    model.save(tmp_path / "model.keras")
    shutil.rmtree(folder)
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        assert folder.name.encode() not in archive.read("config.json")

    loaded, rows = (
        lgcap_tf.load(tmp_path / "model.keras"),
        {"image_bytes": charts, "question": ["Is red"] * 8},
    )
    assert_allclose(loaded.predict(rows), model.predict(rows), atol=1e-5)
    assert loaded.explain(charts[0], "Is red").layers[0].gaze.shape == (3, 6, 8)
    assert_servable(export(loaded, tmp_path / "models"))


def test_a_large_request_is_answered_in_slices(charts, questions):
    model = new_model(
        "vqa",
        "model.looks=false",
        "length_bands=[]",
        "image.size=480",
        "image.resnet_stage=2",
        "max_words=11",
    )
    assert model.batch_size == 32
    model.batch_size = 3
    rows = {"image_bytes": [charts[at] for at in (2, 0, 1, 0, 2)], "question": questions[:5]}
    assert_allclose(model.predict(rows), model.predict(rows, batch_size=1), atol=1e-5)


def test_an_unreachable_hub_says_how_to_give_a_folder(monkeypatch):
    def refuse(*_):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"someone/resnet .*no route.*--set image.resnet=FOLDER"):
        load_resnet("someone/resnet", 4)


def rename(folder, architecture):
    (folder / FILES[0]).write_text((folder / FILES[0]).read_text().replace("resnet18", architecture))


FAULTS = {
    r"there is no .*model\.safetensors": lambda folder: (folder / FILES[1]).unlink(),
    r"cannot read .*model\.safetensors": lambda folder: (folder / FILES[1]).write_bytes(b"not weights"),
    "is not a timm model": lambda folder: (folder / FILES[0]).write_text('{"model_type": "resnet"}'),
    "is a resnet18d; these are read": lambda folder: rename(folder, "resnet18d"),
    "cannot read .* as a resnet50": lambda folder: rename(folder, "resnet50"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_folder_is_named(folder, message):
    FAULTS[message](folder)
    with pytest.raises(InputError, match=message):
        load_resnet(str(folder), 2)
