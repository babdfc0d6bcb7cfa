import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from lgcap_tf.data.batches import Batch
from lgcap_tf.models.losses import answer_loss
from lgcap_tf.train.devices import Devices
from lgcap_tf.train.objectives import objective
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.trainer import Trainer

SMALL_PAPER = ("paper", "layers=2", "gru_units=8", "image.size=64", "head_width=16", "head_hidden=16")


@pytest.fixture(scope="module", params=[("tiny",), SMALL_PAPER], ids=["colour", "cnn"])
def recipe(request):
    return request.param


@pytest.fixture(scope="module")
def inputs(recipe, new_model, charts, questions):
    return new_model(*recipe).prepare(tf.constant(charts), tf.range(8), tf.constant(questions)).inputs


@pytest.mark.parametrize("variant", ["none", "unary", "learned", "parser"])
def test_every_weight_gets_a_gradient_from_the_answers(recipe, inputs, new_model, variant):
    backbone = new_model(*recipe, f"routing={variant}", "grounded=false").backbone
    with tf.GradientTape() as tape:
        loss = answer_loss(backbone(inputs, training=True)["logits"], np.arange(8) % 2)
    for weight, gradient in zip(
        backbone.trainable_weights, tape.gradient(loss, backbone.trainable_weights), strict=True
    ):
        size = np.abs(tf.convert_to_tensor(gradient)).max()
        assert np.isfinite(size) and size > 0, weight.path


def test_padding_and_companions_change_nothing(recipe, inputs, new_model):
    backbone = new_model(*recipe).backbone
    together = backbone(inputs)["logits"].numpy()
    for row in (0, 5):
        alone = {name: values[row : row + 1] for name, values in inputs.items()} | {"image": tf.constant([0])}
        assert_allclose(backbone(alone)["logits"][0], together[row], rtol=1e-3, atol=1e-7)

    table = backbone.word_encoder.embedding.embeddings
    table.assign(np.vstack([np.full_like(table[:1], 100), table[1:]]))
    if recipe == SMALL_PAPER:
        kernel = backbone.transforms[0].kernel
        kernel.assign(kernel * np.where(np.any(inputs["occupied"], axis=0), 1, 100)[:, None, None, None])
    assert_allclose(backbone(inputs)["logits"], together, rtol=1e-3, atol=1e-7)


def test_more_padding_changes_nothing(model, new_model, charts, questions):
    wider = new_model("tiny", "max_words=15")
    wider.backbone.set_weights(model.backbone.get_weights())
    narrow, wide = (
        each.backbone(each.prepare(tf.constant(charts), tf.range(8), tf.constant(questions)).inputs)["logits"]
        for each in (model, wider)
    )
    assert_allclose(wide, narrow, rtol=1e-3, atol=1e-7)


def test_words_reach_the_answer_only_through_routed_capsules(recipe, inputs, new_model):
    backbone = new_model(*recipe).backbone
    other_words = inputs | {"word_ids": tf.roll(inputs["word_ids"], 1, axis=0)}
    assert not np.array_equal(backbone(inputs)["logits"], backbone(other_words)["logits"])
    nothing_routed = {"occupied": tf.zeros_like(inputs["occupied"])}
    assert np.array_equal(
        backbone(inputs | nothing_routed)["logits"], backbone(other_words | nothing_routed)["logits"]
    )


def test_the_backbone_saves_alone_and_compiles_whole(recipe, inputs, new_model, tmp_path):
    backbone = new_model(*recipe).backbone
    backbone.save(tmp_path / "backbone.keras")
    loaded = keras.saving.load_model(tmp_path / "backbone.keras")
    compiled = tf.function(lambda inputs: loaded(inputs)["logits"], jit_compile=True, autograph=False)
    assert_allclose(compiled(inputs), backbone(inputs)["logits"], rtol=1e-3, atol=1e-6)


def test_the_papers_weight_decay_is_an_l2_term(new_model, charts, questions):
    model = new_model(*SMALL_PAPER)
    batch = Batch(
        model.prepare(tf.constant(charts), tf.range(8), tf.constant(questions)).inputs, tf.range(8) % 2
    )
    trainer = Trainer(model.backbone, load_recipe("figureqa", "paper").training, Devices())
    total, metrics = objective(model.backbone, batch, trainer.settings)
    squares = sum(np.square(weight).sum() for weight in model.backbone.trainable_weights)
    assert set(metrics) == {"answer_loss", "accuracy"}
    assert trainer.optimizer.weight_decay is None
    assert float(total - metrics["answer_loss"]) == pytest.approx(1e-5 * squares / 2, rel=1e-3)
