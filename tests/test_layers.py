"""What every layer must do: save, load, compile under XLA, and need no TensorFlow."""

import inspect
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from lgcap_tf import layers, models

rng = np.random.default_rng(0)


def values(*shape):
    return rng.random((2, *shape)).astype("float32")


GROUPS = np.array([[0, 0, -1, 3, 3]] * 2, "int32")
CASES = {
    layers.AnswerHead: ({"answers": 3, "width": 4, "hidden": 5, "tied_start": True}, [values(2, 2, 3, 4)]),
    layers.AttentiveFusion: ({"width": 4, "key_width": 3}, [values(6, 3), values(6, 4), values(5, 7)]),
    layers.BilinearFusion: ({"width": 4}, [values(2, 2, 3), values(5, 7)]),
    layers.CRFRouting: (
        {"capsules": 3, "variant": "parser", "hidden": 4, "iterations": 2, "in_turn": True},
        [values(4, 6), values(4, 5), GROUPS, values(4)],
    ),
    layers.CapsuleTransform: (
        {"width": 4, "kernel_size": 3, "skip": True},
        [values(3, 3, 2, 4), values(2, 3)],
    ),
    layers.CellEncoder: ({"width": 4}, [values(2, 3, 5)]),
    layers.ColourStem: ({"width": 4}, [255 * values(6, 3)]),
    layers.ConvStem: ({"channels": (2, 3)}, [255 * values(8, 8, 3)]),
    layers.Decoder: ({"size": 2, "hidden": (3,)}, [values(3, 4), np.array([0, 2], "int32")]),
    layers.DynamicRouting: ({"capsules": 3, "width": 4}, [values(5, 6)]),
    layers.LayoutPotentials: ({}, [values(4, 5), GROUPS]),
    layers.LearnedPotentials: ({"hidden": 3}, [values(4, 6)]),
    layers.Look: (
        {"width": 4, "key_width": 3, "capsules": 2},
        [values(2, 4), values(2, 4), values(2, 3), values(6, 3), values(6, 3), values(2, 2, 3)],
    ),
    layers.MeanField: ({"iterations": 2, "in_turn": False}, [values(4, 3), values(4, 4)]),
    layers.OutlineEncoder: ({"width": 4, "comparisons": 1}, [values(3, 2, 8, 5), values(3, 8, 9)]),
    layers.PartAttention: ({"width": 3, "key_width": 4}, [values(6, 5), values(7)]),
    layers.Presence: ({}, [values(6, 3), values(6, 4), values(5, 7), values(5, 3), values(5)]),
    layers.PrimaryCapsules: (
        {"channels": (2,), "strides": (1, 2), "types": 2, "width": 3, "kernel_size": 3, "normalize": True},
        [255 * values(8, 8, 3)],
    ),
    layers.PeerComparison: ({"width": 4}, [values(3, 4), values(3, 2)]),
    layers.UnaryPotentials: ({"capsules": 3, "hidden": 4}, [values(4, 6)]),
    layers.WordCapsuleTransform: (
        {"width": 4, "kernel_size": 3},
        [values(3, 3, 6), values(5, 6), values(5, 2)],
    ),
    layers.WordEncoder: ({"vocabulary_size": 5, "embedding_size": 3, "units": 4}, [GROUPS + 1]),
    layers.WordReader: ({"width": 4}, [values(2, 4), values(5, 4), values(2, 5)]),
}


def test_every_public_layer_has_a_case():
    assert {cls for _, cls in inspect.getmembers(layers, inspect.isclass)} == set(CASES)


@pytest.mark.parametrize("cls", CASES, ids=lambda cls: cls.__name__)
def test_layer_saves_loads_and_compiles(cls, tmp_path):
    keras.utils.set_random_seed(1)  # under some seeds, so small a layer is all dead units
    arguments, inputs = CASES[cls]
    symbols = [keras.Input(value.shape[1:], dtype=value.dtype.name) for value in inputs]
    model = keras.Model(symbols, cls(**arguments)(*symbols))
    model.save(tmp_path / "layer.keras")
    loaded = keras.saving.load_model(tmp_path / "layer.keras")

    compiled = tf.function(loaded, jit_compile=True, autograph=False)
    for expected, actual in zip(
        tf.nest.flatten(model(inputs)), tf.nest.flatten(compiled(inputs)), strict=True
    ):
        assert np.abs(expected).max() > 0
        assert_allclose(actual, expected, atol=1e-4)


def test_layers_and_models_do_not_use_tensorflow():
    sources = [path for package in (layers, models) for path in Path(package.__file__).parent.glob("*.py")]
    assert len(sources) > 10
    assert [path.name for path in sources if "tensorflow" in path.read_text()] == []
