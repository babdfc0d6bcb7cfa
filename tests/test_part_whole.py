"""Feng et al.'s equations, against literal loops and numbers worked out on paper."""

import keras
import msgspec
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from lgcap_tf.data.augment import jitter
from lgcap_tf.data.batches import Batch
from lgcap_tf.layers import DynamicRouting, PartAttention, PrimaryCapsules
from lgcap_tf.layers.dynamic_routing import part_whole_prior
from lgcap_tf.layers.squash import squash
from lgcap_tf.models.diagnostics import spread_over_pixels
from lgcap_tf.models.losses import margin_loss
from lgcap_tf.models.part_whole import PartWholeCapsules
from lgcap_tf.train.devices import Devices
from lgcap_tf.train.objectives import objective
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.trainer import Trainer

VARIANTS = ("capsnet", "two-layer", "word-concat", "attention")
# The last part belongs to no class.
BELONGS = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 0], [0, 0, 0]], bool)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def literal_routing(below, matrices, logits, iterations=3):
    """Sabour et al.'s procedure 1 for one image. `matrices` is [i, j, c, d]."""
    lower, upper = map(range, logits.shape)
    votes = [[below[i] @ matrices[i, j] for j in upper] for i in lower]
    for _ in range(iterations):
        routing = np.array([np.exp(row - row.max()) / np.exp(row - row.max()).sum() for row in logits])
        sums = [sum(routing[i, j] * votes[i][j] for i in lower) for j in upper]
        above = [(s @ s) / (1 + s @ s) * s / np.linalg.norm(s) for s in sums]
        logits = logits + np.array([[votes[i][j] @ above[j] for j in upper] for i in lower])
    return np.array(above), routing


def matrices_of(layer):
    return np.concatenate([block.numpy() for block in layer.kernels], dtype="float64").swapaxes(1, 2)


@pytest.mark.parametrize("images", [1, 3])
@pytest.mark.parametrize("gamma", [1, 2.5, np.inf])
def test_routing_is_the_literal_loop(gamma, images):
    layer, below = DynamicRouting(3, 4), 5 * normal(images, 5, 6)
    above, routing = layer(below, part_whole_prior(BELONGS, gamma))
    for image in range(images):
        logits = np.where(BELONGS, min(gamma, 1e4), 1.0)
        expected, expected_routing = literal_routing(below[image], matrices_of(layer), logits)
        assert_allclose(above[image], expected, atol=1e-5)
        assert_allclose(routing[image].numpy().T, expected_routing, atol=1e-5)


def test_a_gamma_of_one_is_plain_routing():
    layer, below = DynamicRouting(3, 4), normal(2, 5, 6)
    assert_allclose(layer(below, part_whole_prior(BELONGS, 1))[0], layer(below)[0])


def test_an_infinite_gamma_is_a_strict_mask_with_finite_gradients():
    belongs = np.array([[1, 0, 0], [1, 1, 0]], bool)  # nothing at all reaches the last class
    layer, below = DynamicRouting(3, 4), tf.constant(normal(1, 2, 6))
    with tf.GradientTape() as tape:
        tape.watch(below)
        above, routing = layer(below, part_whole_prior(belongs, np.inf))
    assert np.array_equal(routing[0].numpy().T > 0, belongs)
    assert all(np.isfinite(gradient).all() for gradient in tape.gradient(above, [below, *layer.weights]))


@pytest.mark.parametrize(("count", "iterations"), [(5, 1), (5, 4), (257, 3)])
def test_routings_gradients_are_those_of_the_literal_loop(count, iterations):
    layer, below, weights = (
        DynamicRouting(3, 4, iterations),
        tf.constant(3 * normal(2, count, 6)),
        normal(2, 3, 4),
    )
    belongs = np.resize(BELONGS, (count, 3))
    with tf.GradientTape() as tape:
        tape.watch(below)
        loss = tf.reduce_sum(layer(below, part_whole_prior(belongs, 2))[0] * weights)
    for_below, for_kernels = tape.gradient(loss, [below, layer.weights])

    def slope(below_nudge, matrix_nudge):
        def literal_loss(step):
            images, moved = below.numpy() + np.float64(step) * below_nudge, matrices + step * matrix_nudge
            return np.sum(
                [literal_routing(image, moved, belongs + 1.0, iterations)[0] for image in images] * weights
            )

        return (literal_loss(1e-6) - literal_loss(-1e-6)) / 2e-6

    matrices, below_nudge = matrices_of(layer), normal(*below.shape, 1)[..., 0]
    assert np.sum(for_below * below_nudge) == pytest.approx(slope(below_nudge, 0), rel=1e-3)
    nudges = [normal(*kernel.shape) for kernel in layer.weights]
    layer.set_weights(nudges)
    along = sum(np.sum(gradient * nudge) for gradient, nudge in zip(for_kernels, nudges, strict=True))
    assert along == pytest.approx(slope(0, matrices_of(layer)), rel=1e-3)


