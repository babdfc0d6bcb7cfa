"""Replicas, workers and mixed precision: each must reach what one plain device reaches."""

import json
import os
import re
import signal

import keras
import msgspec
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from processes import Command, checkpoint_of, step_of, two_workers

from lgcap_tf import layers
from lgcap_tf.cli import main
from lgcap_tf.data.batches import Batch
from lgcap_tf.layers.batch_norm import BatchNormalization, in_groups
from lgcap_tf.models.lg_capsule import LGCapsule
from lgcap_tf.models.looking_capsule import LookingCapsule
from lgcap_tf.models.part_whole import PartWholeCapsules
from lgcap_tf.train.devices import Devices, choose_devices
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.trainer import Trainer, deal

# The distance between two runs as a share of their length: in the weights, and in Adam's moments, which would
# show a wrongly scaled gradient. Rounding can tip a ReLU or a maximum, and at the usual learning rate that
# grows severalfold a step, so the runs are short and slow.
TOLERANCE = np.array([2.5e-6, 1e-2])
SHORT = ("--recipe", "tiny", "--set", "steps=4", "learning_rate=0.0001")
FIGURES = ("fit", "--dataset", "figureqa", *SHORT, "train_figures=40", "validation_figures=10")
OBJECTS = ("fit", "--dataset", "shapenet", *SHORT, "train_objects=2")


def distance(run, reference):
    def flat(folder):
        arrays = checkpoint_of(folder)[0]
        weights = [array for name, array in arrays.items() if name.startswith("best")]
        optimiser = [array for name, array in arrays.items() if name.startswith("variable")][len(weights) :]
        return [np.concatenate([one.ravel() for one in some if one.ndim]) for some in (weights, optimiser)]

    pairs = zip(flat(run), flat(reference), strict=True)
    return np.array([np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) for ours, theirs in pairs])


def watched(what, output):
    return set(re.findall(rf"\[{what} (.*?)\]", output))


def counts(run):
    return [scores["count"] for scores in json.loads((run / "metrics.json").read_text())["scores"]]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """Each family's run on one plain device."""
    runs = {command: tmp_path_factory.mktemp("alone") for command in (FIGURES, OBJECTS)}
    for command, out in runs.items():
        assert main([*command, "--out", str(out)]) == 0
    return runs


@pytest.mark.parametrize(("command", "replicas"), [(FIGURES, 2), (OBJECTS, 3)], ids=["figures", "unevenly"])
def test_replicas_reach_the_weights_of_one(command, replicas, alone, tmp_path):
    output = Command(*command, "--replicas", replicas, "--out", tmp_path, watched=True).finish()
    assert f"Devices: {replicas} logical CPU devices (MirroredStrategy), float32, with XLA" in output
    assert (watched("XLA", output), watched("traces", output)) == ({"True"}, {"1"})
    assert all(distance(tmp_path, alone[command]) < TOLERANCE)
    assert counts(tmp_path) == counts(alone[command])


@pytest.mark.parametrize("command", [FIGURES, OBJECTS], ids=["figures", "objects"])
def test_the_tolerance_tells_other_groups_apart(command, alone, lgcap, tmp_path):
    assert lgcap(*command, "group_images=16", "--out", tmp_path)[0] == 0
    assert all(distance(tmp_path, alone[command]) > 3 * TOLERANCE)


def test_workers_reach_the_weights_of_one_and_only_the_chief_writes(alone, tmp_path):
    run, other = tmp_path / "run", tmp_path / "other"
    with two_workers(*FIGURES, "--out", run, second=("--out", other), watched=True) as workers:
        outputs = [worker.finish() for worker in workers]
    for output, share in zip(outputs, ("0-8", "8-16"), strict=True):
        assert "each of 2 workers (MultiWorkerMirroredStrategy)" in output
        assert [watched(what, output) for what in ("images", "XLA", "traces")] == [{share}, {"True"}, {"1"}]
    assert not other.exists()
    assert all(distance(run, alone[FIGURES]) < TOLERANCE)
    assert counts(run) == counts(alone[FIGURES])


