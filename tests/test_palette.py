import numpy as np
import pytest
import tensorflow as tf

from lgcap_tf.images import palette
from lgcap_tf.synthetic.figures.canvas import Canvas
from lgcap_tf.synthetic.figures.dataset import GeneratedSplit
from lgcap_tf.synthetic.figures.drawing import draw


def describe(pixels):
    return {
        name: value.numpy().astype(float)
        for name, value in palette.describe(tf.constant(pixels), 16, 32).items()
    }


def test_outline_of_a_rectangle():
    canvas = Canvas(640, 400)
    canvas.box(160, 100, 200, 300, "#336699")
    found = describe(canvas.pixels)
    assert found["colours"].tolist() == [[0x33, 0x66, 0x99]] + [[255] * 3] * 15
    columns, rows = found["outlines"][0]
    assert np.flatnonzero(columns[:, 0]).tolist() == [8, 9]
    assert columns[8] == pytest.approx([0.5, -0.46875, 0, -0.5, 0.5], abs=1e-3)
    assert rows[12, 2:] == pytest.approx([-0.4375, -0.5, -0.375], abs=1e-3)


def test_nearly_every_series_keeps_its_colour():
    kept = []
    for figure, _ in GeneratedSplit("validation1", 60, 3).figures():
        colours = describe(draw(figure))["colours"]
        visible = [
            colour for colour, value in zip(figure.colours, figure.values, strict=True) if np.max(value) > 1
        ]
        kept += [np.linalg.norm(colours - colour.rgb, axis=1).min() < 10 for colour in visible]
    assert np.mean(kept) > 0.98


def test_a_zigzag_bends_and_a_slope_does_not_even_as_dots():
    canvas, x = Canvas(600, 400), np.linspace(50, 550, 9)
    canvas.dots(np.column_stack([x, 50 + x / 5]), 5, "#ff0000")
    canvas.dots(np.column_stack([x, 300 + 10 * (-1) ** np.arange(9)]), 5, "#0000ff")
    found = describe(canvas.pixels)
    turning = {
        tuple(colour): curve[:, 5].sum()
        for colour, curve in zip(found["colours"], found["curves"], strict=True)
    }
    assert turning[0, 0, 255] > 10 * turning[255, 0, 0]


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (1500, 2000)])
def test_noise_of_any_size_gives_finite_features(shape):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 4), dtype=np.uint8)
    assert all(np.isfinite(values).all() for values in describe(pixels).values())
