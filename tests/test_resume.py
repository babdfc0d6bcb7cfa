"""A run that is cut off, by whatever cause, goes on to the result of one that was not."""

import os
import random
import shutil
import signal
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import tensorflow as tf
from processes import Command, assert_same_result, checkpoint_of, step_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import lgcap_tf
from lgcap_tf.cli import main
from lgcap_tf.deploy.folder import list_versions

KILLS = int(os.environ.get("LGCAP_KILLS", "4"))
LONG = ("--recipe", "tiny", "--set", "steps=150", "validate_every=20")
OBJECTS = ("fit", "--dataset", "shapenet", *LONG, "train_objects=20")
# Enough images that every kill finds the store unfinished. The first store is compressed, and the second not.
KILLED = {
    "objects": (*OBJECTS, f"train_objects={5 * KILLS}"),
    "scenes": ("fit", "--dataset", "clevr", *LONG, f"train_scenes={100 * KILLS}"),
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A run that nothing interrupted."""
    out = tmp_path_factory.mktemp("whole")
    assert main([*OBJECTS, "--out", str(out)]) == 0
    return out


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


@pytest.mark.parametrize("fit", KILLED.values(), ids=KILLED)
def test_a_run_survives_being_killed(fit, charts, questions, lgcap, tmp_path):
    run, cache, served, rng = tmp_path / "run", tmp_path / "cache", tmp_path / "served", random.Random(KILLS)
    command, landed = (*fit, "checkpoint_seconds=0.1", "--cache-dir", cache, "--out", run), []
    # Each moment has a command, the files that it writes just then, and how long it lasts.
    moments = {
        "store": (command, cache, "*.unfinished", 0.4),
        "training": (command, run, "checkpoint.npz", 0.2),
        "saving": (command, run, ".partial-*.[nk]*", 0.003),
        "export": (("export", run, served), served, ".partial-*", 2),
    }

    def kill(moment):
        arguments, folder, pattern, seconds = moments[moment]
        started = time.time_ns()

        def is_under_way():
            try:
                return any(path.stat().st_mtime_ns > started for path in folder.glob(pattern))
            except FileNotFoundError:
                return True

        with Command(*arguments, watched=True) as process:
            process.wait_until(is_under_way)
            time.sleep(rng.uniform(seconds / 2 * (moment == "store"), seconds))
        assert process.process.returncode == -signal.SIGKILL, process.output
        stored = [h5py.File(path)["saved"][()] for path in cache.glob("*.images.unfinished")]
        landed.append(f"{moment}: step {step_of(run)}, and {sum(stored)} images of an unfinished store")

    for _ in range(KILLS // 4):
        kill("store")
    for moment in rng.sample(["training", "saving"] * (KILLS // 4), KILLS // 4 * 2):
        kill(moment)
    assert lgcap(*command)[0] == 0
    for _ in range(KILLS // 4):
        kill("export")
    assert lgcap("export", run, served)[0] == 0

    assert lgcap(*fit, "--out", tmp_path / "whole")[0] == 0
    print("Killed in:", *landed, sep="\n  ")  # after the last `lgcap`, which would swallow it
    assert_same_result(run, tmp_path / "whole")
    assert {path.suffix for path in cache.iterdir()} <= {".h5", ".lock"}
    model = lgcap_tf.load(tmp_path / "whole")
    np.testing.assert_equal(lgcap_tf.load(run).get_weights(), model.get_weights())
    inputs = {"image_bytes": charts} | ({"question": questions} if "clevr" in fit else {})
    for version in list_versions(served).values():
        loaded = tf.saved_model.load(version)
        reply = loaded.signatures["serving_default"](
            **{key: tf.constant(rows) for key, rows in inputs.items()}
        )
        np.testing.assert_allclose(reply["probabilities"], model.predict(inputs), atol=1e-5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first_and_a_second_process_is_refused(number, whole, lgcap, tmp_path):
    endless = (*OBJECTS, "steps=100000", "validate_every=100000", "--out", tmp_path)
    with Command(*endless) as command:
        assert command.wait_until(lambda: "loss=" in command.output), command.output
        status, _, error = lgcap(*endless)
        assert status == 2 and "another process is training" in error
        assert step_of(tmp_path) == 0
        command.process.send_signal(number)
        output = command.finish(128 + number)
    assert step_of(tmp_path) >= 50 and f"saved step {step_of(tmp_path):,}:" in output


def test_two_processes_build_one_store(whole, tmp_path):
    runs = [tmp_path / "first", tmp_path / "second"]
    commands = [Command(*OBJECTS, "--cache-dir", tmp_path / "cache", "--out", run) for run in runs]
    assert sum("preparing generated train:" in command.finish() for command in commands) == 1
    for run in runs:
        assert_same_result(run, whole)


def test_a_finished_run_says_so_and_any_other_is_refused(whole, lgcap, tmp_path):
    run = shutil.copytree(whole, tmp_path / "run")
    before, parts = contents(run), tmp_path / "parts.yaml"
    parts.write_text("chair: [leg]")
    status, out, _ = lgcap(*OBJECTS, "--out", run)
    assert status == 0 and "already finished" in out and "generated test:" in out
    for arguments, message in [
        (("learning_rate=0.1",), "training.learning_rate 0.004, not 0.1"),
        (("--seed", "1"), "--seed 0, not 1"),
        (("--dataset", "images"), "--dataset shapenet, not images"),
        (("steps=149",), "150 steps, which cannot be cut to 149"),
        (("--parts", parts), "another --init, parser, ResNet, parts or word vectors"),
    ]:
        status, _, error = lgcap(*OBJECTS, *arguments, "--out", run)
        assert status == 2 and message in error
    assert contents(run) == before

    (run / "checkpoint.npz").write_bytes(before[run / "checkpoint.npz"][:999])
    assert "checkpoint.npz: it is damaged" in lgcap(*OBJECTS, "steps=160", "--out", run)[2]
    assert contents(run) == before | {run / "checkpoint.npz": before[run / "checkpoint.npz"][:999]}
    (run / "checkpoint.npz").unlink()
    assert "no checkpoint" in lgcap(*OBJECTS, "steps=160", "--out", run)[2]
    assert "already finished" in lgcap(*OBJECTS, "--out", run)[1]

    (run / "run.json").write_text('{"format_version":1,"data_dir":null,"seed":0}')  # release 0.1.0's
    assert "never overwritten" in lgcap(*OBJECTS, "--out", run)[2]
    assert lgcap("evaluate", run)[0] == 0


def test_data_may_move_but_not_change(official_layout, lgcap, tmp_path):
    fit = ("fit", "--dataset", "figureqa", "--recipe", "tiny", "--set", "steps=1", "--out", tmp_path / "run")
    assert lgcap(*fit, "--data-dir", official_layout)[0] == 0
    moved = shutil.copytree(official_layout, tmp_path / "moved")
    assert "already finished" in lgcap(*fit, "--data-dir", moved)[1]
    assert str(moved) in (tmp_path / "run/run.json").read_text()
    shutil.copy(moved / "train1/png/1.png", moved / "train1/png/0.png")
    assert "its data has changed" in lgcap(*fit, "--data-dir", moved)[2]


def test_more_steps_go_on_from_the_last(lgcap, tmp_path):
    steady, run = (*OBJECTS, "decay_share=0"), tmp_path / "run"
    for steps, out in ((60, tmp_path / "whole"), (20, run), (60, run)):
        assert lgcap(*steady, f"steps={steps}", "--out", out)[0] == 0
    assert_same_result(run, tmp_path / "whole")
    assert "steps: 60" in (run / "recipe.yaml").read_text()
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("generated/validation_accuracy")
    assert [event.step for event in logged] == [20, 40, 60]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["checkpoint.npz", "model.keras", "curves.png"])
def test_a_full_disk_leaves_the_last_checkpoint(name, whole, lgcap, tmp_path):
    run = shutil.copytree(whole, tmp_path / "run")
    (run / f".partial-{name}").symlink_to("/dev/full")
    status, _, error = lgcap(*OBJECTS, "steps=160", "--out", run)
    assert status == 2 and f"{name}: the disk is full" in error
    np.testing.assert_equal(checkpoint_of(run), checkpoint_of(whole))
    assert lgcap(*OBJECTS, "steps=155", "pieces=2", "--out", run)[0] == 0  # an extension can be taken back
    assert step_of(run) == 155


def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(lgcap, tmp_path):
    exploding = ("learning_rate=1", "weight_decay=1000", "validate_every=100", "checkpoint_seconds=0")
    status, _, error = lgcap(*OBJECTS, *exploding, "--out", tmp_path)
    arrays, progress = checkpoint_of(tmp_path)
    assert status == 2 and "not finite" in error and f"checkpoint of step {progress['step']}" in error
    assert all(np.isfinite(array).all() for array in arrays.values())


def test_another_seed_gives_another_result(whole, lgcap, tmp_path):
    assert lgcap(*OBJECTS, "--seed", "1", "--out", tmp_path)[0] == 0
    assert checkpoint_of(tmp_path)[1]["history"] != checkpoint_of(whole)[1]["history"]
