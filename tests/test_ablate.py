import csv
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack

import filelock
import numpy as np
import pytest
from PIL import Image

from lgcap_tf.ablation import tables
from lgcap_tf.ablation.design import design_study
from lgcap_tf.ablation.oracle import PlanOracle
from lgcap_tf.ablation.plan import Plan
from lgcap_tf.ablation.results import Results, Row
from lgcap_tf.ablation.space import draw, read_space
from lgcap_tf.ablation.study import Finished, Score
from lgcap_tf.cli import build_parser, main
from lgcap_tf.plots.ablation import plot_study
from lgcap_tf.settings import RECIPE_TYPES, flat_settings
from lgcap_tf.train.recipe_files import load_recipe, load_search, shipped
from lgcap_tf.train.trainer import Trainer

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:keras_tuner.src.engine.oracle")

RECIPE = """
base: tiny
image: {size: 16}
model: {iterations: 1, batch_norm: false}
training: {steps: 2, images_per_batch: 4, warmup_steps: 0, shift: 0, group_images: 2, xla: false}
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Two classes of noise, a vector for some of their parts, and a very small recipe."""
    folder, random = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    for split in ("train", "val", "test"):
        for label in ("chair", "lamp"):
            (images := folder / "data" / split / label).mkdir(parents=True)
            for number in range(4):
                Image.fromarray(random.integers(256, size=(16, 16, 3), dtype="uint8")).save(
                    images / f"{number}.png"
                )
    (folder / "vectors.txt").write_text("leg 1 0\nseat 1 2\nshade 0 1\nbulb 2 1\n")
    (folder / "recipe.yaml").write_text(RECIPE)
    return folder


@pytest.fixture(scope="module")
def command(inputs):
    """Later options replace these."""
    files = (
        "--data-dir",
        inputs / "data",
        "--vectors",
        inputs / "vectors.txt",
        "--recipe",
        inputs / "recipe.yaml",
    )
    return ["ablate", "--dataset", "images", *map(str, files)]


