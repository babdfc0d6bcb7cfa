"""The fast layers against the literal equations."""

import keras
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

from lgcap_tf import layers
from lgcap_tf.layers.crf_routing import propagate_field
from lgcap_tf.layers.fusion import max_pool_word_capsules
from lgcap_tf.models.diagnostics import parse_agreement

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype("float32")


def weights(*shape):
    return rng.dirichlet(np.ones(shape[-1]), shape[:-1]).astype("float32")


@pytest.mark.parametrize("cells", [(1, 1), (2, 2), (4, 3)])
@pytest.mark.parametrize("kernel_size", [1, 3])
@pytest.mark.parametrize(("shared", "skip"), [(False, False), (True, False), (False, True)])
def test_folded_transform_is_the_routed_sum_of_votes(cells, kernel_size, shared, skip):
    capsules, routing = normal(2, *cells, 4, 5), weights(2, 4, 3)
    layer = layers.CapsuleTransform(5, kernel_size, shared=shared, skip=skip)
    result = layer(capsules, routing)

    kernel = np.broadcast_to(layer.kernel.numpy(), (kernel_size**2, 4, 5, 3, 5)).copy()
    kernel[kernel_size**2 // 2] += skip * np.eye(5)[:, None]
    for b in range(2):
        assert_allclose(result[b], oracle.transform(capsules[b], routing[b], kernel), atol=1e-5)


def test_layer_zero_equals_building_every_word_capsule():
    image, words, routing = normal(2, 4, 3, 6), normal(4, 5, 6), weights(4, 5, 3)
    layer = layers.WordCapsuleTransform(4, 3)
    result, pooled = layer(image, words, routing), max_pool_word_capsules(image, words, np.arange(4) // 2)
    for b in range(4):
        capsules = image[b // 2][:, :, None] * words[b]
        assert_allclose(result[b], oracle.transform(capsules, routing[b], layer.kernel.numpy()), atol=1e-5)
        assert_allclose(pooled[b], capsules.max(axis=(0, 1)), atol=1e-6)


def test_pair_potentials_and_perception_field():
    field, routing = weights(1, 4, 6), weights(1, 4, 3)
    pairs = layers.LayoutPotentials()(field, np.array([[1, 1, -1, 4, 4, 4]]))
    assert_allclose(
        pairs[0], oracle.pair_potentials(field[0], oracle.compatibility([{0, 1}, {3, 4, 5}], 6)), atol=1e-6
    )
    assert_allclose(propagate_field(routing, field)[0], oracle.next_field(routing[0], field[0]), atol=1e-6)


def test_paper_backbone_routes_as_the_equations_say(new_model, charts):
    model = new_model("paper", "layers=3", "gru_units=8", "image.size=64", "language.prune=false")
    inputs = model.prepare(charts[:1], np.zeros(1, "int32"), ["Is Dark Red less than Deep Sky Blue?"]).inputs
    backbone, outputs = model.backbone, model.backbone(inputs)

    image, words = backbone.fusion(backbone.stem(inputs["pixels"]), backbone.word_encoder(inputs["word_ids"]))
    real = inputs["occupied"][0].numpy()
    capsules, field = (image[0].numpy()[:, :, None] * words[0].numpy())[:, :, real], np.eye(11)[real]
    for level in range(3):
        unary = backbone.routers[level].unary(capsules.max(axis=(0, 1))[None].astype("float32"))[0].numpy()
        g = oracle.compatibility(list(oracle.group_sets(inputs["groups"][0, level].numpy())), 11)
        routing = oracle.mean_field(unary, oracle.pair_potentials(field, g), 3, in_turn=level > 0)
        kernel = backbone.transforms[level].kernel.numpy()
        summed = oracle.transform(capsules, routing, kernel if level else kernel[:, real])
        capsules = np.maximum(backbone.norms[level](summed[None].astype("float32"))[0].numpy(), 0)
        field = oracle.next_field(routing, field)
        assert_allclose(outputs["fields"][level][0], field, atol=1e-4)
        assert_allclose(outputs["capsules"][level][0], capsules, rtol=1e-3, atol=1e-6)


def test_the_word_encoder_is_a_bidirectional_gru_on_the_words_alone():
    encoder, ids = layers.WordEncoder(9, 4, 3), np.array([[0, 0, 0, 0, 0, 4, 2, 7]])
    states = encoder(ids)
    reference = keras.layers.Bidirectional(keras.layers.GRU(3, return_sequences=True))
    vectors = encoder.embedding(ids[:, 5:])
    reference.build(vectors.shape)
    reference.set_weights(encoder.forwards.get_weights() + encoder.backwards.get_weights())
    assert_allclose(states, np.pad(reference(vectors), [(0, 0), (5, 0), (0, 0)]), atol=1e-6)


@pytest.mark.parametrize("in_turn", [False, True])
def test_mean_field_is_near_enumeration_for_weak_pairs(in_turn):
    unary, pairs = np.log(weights(20, 4, 3)), np.triu(rng.uniform(-0.7, 0.7, (20, 4, 4)), 1).astype("float32")
    pairs += pairs.swapaxes(1, 2) + 5 * np.eye(4, dtype="float32")  # the diagonal must not count
    marginals = layers.MeanField(3, in_turn)(unary, pairs).numpy()
    exact = np.array([oracle.exact_marginals(*graph) for graph in zip(unary, pairs, strict=True)])
    literal = [oracle.mean_field(*graph, 3, in_turn) for graph in zip(unary, pairs, strict=True)]
    assert_allclose(marginals, literal, atol=1e-5)
    assert np.abs(marginals - exact).max() < 0.05 < np.abs(np.exp(unary) - exact).max()


@pytest.mark.parametrize("length", [3, 5, 20])
def test_long_phrases_merge_and_rivals_stay_apart(length):
    trials, phrases = 200, 3
    field = np.tile(np.repeat(np.eye(phrases, dtype="float32"), length, axis=1), (trials, 1, 1))
    groups = np.tile(np.repeat([0, 0, 1], length), (trials, 1))
    router = layers.CRFRouting(4, "parser", hidden=8, iterations=3, in_turn=True)
    homes = (
        router(normal(trials, phrases, 6), field, groups, np.ones((trials, phrases), "float32"))
        .numpy()
        .argmax(-1)
    )
    assert (homes[:, 0] == homes[:, 1]).all()
    assert (homes[:, 0] != homes[:, 2]).all()


def test_parse_agreement_counts_merged_and_separated_pairs():
    # Of the three pairs among the grouped words, only (0, 2) is treated as the layout says.
    field = np.eye(2, dtype="float32")[[0, 1, 1, 0]].T[None]
    agreeing, pairs = parse_agreement([field], np.array([[[1, 1, 2, -1]]]))
    assert (list(agreeing), list(pairs)) == ([1], [3])


def test_the_unrolled_word_encoder_equals_keras_s_gru():
    word_ids = np.array([[0, 0, 4, 1, 2], [3, 2, 4, 5, 6]], "int32")
    unrolled, looped = layers.WordEncoder(5, 3, 4), layers.WordEncoder(5, 3, 4, unroll=False)
    unrolled(word_ids), looped(word_ids)
    looped.set_weights([normal(*weight.shape) for weight in looped.weights])
    unrolled.set_weights(looped.get_weights())
    for rows in (word_ids, word_ids[:1]):  # more words than the vocabulary has, and fewer
        assert_allclose(unrolled(rows), looped(rows), atol=1e-5)


def test_a_routing_floor_leaves_no_capsule_empty():
    inputs = 100 * normal(1, 4, 6), weights(1, 4, 5), np.zeros((1, 5), "int32"), np.float32([[0, 1, 1, 1]])
    routing = layers.CRFRouting(5, "parser", 4, 2, True, floor=0.2)(*inputs).numpy()[0]
    assert_allclose(routing.sum(axis=1), [0, 1, 1, 1], atol=1e-6)
    assert routing[1:].min() == pytest.approx(0.04, abs=1e-3)
