import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from lgcap_tf.synthetic.figures.colours import COLOURS
from lgcap_tf.synthetic.figures.dataset import GeneratedSplit
from lgcap_tf.synthetic.figures.drawing import draw
from lgcap_tf.synthetic.figures.questions import MAX_LEAD


def plotted(annotation):
    """Each series' number or numbers, by its name."""
    models = annotation["models"]
    if "bar" in annotation["type"]:
        return dict(
            zip(models[0]["labels"], models[0]["y" if annotation["type"][0] == "v" else "x"], strict=True)
        )
    return {model["name"]: model.get("span") or model["y"] for model in models}


def true_answer(pair, series):
    """Worked out from the question's wording alone."""
    text, own, other = pair["question_string"], series[pair["color1_name"]], series.get(pair["color2_name"])
    if other is not None:
        gaps = np.atleast_1d(own) - other
        less, greater = all(gaps < 0), all(gaps > 0)
        return less if "less" in text else greater if "greater" in text else not (less or greater)

    def measure(y):
        if "area" in text:
            return sum(a + b for a, b in pairwise(y))
        if "smoothest" in text or "roughest" in text:
            return sum(abs(a - 2 * b + c) for a, b, c in zip(y, y[1:], y[2:], strict=False))
        return min(y) if "lowest" in text else max(y) if "highest" in text else y

    ranked = sorted(map(measure, series.values()))
    if "median" in text:
        return own == ranked[(len(ranked) - ("low median" in text)) // 2]
    wants_least = any(word in text for word in ("minimum", "smoothest", "lowest"))
    return abs(measure(own) - ranked[0 if wants_least else -1]) < 1e-8


def test_written_answers_follow_from_the_written_numbers(tmp_path):
    GeneratedSplit("train1", 100, seed=1, rounds=3).write(tmp_path)
    annotations = json.loads((tmp_path / "train1/annotations.json").read_text())
    pairs = json.loads((tmp_path / "train1/qa_pairs.json").read_text())["qa_pairs"]
    assert {pair["question_id"] for pair in pairs} == set(range(15))
    assert len({annotation["type"] for annotation in annotations}) == 5
    for pair in pairs:
        assert pair["answer"] == true_answer(pair, plotted(annotations[pair["image_index"]])), pair
        assert COLOURS[pair["color1_id"]].name in pair["question_string"]


def test_answers_are_balanced_in_every_type():
    counts = Counter(fact[::2] for _, facts in GeneratedSplit("train1", 1000, 0).figures() for fact in facts)
    for question_id in range(15):
        assert counts[question_id, True] > 200
        assert abs(counts[question_id, True] - counts[question_id, False]) <= MAX_LEAD


@pytest.mark.parametrize(
    ("name", "first_half"), [("train1", {"hbar", "dot_"}), ("validation2", {"vbar", "line", "pie"})]
)
def test_colour_schemes(name, first_half):
    for figure, _ in GeneratedSplit(name, 25, 0).figures():
        assert {colour.half for colour in figure.colours} == {1 if figure.kind[:4] in first_half else 2}


def test_bars_and_slices_are_drawn_to_their_values():
    for figure, _ in GeneratedSplit("train1", 50, 2).figures():
        if figure.values.ndim == 1 and not any(len(set(colour.rgb)) == 1 for colour in figure.colours):
            pixels = draw(figure)[..., :3]
            areas = np.array([(pixels == colour.rgb).all(axis=-1).sum() for colour in figure.colours])
            areas = areas - 17 * 17 * (figure.kind == "pie")  # the legend's keys
            assert areas / areas.max() == pytest.approx(figure.values / figure.values.max(), abs=0.08)


def test_splits_repeat_with_their_seed_and_share_no_figure():
    def values(name, seed):
        return [figure.values.tobytes() for figure, _ in GeneratedSplit(name, 50, seed).figures()]

    assert values("train1", 0) == values("train1", 0)
    assert not set(values("train1", 0)) & {*values("train1", 1), *values("validation1", 0)}


def test_generate_writes_the_official_layout_and_overwrites_nothing(official_layout, lgcap):
    names = ["no_annot_test1", "no_annot_test2", "train1", "validation1", "validation2"]
    assert sorted(path.name for path in official_layout.iterdir()) == names
    with Image.open(official_layout / "train1/png/29.png") as image:
        assert (image.mode, image.height) == ("RGBA", 400) and 400 <= image.width < 800
    assert "answer" not in (official_layout / "no_annot_test1/qa_pairs.json").read_text()
    assert not (official_layout / "no_annot_test1/annotations.json").exists()

    status, _, error = lgcap("generate", "--dataset", "figureqa", "--out", official_layout)
    assert status == 2 and "already exists" in error