@pytest.fixture(scope="module")
def finished_study(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished") / "study"
    assert main([*command, "--out", str(out), "--seeds", "1", "--variants", "attention"]) == 0
    return out


@pytest.fixture
def study(finished_study, tmp_path):
    return shutil.copytree(finished_study, tmp_path / "study")


def lines_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def design(*arguments):
    return design_study(build_parser().parse_args(["ablate", *map(str, arguments)]))


def test_a_study_is_extended_interrupted_and_resumed(lgcap, command, study, monkeypatch):
    arguments = (
        *command,
        "--out",
        study,
        "--seeds",
        2,
        "--variants",
        "attention",
        "--set",
        "checkpoint_seconds=0",
    )
    step, calls = Trainer.step, []

    def step_with_one_interruption(*inputs):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return step(*inputs)

    monkeypatch.setattr(Trainer, "step", step_with_one_interruption)
    assert lgcap(*arguments)[0] == 130
    status, out, _ = lgcap(*arguments)
    assert (status, len(calls)) == (0, 3)  # the new seed's two steps, and the one that was cut off

    runs = [json.loads((study / f"attention-seed{seed}" / "metrics.json").read_text()) for seed in (0, 1)]
    for split, line in enumerate(lines_of(study / "results.csv")):
        accuracies = [run["scores"][split]["accuracy"] for run in runs]
        mean, deviation = statistics.mean(accuracies), statistics.stdev(accuracies)
        assert (float(line["mean"]), float(line["standard_deviation"])) == pytest.approx((mean, deviation))
        assert f"| {100 * mean:.2f} ± {100 * deviation:.2f} |" in out
    assert "| variant | val | test | runs |" in out
    assert "| majority answer | 50.00 | 50.00 |" in out
    assert out.strip() == (study / "results.md").read_text("utf-8").strip()
    assert len(lines_of(study / "runs.csv")) == 4
    assert Image.open(study / "results.png").width > 500


def test_data_may_move_but_not_change(lgcap, command, inputs, study, tmp_path):
    data = shutil.copytree(inputs / "data", tmp_path / "data")
    arguments = (*command, "--out", study, "--data-dir", data, "--seeds", 1)
    assert lgcap(*arguments, "--variants", "attention")[0] == 0
    (data / "train" / "chair" / "0.png").unlink()
    status, _, error = lgcap(*arguments, "--variants", "capsnet")
    assert (status, "data has changed" in error) == (2, True)
    assert not (study / "capsnet-seed0").exists()


def test_a_study_refuses_another_recipe_a_second_writer_and_another_format(lgcap, command, study):
    arguments = (*command, "--out", study)
    assert "started with training.steps 2, not 3" in lgcap(*arguments, "--set", "steps=3")[2]
    assert "purpose ablation, not search" in lgcap(*arguments, "--search")[2]
    with filelock.FileLock(study / ".lock"):
        assert "another command is writing" in lgcap(*arguments)[2]
    (study / "study.json").write_text('{"format_version": 2}')
    assert "is in format 2" in lgcap(*arguments)[2]
    (study / "study.json").unlink()
    assert "is not a study" in lgcap(*arguments)[2]


def test_a_failure_stops_the_study_and_leaves_the_folder_free(lgcap, command, tmp_path):
    for name in ("missing.txt", "absent.txt"):
        status, out, error = lgcap(*command, "--out", tmp_path, "--vectors", tmp_path / name)
        assert (status, out) == (2, "")
        assert name in error and "started with" not in error


def test_a_search_shows_divergence_hides_the_test_split_and_writes_the_best(lgcap, command, tmp_path):
    # At this learning rate, such a decay multiplies the weights by -999 at every step.
    arguments = (*command, "--out", tmp_path / "study", "--recipe", tmp_path / "mine.yaml", "--search")
    arguments += ("--set", "steps=16", "learning_rate=1", "decay_share=0")
    (tmp_path / "mine.yaml").write_text(
        RECIPE.replace("shift: 0", "weight_decay: 1000") + "search: {weight_decay: [0]}"
    )
    status, out, error = lgcap(*arguments, "--trials", 1)
    assert (status, "no best recipe" in error) == (2, True)

    diverged_at = (tmp_path / "study" / "trial0-seed0.diverged").stat().st_mtime_ns
    status, out, _ = lgcap(*arguments, "--trials", 5)
    assert status == 0
    assert (tmp_path / "study" / "trial0-seed0.diverged").stat().st_mtime_ns == diverged_at
    assert "| trial0 | 1000.0 |  | 0 of 1 (1 diverged) |" in out
    assert "| trial | training.weight_decay | val | runs |" in out
    for name in ("results.csv", "runs.csv"):
        assert {line["split"] for line in lines_of(tmp_path / "study" / name)} - {""} == {"val"}
    best = load_recipe("images", str(tmp_path / "study" / "best.yaml"))
    assert best == load_recipe("images", str(tmp_path / "study" / "trial1-seed0" / "recipe.yaml"))
    assert best.training.weight_decay == 0


def test_a_chief_and_two_workers_finish_although_one_is_killed(command, tmp_path):
    out = tmp_path / "study"
    arguments = [*command, "--out", str(out), "--seeds", "1", "--variants", "capsnet", "gamma-1"]
    arguments += ["--set", "steps=40", "checkpoint_seconds=0"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = {"KERASTUNER_ORACLE_IP": "127.0.0.1", "KERASTUNER_ORACLE_PORT": str(free.getsockname()[1])}

    with ExitStack() as processes:

        def start(name, *options):
            environment = os.environ | address | {"KERASTUNER_TUNER_ID": name}
            with (tmp_path / name).open("w") as log:
                process = subprocess.Popen(
                    [sys.executable, "-m", "lgcap_tf", *arguments, *options],
                    env=environment,
                    stdout=log,
                    stderr=log,
                )
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        chief, first, deadline = start("chief"), start("first"), time.monotonic() + 300
        while not (out / "gamma-1-seed0" / "checkpoint.npz").exists():
            assert first.poll() is None and time.monotonic() < deadline, (tmp_path / "first").read_text()
            time.sleep(0.01)
        first.kill()
        first.wait()
        assert start("second", "--replicas", "2").wait(300) == 0, (tmp_path / "second").read_text()
        assert chief.poll() is None
        assert start("first").wait(300) == 0, (tmp_path / "first").read_text()
        assert chief.wait(60) == 0, (tmp_path / "chief").read_text()

    first_log, second_log = (tmp_path / "first").read_text(), (tmp_path / "second").read_text()
    assert "Resuming from step" in first_log and "capsnet" not in first_log
    assert "capsnet-seed0:" in second_log and "gamma-1" not in second_log
    assert [line["status"] for line in lines_of(out / "runs.csv")] == ["finished"] * 4


def test_the_oracle_keeps_every_worker_busy_and_stops_after_a_failure(tmp_path):
    oracle = PlanOracle(list("abcde"), pending=list("bcde"))
    oracle._set_project_dir(tmp_path, "oracle")
    trials = [oracle.create_trial(f"worker{number}") for number in range(3)]
    assert [trial.hyperparameters["trial"] for trial in trials] == list("bcd")
    trials[0].status, trials[0].hyperparameters.values["failure"] = "FAILED", "no disk"
    oracle.end_trial(trials[0])
    assert (oracle.create_trial("worker0").status, oracle.failure) == ("STOPPED", "no disk")


def test_variants_go_seed_by_seed_at_equal_steps():
    planned = design(
        "--dataset", "figureqa", "--recipe", "paper", "--set", "steps=9", "--seed", 4, "--seeds", 2
    )
    assert [trial.name for trial in planned.plan.trials] == [
        f"{variant}-seed{seed}" for seed in (4, 5) for variant in ("parser", "learned", "unary", "none")
    ]
    assert (planned.recipe.training.steps, planned.recipe.training.patience) == (9, None)
    assert "generated figureqa" in planned.title


@pytest.mark.parametrize(
    ("dataset", "name"), [(data, name) for data in RECIPE_TYPES for name in shipped(data)]
)
def test_every_shipped_recipe_has_a_space_that_more_trials_only_extend(dataset, name):
    def resolve(changes):
        return flat_settings(load_recipe(dataset, name, [f"{key}={value}" for key, value in changes.items()]))

    space = read_space(dataset, load_search(dataset, name), (), resolve)
    fewer, more = (list(draw(space, count, 0, resolve).values()) for count in (2, 3))
    assert more[:2] == fewer and len(more) == 3
    assert resolve(more[0]) == resolve({})


def test_ranges_take_their_keys_type_and_set_fixes_a_key(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "search: {capsules: {min: 2, max: 5}, grounding: {min: 1, max: 2}, layers: [1, 2], "
        "learning_rate: {min: 1e-6, max: 1, scale: log}}"
    )
    planned = design(
        "--dataset", "figureqa", "--recipe", tmp_path / "mine.yaml", "--search", "--set", "layers=3"
    )
    capsules, grounding, rates = zip(
        *(changes.values() for changes in planned.plan.candidates.values()), strict=True
    )
    assert set(capsules) == {2, 3, 4, 5}
    assert len(set(grounding)) > 10 and min(grounding) >= 1 and max(grounding) <= 2
    assert statistics.median(rates) < 0.05


@pytest.mark.parametrize(
    ("options", "search", "message"),
    [
        ("--variants attention", "", "no variant attention: choose from none, unary"),
        ("--recipe paper", "", "give --set steps=N"),
        ("--set routing=none", "", "sets model.routing itself"),
        ("--trials 3", "", "goes with --search"),
        ("--init figureqa", "", "trains new models"),
        ("--strategy multi-worker", "", "KERASTUNER_TUNER_ID"),
        ("--seed 4294967295", "", "the last seed"),
        ("--dataset vqa", "", "needs --data-dir"),
        ("--search --variants none", "", "is for an ablation"),
        ("--search", "", "needs a `search:` section"),
        ("--search --set layers=2", "{layers: [1, 2]}", "nothing is left"),
        ("--search", "{capsule: [1]}", "did you mean model.capsules"),
        ("--search", "{layers: [1], model.layers: [2]}", "given twice"),
        ("--search", "{layers: [1, 99]}", "cannot try model.layers=99"),
        ("--search", "{layers: []}", "takes a list of values"),
        ("--search", "{layers: {min: 3, max: 2}}", "min must be less"),
        ("--search", "{layers: {min: 1.5, max: 2}}", "cannot try model.layers=1.5"),
        ("--search", "{l2: {min: 0, max: 1, scale: log}}", "cannot start at 0"),
        ("--search", "{pieces: [8], images_per_batch: [4]}", "equal pieces"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(lgcap, tmp_path, options, search, message):
    (tmp_path / "mine.yaml").write_text(f"search: {search}")
    start = (
        "ablate",
        "--dataset",
        "figureqa",
        "--recipe",
        tmp_path / "mine.yaml",
        "--out",
        tmp_path / "study",
    )
    status, _, error = lgcap(*start, *options.split())
    assert (status, message in error) == (2, True), error
    assert not (tmp_path / "study").exists()


def test_half_of_the_parallel_variables_is_a_mistake(lgcap, monkeypatch):
    monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
    assert "KERASTUNER_TUNER_ID and KERASTUNER_ORACLE_PORT" in lgcap("ablate", "--dataset", "figureqa")[2]


def test_the_best_has_every_seed_and_users_text_stays_text(tmp_path):
    split = r"=$\x$|<b>"

    def row(name, accuracies, diverged=()):
        scores = (
            [Score(split, False, value, 9, 0.25), Score("B", False, 1 - value, 9, 0.25)]
            for value in accuracies
        )
        finished = {seed: Finished(pair, 1, 1) for seed, pair in enumerate(scores)}
        return Row(name, {"knowledge.vectors": "@a*b"}, finished, list(diverged), [])

    rows = [row("lucky", [0.9], diverged=[1]), row("poor", [0.3, 0.3]), row("steady", [0.5, 0.7])]
    results = Results("Search", Plan({}, range(2), is_search=True), rows)
    assert results.best.name == "steady"
    table = tables.markdown(results)
    assert r"| =\$\\x\$\|\<b\> |" in table
    assert r"| lucky | @a\*b | 90.00 | 1 of 2 (1 diverged) |" in table
    assert "| 60.00 ± 14.14 | 2 |" in table
    tables.write_summary(results, tmp_path / "results.csv")
    line = lines_of(tmp_path / "results.csv")[0]
    assert (line["split"], line["knowledge.vectors"]) == (f"'{split}", "'@a*b")
    plot_study(results, tmp_path / "results.png")
    assert Image.open(tmp_path / "results.png").width > 500
