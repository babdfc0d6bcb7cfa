"""Follows docs/own-data.md, command by command."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import lgcap_tf
from lgcap_tf.deploy.server import serving

GUIDE = (Path(__file__).parents[1] / "docs/own-data.md").read_text()


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL))


def photograph(numbers, colours):
    """Writes photos of a box, and returns their rows."""
    rows = ""
    for number in numbers:
        colour, left = colours[(number - 1) % len(colours)], number % 3 > 0
        noise = np.random.default_rng(number).integers(100, 156, (48, 64, 3), np.uint8)
        image, x = Image.fromarray(noise), 2 if left else 32
        ImageDraw.Draw(image).rectangle((x, 8, x + 30, 40), colour)
        image.save(path := f"photos/{number:03}.jpg")
        rows += f"{path},What colour is the box?,{colour}\n"
        rows += f"{path},Where is the box?,{'left' if left else 'right'}\n"
    return rows


def test_the_guide_leads_from_a_table_to_a_served_model(lgcap, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    table = blocks("csv") + photograph(range(1, 61), ["red", "blue"])
    Path("questions.csv").write_text(table)
    Path("more.csv").write_text(table + photograph(range(61, 81), ["green"]).replace("box", "crate"))
    Path("new.csv").write_text(
        "image,question\nphotos/002.jpg,What colour is the box?\nphotos/001.jpg,=Why?\n"
    )

    def run(command):
        status, out, error = lgcap(*command, *(["--recipe", "tiny"] if command[0] == "fit" else []))
        assert status == 0, error
        return out

    *commands, serve, ask = (shlex.split(line, comments=True)[1:] for line in blocks("sh").splitlines())
    trained, scored, *_ = map(run, commands)
    assert "the held-out tenth of questions.csv" in trained and "not beaten" not in trained
    assert trained.splitlines()[1] in scored and "blank image" in scored

    rows = list(csv.reader(Path("answers.csv").read_text("utf-8-sig").splitlines()))
    assert rows[:2] == [
        ["row", "image", "question", "answer"],
        ["2", "photos/002.jpg", "What colour is the box?", "blue"],
    ]
    assert rows[2][:3] == ["3", "photos/001.jpg", "'=Why?"]
    assert "would overwrite the table" in lgcap("evaluate", "runs/mine", "--predictions", "questions.csv")[2]

    tuned = lgcap_tf.load("runs/more")
    assert tuned.labels == ["blue", "left", "red", "right", "green"]
    assert tuned.preprocessor.vocabulary.words[-1] == "crate"

    assert serve[0] == "serve"
    with serving(Path(serve[1]), "lgcap", port=0) as (address, _):
        assert json.loads(run([*ask, "--address", address, "--json"]))["answer"] == "red"