def test_workers_go_on_after_one_is_stopped_or_killed(alone, lgcap, tmp_path):
    command = (*OBJECTS, "steps=200", "validate_every=200", "checkpoint_seconds=0", "--out", tmp_path)
    with two_workers(*command) as (chief, worker):
        assert chief.wait_until(lambda: step_of(tmp_path) > 1), chief.output
        worker.process.send_signal(signal.SIGTERM)
        outputs = [one.finish(128 + signal.SIGTERM) for one in (chief, worker)]
    assert all(f"saved step {step_of(tmp_path)}:" in output for output in outputs)

    stopped_at = step_of(tmp_path)
    with two_workers(*command) as (chief, worker):
        assert chief.wait_until(lambda: step_of(tmp_path) > stopped_at), chief.output
        worker.process.kill()
        assert chief.process.wait(300) != 0
    killed_at = step_of(tmp_path)
    assert killed_at < 200

    with two_workers(*command) as workers:
        assert all(f"Resuming from step {killed_at} of 200" in one.finish() for one in workers)
    assert step_of(tmp_path) == 200
    assert "already finished" in lgcap(*command)[1]


def test_workers_with_different_commands_are_refused(alone, tmp_path):
    with two_workers(*OBJECTS, "--out", tmp_path / "run", second=("--seed", "1")) as workers:
        assert all("the workers differ" in worker.finish(2) for worker in workers)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("", "needs the variable TF_CONFIG"),
        ("{'cluster': 1}", "TF_CONFIG: JSON is malformed"),
        ('{"cluster": {"ps": ["a:1"]}, "task": {"type": "ps", "index": 0}}', "Invalid enum value 'ps'"),
        ('{"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 1}}', "has no worker 1"),
        ('{"cluster": {"worker": ["a"]}, "task": {"type": "worker", "index": 0}}', "HOST:PORT of its own"),
    ],
)
def test_a_bad_cluster_is_named(config, message, lgcap, monkeypatch, tmp_path):
    monkeypatch.setenv("TF_CONFIG", config)
    status, _, error = lgcap(*FIGURES, "--strategy", "multi-worker", "--out", tmp_path)
    assert status == 2 and message in error


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="TensorFlow has a GPU")
def test_a_card_that_tensorflow_cannot_use_is_pointed_out(monkeypatch, capsys, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Tesla T4 (UUID: GPU-1)'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert str(choose_devices.__wrapped__("auto", None)) == "the CPU"
    assert re.search(r"cannot use .*Tesla T4\. .*\[gpu\]", capsys.readouterr().err)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    choose_devices.__wrapped__("auto", None)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("replicas", [1, 2, 3, 8, 11])
@pytest.mark.parametrize("changes", [(), ("pieces=4",), ("images_per_batch=50",), ("images_per_batch=3",)])
def test_every_image_of_a_batch_is_dealt_once(replicas, changes):
    settings = load_recipe("shapenet", "fast", changes).training
    rounds = deal(settings, replicas)
    shares = [share for hand in rounds for share in hand if share.fraction]
    assert {len(hand) for hand in rounds} == {replicas}
    assert [image for share in shares for image in share.images] == list(range(settings.images_per_batch))
    for images, fraction in shares:
        assert fraction == len(images) / settings.images_per_batch <= 1 / settings.pieces
        assert len(images) % settings.group_size == 0


def test_batch_norm_in_groups_is_keras_s_on_each_group():
    inputs = tf.constant(np.random.default_rng(0).normal(3, 2, (6, 2, 4)), tf.float32)
    ours, theirs = BatchNormalization(), [keras.layers.BatchNormalization(momentum=0.9) for _ in range(3)]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        with in_groups(3):
            together = ours(inputs, training=True) ** 3
        each = [norm(rows, training=True) for norm, rows in zip(theirs, tf.split(inputs, 3), strict=True)]
        apart = tf.concat(each, 0) ** 3
    assert_allclose(together, apart, atol=1e-4)
    assert_allclose(tape.gradient(together, inputs), tape.gradient(apart, inputs), atol=1e-4)
    assert_allclose(ours.get_weights(), np.mean([norm.get_weights() for norm in theirs], axis=0), atol=1e-5)


def small_case(name):
    """A backbone, the data set and the changes that give its recipe, and a batch of 4 images."""
    rng, words = np.random.default_rng(0), np.arange(2, 22, dtype="int32").reshape(4, 5)
    asked = {"image": np.arange(4, dtype="int32"), "word_ids": words, "occupied": words > 2}
    asked["groups"] = (words % 2)[:, None].repeat(2, axis=1)
    pixels, small = (
        rng.integers(256, size=(4, 32, 32, 3), dtype="uint8"),
        ["questions_per_image=1", "layers=1"],
    )
    features = {"features": rng.random((4, 3, 3, 8)).astype("float16")}
    palette = {"colours": pixels[:, 0, :3], "outlines": rng.random((4, 3, 2, 8, 5), "float32")}
    palette["curves"] = rng.random((4, 3, 8, 9), "float32")
    maps = [*small, "grounding=0", "kernel_size=3"]
    dataset, changes, inputs = {
        "colour": ("figureqa", small, asked | palette),
        "cnn": ("figureqa", [*maps, "stem=cnn"], asked | {"pixels": pixels}),
        "resnet": ("clevr", [*maps, "looks=false"], asked | features),
        "looks": ("clevr", small, asked | features),
        "attention": ("shapenet", ["decoder=true"], {"pixels": pixels}),
        "word-concat": ("shapenet", ["variant=word-concat"], {"pixels": pixels}),
    }[name]
    recipe = load_recipe(dataset, "tiny", [*changes, "images_per_batch=4", "warmup_steps=0"])
    sizes = msgspec.to_builtins(recipe.model)
    keras.utils.set_random_seed(0)
    if dataset == "shapenet":
        backbone = PartWholeCapsules(sizes, [[0, 1], [1, 2]], 5)
        backbone.set_word_vectors(rng.normal(size=(3, 5)))
    else:
        backbone = (LookingCapsule if name == "looks" else LGCapsule)(recipe.image.stem, sizes, 20, 2)
    backbone.build({key: values.shape for key, values in inputs.items()})
    return backbone, recipe.training, tf.nest.map_structure(tf.constant, Batch(inputs, words[:, 0] % 2))


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
@pytest.mark.parametrize("name", ["colour", "cnn", "resnet", "looks", "attention", "word-concat"])
def test_mixed_precision_learns_with_routing_and_the_model_in_float32(name, precision):
    backbone, settings, batch = small_case(name)
    trainer = Trainer(backbone, msgspec.structs.replace(settings, precision=precision), Devices())
    loss = "margin_loss" if isinstance(backbone, PartWholeCapsules) else "answer_loss"
    before = backbone(batch.inputs)["logits"]
    assert_allclose(tf.cast(trainer.network(batch.inputs)["logits"], tf.float32), before, atol=0.1)

    losses = [float(trainer.step([batch])[0][loss]) for _ in range(20)]
    assert losses[-1] < 0.9 * losses[0]
    assert trainer.take_round.experimental_get_tracing_count() == 1
    routers = [
        part
        for layer in trainer.network.layers
        if isinstance(layer, layers.CRFRouting | layers.DynamicRouting)
        for part in layer._flatten_layers()
    ]
    assert {part.compute_dtype for part in routers} == {"float32"} != {trainer.network.compute_dtype}
    trainer.update_backbone()
    after = backbone(batch.inputs)["logits"]
    assert after.dtype == tf.float32 and np.abs(after - before).max() > 0.01
    assert keras.config.dtype_policy().name == "float32"


def test_muon_and_a_looping_gru_run_on_replicas(lgcap, tmp_path):
    scenes = ("fit", "--dataset", "clevr", *SHORT, "layers=1")
    assert lgcap(*scenes, "--out", tmp_path / "one")[0] == 0
    Command(*scenes, "--replicas", 2, "--out", tmp_path / "two").finish()
    assert all(distance(tmp_path / "two", tmp_path / "one") < 10 * TOLERANCE)  # Muon magnifies rounding


def test_a_stopped_run_goes_on_with_other_devices(alone, lgcap, tmp_path):
    steady = ("decay_share=0", "validate_every=2", "pieces=4", "precision=mixed_float16")
    assert lgcap(*OBJECTS, *steady, "--out", tmp_path / "one")[0] == 0
    assert lgcap(*OBJECTS, *steady, "steps=2", "--out", tmp_path / "two")[0] == 0
    output = Command(*OBJECTS, *steady, "--replicas", 2, "--out", tmp_path / "two").finish()
    assert "Resuming from step 2 of 4" in output and "mixed_float16, with XLA" in output
    assert all(distance(tmp_path / "two", tmp_path / "one") < 10 * TOLERANCE)  # half precision rounds more