def test_squash_is_safe_at_zero():
    capsules = tf.constant([[0.0, 0.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        tape.watch(capsules)
        squashed = squash(capsules)
    assert_allclose(squashed, [[0, 0], [25 / 26 * 0.6, 25 / 26 * 0.8]], atol=1e-6)
    assert np.isfinite(tape.gradient(squashed, capsules)).all()


def test_attention_is_equation_1():
    layer, capsules, words = PartAttention(width=3, key_width=4), normal(2, 7, 5), normal(6, 8)
    parts, attention = layer(capsules, words)
    queries = words @ layer.to_query.numpy()
    keys, values = capsules @ layer.to_key.numpy(), capsules @ layer.to_value.numpy()
    expected = np.exp(queries @ keys.swapaxes(1, 2) / 2)
    expected /= expected.sum(axis=-1, keepdims=True)
    assert_allclose(attention, expected, atol=1e-5)
    assert_allclose(parts, expected @ values, atol=1e-4)


def test_margin_loss():
    lengths = tf.constant([[0.95, 0.05, 0.1], [0.3, 0.6, 0.0]])
    assert float(margin_loss(lengths, tf.constant([0, 1]))) == pytest.approx((0.3**2 + 0.5 * 0.2**2) / 2)


@pytest.mark.parametrize(("padding", "kernel_size"), [("same", 3), ("same", 4), ("valid", 5)])
def test_a_cell_is_drawn_where_it_looks(padding, kernel_size):
    layer, pixels = PrimaryCapsules([8], [2, 2], 1, 8, kernel_size, padding), tf.zeros((1, 32, 32, 3))
    with tf.GradientTape() as tape:
        tape.watch(pixels)
        cell = layer(pixels)[0, 2, 3]
    rows, columns = np.nonzero(np.abs(tape.gradient(cell, pixels)[0]).sum(axis=-1))
    centres = layer.cell_centres(32)
    assert_allclose(32 * centres[[2, 3]], [(seen.min() + seen.max() + 1) / 2 for seen in (rows, columns)])

    cells = np.zeros((len(centres),) * 2)
    cells[2, 3] = 1
    drawn = spread_over_pixels(cells, centres, 32)
    assert drawn.sum() == pytest.approx(1) and drawn[int(32 * centres[2]), int(32 * centres[3])] > 0


def test_the_paper_recipe_has_section_4s_sizes():
    recipe = load_recipe("shapenet", "paper")
    sizes, training = recipe.model, recipe.training
    primary = PrimaryCapsules(
        sizes.channels,
        sizes.strides,
        sizes.primary_types,
        sizes.primary_width,
        sizes.kernel_size,
        sizes.padding,
    )
    assert len(primary.cell_centres(recipe.image.size)) ** 2 * sizes.primary_types == 25_088
    assert (training.epochs, training.images_per_batch, training.reconstruction) == (100, 128, 0.0005)
    assert (recipe.knowledge.vectors, sizes.decoder, recipe.shapenet.models_per_class) == ("glove", True, 300)


def small_trainer(*changes):
    keras.utils.set_random_seed(0)
    recipe = load_recipe(
        "shapenet", "tiny", ["decoder=true", "images_per_batch=4", "group_images=2", *changes]
    )
    backbone = PartWholeCapsules(msgspec.to_builtins(recipe.model), [[0, 1], [1, 2], []], 5)
    backbone.build({"pixels": (None, 16, 16, 3)})
    backbone.set_word_vectors(normal(3, 5))
    return Trainer(backbone, recipe.training, Devices())


def small_batch(rows=slice(None)):
    pixels = np.random.default_rng(0).integers(256, size=(4, 16, 16, 3), dtype="uint8")
    return Batch({"pixels": tf.constant(pixels[rows])}, tf.constant([0, 1, 2, 1])[rows])


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_trains_all_its_weights_and_survives_saving(variant, tmp_path):
    trainer, batch = small_trainer(f"variant={variant}", "batch_norm=false"), small_batch()
    backbone = trainer.backbone
    with tf.GradientTape() as tape:
        total, metrics = objective(backbone, batch, trainer.settings)
    assert all(np.abs(gradient).max() > 0 for gradient in tape.gradient(total, backbone.trainable_weights))
    assert float(total) == pytest.approx(float(metrics["margin_loss"] + metrics["reconstruction_loss"]))

    backbone(batch.inputs)
    backbone.save(tmp_path / "backbone.keras")
    loaded = keras.saving.load_model(tmp_path / "backbone.keras")
    compiled = tf.function(lambda inputs: loaded(inputs)["lengths"], jit_compile=True, autograph=False)
    assert_allclose(compiled(small_batch(slice(1)).inputs), backbone(batch.inputs)["lengths"][:1], atol=1e-5)


def test_a_batch_in_pieces_takes_the_same_step():
    whole, halves = small_trainer(), small_trainer("pieces=2")
    before = whole.backbone.get_weights()
    for _ in range(2):
        whole.step([small_batch()])
        halves.step([small_batch(slice(2)), small_batch(slice(2, 4))])
    moved = [after - start for after, start in zip(whole.backbone.get_weights(), before, strict=True)]
    apart = [a - b for a, b in zip(whole.backbone.get_weights(), halves.backbone.get_weights(), strict=True)]
    assert sum(np.abs(gap).sum() for gap in apart) < 0.01 * sum(np.abs(step).sum() for step in moved)


@pytest.mark.parametrize("mirror", [False, True])
def test_jitter_moves_over_white_and_mirrors_only_if_asked(mirror):
    pixels = np.full((200, 9, 9, 3), 255, "uint8")
    pixels[:, 4, 1] = 0
    _, rows, columns = np.nonzero(jitter(pixels, np.random.default_rng(0), 1, mirror)[..., 0] < 255)
    assert len(rows) == 200 and set(rows) == {3, 4, 5}
    assert set(columns) == ({0, 1, 2, 6, 7, 8} if mirror else {0, 1, 2})
