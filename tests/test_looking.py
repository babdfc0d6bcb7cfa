"""The capsules that look at the image, and what trains them."""

import keras
import msgspec
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from lgcap_tf.data.length_bands import LengthBands
from lgcap_tf.layers import WordReader
from lgcap_tf.layers.looking import relate
from lgcap_tf.models.lg_capsule import LGCapsule
from lgcap_tf.models.looking_capsule import LookingCapsule
from lgcap_tf.models.losses import grounding_loss
from lgcap_tf.train.recipe_files import load_recipe


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def inputs(width=6, channels=5):
    word_ids = np.pad(np.random.default_rng(0).integers(2, 9, (4, 6), "int32"), [(0, 0), (width - 6, 0)])
    groups = np.where(word_ids > 0, word_ids % 2, -1)[:, None].repeat(4, axis=1)
    features, image = normal(2, 3, 4, channels), np.array([0, 0, 1, 1], "int32")
    batch = {"features": features, "image": image, "word_ids": word_ids, "occupied": word_ids > 0}
    return tf.nest.map_structure(tf.constant, batch | {"groups": groups})


def built(network, recipe, *changes):
    keras.utils.set_random_seed(0)
    backbone = network("resnet", msgspec.to_builtins(load_recipe("clevr", recipe, changes).model), 9, 3)
    backbone.build({name: tuple(tensor.shape) for name, tensor in inputs().items()})
    return backbone


@pytest.fixture(scope="module")
def looking():
    backbone = built(LookingCapsule, "tiny")
    for weight in backbone.trainable_weights:  # some start at zero
        weight.assign_add(0.1 * normal(*weight.shape))
    return backbone


def test_padding_changes_nothing(looking):
    assert_allclose(looking(inputs(11))["logits"], looking(inputs())["logits"], atol=1e-3)


def test_training_pairs_each_question_with_the_same_image(looking):
    expected = looking(inputs())["logits"]
    looking.trainable = False  # batch norm then keeps to its running statistics
    assert_allclose(looking(inputs(), training=True)["logits"], expected, atol=1e-5)
    looking.trainable = True
    swapped = looking(inputs() | {"image": tf.constant([1, 1, 0, 0])})["logits"]
    assert np.abs(swapped - expected).max() > 1e-3


def test_a_capsule_reads_only_the_words_that_were_routed_to_it():
    words, field = normal(1, 3, 4), np.array([[[0, 1, 0], [0.5, 0, 0]]], "float32")
    assert_allclose(WordReader(4)(normal(1, 2, 4), words, field), words[:, [1, 0]], atol=1e-3)


@pytest.mark.parametrize(
    ("side", "cells"),
    [(0, np.s_[2:]), (1, np.s_[:1]), (2, np.s_[:, 3:]), (3, np.s_[:, :2]), (4, np.s_[1, 2])],
)
def test_a_gaze_marks_the_cells_on_each_side_of_it(side, cells):
    gaze, expected = np.zeros((1, 1, 3, 4), "float32"), np.zeros((3, 4), bool)
    gaze[0, 0, 1, 2] = expected[cells] = 1
    scores = relate(np.eye(5, dtype="float32")[None, None, side], gaze).numpy()
    assert np.array_equal(scores.reshape(3, 4) > 1, expected)


def test_grounding_in_groups_is_the_mean_of_the_groups():
    keys, queries, occupied, image = normal(4, 5, 3), normal(8, 6, 3), normal(8, 6) > 0, np.arange(8) // 2
    apart = [
        grounding_loss(keys[at : at + 2], queries[rows], occupied[rows], image[:4])
        for at, rows in ((0, np.s_[:4]), (2, np.s_[4:]))
    ]
    assert float(grounding_loss(keys, queries, occupied, image, 2)) == pytest.approx(np.mean(apart), rel=1e-5)


def test_shared_positions_equal_the_same_matrix_at_every_position():
    small = ("gru_units=4", "fusion_width=4", "layers=1", "capsules=2", "head_width=4", "head_hidden=4")
    shared, apart = (
        built(LGCapsule, "paper", *small, "shared_positions=true"),
        built(LGCapsule, "paper", *small),
    )
    for source, target in zip(shared.weights, apart.weights, strict=True):
        target.assign(np.broadcast_to(source.numpy(), target.shape))
    assert_allclose(shared(inputs())["logits"], apart(inputs())["logits"], atol=1e-5)


def test_bands_draw_every_question_for_its_own_image():
    class Store:
        lengths = np.array([2, 9, 5, 3, 6, 6])  # the second image has no short question
        word_ids = np.arange(9) < lengths[:, None]
        question_table, images = np.rec.fromarrays([np.arange(6)], names="text"), np.arange(2)
        image_table = np.rec.fromarrays([[4, 2]], names="count")

    bands, seen = LengthBands(Store, [3, 6, 20], short_steps=5), set()
    for step in range(60):
        rows = bands.draw(np.array([1, 0]), 2, step, np.random.default_rng(step))
        assert set(rows[:2]) <= {4, 5} and set(rows[2:]) <= ({0, 3} if step < 5 else {0, 1, 2, 3})
        assert bands.width(rows) == (9 if 1 in rows else 6)
        seen.update(rows)
    assert seen == set(range(6))
